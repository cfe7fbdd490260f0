package optim

import (
	"math"

	"github.com/gonabla/gonabla/gradients/internal/option"
)

// An Option adjusts an optimiser. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	decay, momentum       float64
	nesterov              bool
	beta1, beta2, epsilon float64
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

func needBelow(op, what string, value, limit float64) {
	if !(value >= 0 && value < limit) { // NaN fails too
		failf(op, "%s must be at least 0 and below %v, not %v", what, limit, value)
	}
}
