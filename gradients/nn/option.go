package nn

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Option adjusts a layer or a loss. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	noBias            bool
	window            tensor.Window
	epsilon, momentum float64

	causal        bool
	mask, keyMask *tensor.Tensor
	scale         *float64
	dropout       float64

	unreduced        bool
	delta, smoothing float64
	classWeights     *tensor.Tensor
	ignored          *int
}

func settingsOf(op string, options []Option, accepted ...string) settings {
	s := settings{epsilon: 1e-5, momentum: 0.1, delta: 1}
	option.Apply(op, &s, options, accepted...)
	return s
}

// NoBias leaves out a layer's bias.
func NoBias() Option { return option.New("NoBias", func(s *settings) { s.noBias = true }) }

// Stride sets the step between a window's positions, for all axes or for each.
func Stride(steps ...int) Option {
	steps = lengths("Stride", steps, 1)
	return option.New("Stride", func(s *settings) { s.window.Stride = steps })
}

// Padding sets how much is added at the ends of an input: one value for all
// axes, one for each, or two for each, before and after.
func Padding(amounts ...int) Option {
	amounts = lengths("Padding", amounts, 0)
	return option.New("Padding", func(s *settings) { s.window.Padding = amounts })
}

// Dilation sets the step between a window's taps, for all axes or for each.
func Dilation(steps ...int) Option {
	steps = lengths("Dilation", steps, 1)
	return option.New("Dilation", func(s *settings) { s.window.Dilation = steps })
}

// OutputPadding lengthens the result of a transposed convolution at the far end.
func OutputPadding(amounts ...int) Option {
	amounts = lengths("OutputPadding", amounts, 0)
	return option.New("OutputPadding", func(s *settings) { s.window.OutputPadding = amounts })
}

func lengths(op string, values []int, least int) []int {
	if len(values) == 0 || slices.Min(values) < least || slices.Max(values) > math.MaxInt32 {
		raw.Failf(op, "needs values from %d to %d, not %v", least, math.MaxInt32, values)
	}
	return slices.Clone(values)
}

// Groups splits a convolution's channels into groups that do not mix.
func Groups(count int) Option {
	needPositive("Groups", count)
	return option.New("Groups", func(s *settings) { s.window.Groups = count })
}

// Epsilon sets what a normalisation adds to the variance. The default is 1e-5.
func Epsilon(epsilon float64) Option {
	needShare("Epsilon", "epsilon", epsilon)
	return option.New("Epsilon", func(s *settings) { s.epsilon = epsilon })
}

// Momentum sets how far each batch moves BatchNorm's running statistics. The default is 0.1.
func Momentum(share float64) Option {
	needShare("Momentum", "the momentum", share)
	return option.New("Momentum", func(s *settings) { s.momentum = share })
}

// Causal hides from each query the keys that come after it. The last query is
// aligned with the last key, so a few new queries can attend to a longer past.
func Causal() Option { return option.New("Causal", func(s *settings) { s.causal = true }) }

// Mask lets a query see a key only where a Bool tensor, which broadcasts to
// [batch, heads, queries, keys], is true. A query that sees no key gives zeros.
//
// For padding, use [KeyMask]. A mask of two or three axes is refused if its first could
// as well be the batch; give it all four.
func Mask(visible *tensor.Tensor) Option {
	raw.Need("Mask", visible)
	return option.New("Mask", func(s *settings) { s.mask = visible })
}

// KeyMask hides each example's padding: all its queries see a key only where a Bool tensor
// of [batch, keys] is true. It may be combined with [Mask] and [Causal].
func KeyMask(visible *tensor.Tensor) Option {
	raw.Need("KeyMask", visible)
	return option.New("KeyMask", func(s *settings) { s.keyMask = visible })
}

// Scale sets the factor of attention's scores. The default is 1/√width.
func Scale(factor float64) Option {
	if math.IsNaN(factor) || math.IsInf(factor, 0) {
		raw.Failf("Scale", "the factor must be finite, not %v", factor)
	}
	return option.New("Scale", func(s *settings) { s.scale = &factor })
}

// AttentionDropout drops each of attention's weights with probability p, as [Dropout] does. [Attention]
// then always drops, and [MultiHeadAttention] only while it trains. The weights are then stored, so
// memory grows with the square of the time.
func AttentionDropout(p float64) Option {
	needShare("AttentionDropout", "the probability", p)
	return option.New("AttentionDropout", func(s *settings) { s.dropout = p })
}

// Unreduced makes a loss return each of its terms, rather than their mean.
func Unreduced() Option { return option.New("Unreduced", func(s *settings) { s.unreduced = true }) }

// Delta sets the error at which the Huber loss turns from a square into a line. The default is 1.
func Delta(delta float64) Option {
	if !(delta > 0) {
		raw.Failf("Delta", "delta must be positive, not %v", delta)
	}
	return option.New("Delta", func(s *settings) { s.delta = delta })
}

// ClassWeights weighs each row of a cross-entropy by its label. The mean is then a weighted one.
func ClassWeights(weights *tensor.Tensor) Option {
	raw.Need("ClassWeights", weights)
	return option.New("ClassWeights", func(s *settings) { s.classWeights = weights })
}

// LabelSmoothing spreads a share of each label's probability evenly over all the classes.
func LabelSmoothing(share float64) Option {
	needShare("LabelSmoothing", "the share", share)
	return option.New("LabelSmoothing", func(s *settings) { s.smoothing = share })
}

// IgnoreLabel leaves the rows with that label, such as padding, out of a cross-entropy and its mean.
func IgnoreLabel(label int) Option {
	return option.New("IgnoreLabel", func(s *settings) { s.ignored = &label })
}
