package optim

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
)

// An Option adjusts an optimiser. One that does not apply is an error. Every
// optimiser takes [WeightDecay], [Scheduled], [ClipNorm], [ClipValue] and [Group].
type Option option.Setter[settings]

type settings struct {
	coefficients
	schedule            Schedule
	clipNorm, clipValue float64 // 0 means none
	groups              []group
}

// coefficients are the settings that a group may have its own of.
type coefficients struct {
	rate, decay, momentum float64
	nesterov              bool
	beta1, beta2, epsilon float64
	alpha                 float64
}

// WeightDecay pulls the parameters towards 0.
func WeightDecay(decay float64) Option {
	needBelow("WeightDecay", "the decay", decay, math.Inf(1))
	return option.New("WeightDecay", func(s *settings) { s.decay = decay })
}

// Momentum keeps that share of the last step's direction.
func Momentum(momentum float64) Option {
	needBelow("Momentum", "the momentum", momentum, math.Inf(1))
	return option.New("Momentum", func(s *settings) { s.momentum = momentum })
}

// Nesterov makes the momentum look one step ahead.
func Nesterov() Option { return option.New("Nesterov", func(s *settings) { s.nesterov = true }) }

// Betas sets how slowly the averages of the gradient and of its square forget.
// The defaults are 0.9 and 0.999.
func Betas(first, second float64) Option {
	needBelow("Betas", "the first beta", first, 1)
	needBelow("Betas", "the second beta", second, 1)
	return option.New("Betas", func(s *settings) { s.beta1, s.beta2 = first, second })
}

// Epsilon sets what is added to a denominator to keep it from 0. The default is 1e-8.
func Epsilon(epsilon float64) Option {
	needBelow("Epsilon", "epsilon", epsilon, math.Inf(1))
	return option.New("Epsilon", func(s *settings) { s.epsilon = epsilon })
}

// Alpha sets how slowly RMSProp's mean square forgets. The default is 0.99.
func Alpha(alpha float64) Option {
	needBelow("Alpha", "alpha", alpha, 1)
	return option.New("Alpha", func(s *settings) { s.alpha = alpha })
}

// Scheduled multiplies the rate of each update by a schedule's factor.
func Scheduled(schedule Schedule) Option {
	if schedule == nil {
		raw.Failf("Scheduled", "the schedule is nil")
	}
	return option.New("Scheduled", func(s *settings) { s.schedule = schedule })
}

// ClipNorm shrinks the gradients alike whenever their L2 norm, taken all together, is above the limit.
func ClipNorm(limit float64) Option {
	needPositive("ClipNorm", "the limit", limit)
	return option.New("ClipNorm", func(s *settings) { s.clipNorm = limit })
}

// ClipValue keeps each element of the gradients between -limit and limit. It comes before [ClipNorm].
func ClipValue(limit float64) Option {
	needPositive("ClipValue", "the limit", limit)
	return option.New("ClipValue", func(s *settings) { s.clipValue = limit })
}

func needPositive[N int | float64](op, what string, value N) {
	if value <= 0 || math.IsNaN(float64(value)) {
		raw.Failf(op, "%s must be positive, not %v", what, value)
	}
}

func needBelow(op, what string, value, limit float64) {
	if !(value >= 0 && value < limit) { // NaN fails too
		raw.Failf(op, "%s must be at least 0 and below %v, not %v", what, limit, value)
	}
}
