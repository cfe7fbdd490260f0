package nn

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A GroupNormLayer splits the channels, on the last axis, into groups. It normalises each group
// of each example over all its positions, then multiplies by Weight and adds Bias.
type GroupNormLayer struct {
	// Weight and Bias have the shape [channels]. Bias may be nil.
	Weight, Bias *tensor.Tensor

	groups  int
	epsilon float64
}

// GroupNorm returns a group normalisation, for inputs of any rank above 1. Unlike [BatchNorm],
// it does the same in training and in evaluation. It takes the options [Epsilon] and [NoBias].
func GroupNorm(groups, channels int, options ...Option) *GroupNormLayer {
	const op = "GroupNorm"
	s := settingsOf(op, options, "Epsilon", "NoBias")
	if needPositive(op, groups, channels); channels%groups != 0 {
		raw.Failf(op, "%d channels cannot be split into %d groups", channels, groups)
	}
	l := &GroupNormLayer{groups: groups, epsilon: s.epsilon}
	l.Weight, l.Bias = scaleAndShift(op, channels, s)
	return l
}

// Forward implements [Layer].
func (l *GroupNormLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	const op = "GroupNorm"
	if l.groups == 0 || l.Weight == nil {
		raw.Failf(op, "the layer is incomplete; make one with nn.GroupNorm")
	}
	needKind(op, "the input", x, backend.Floats)
	channels := l.Weight.Size()
	if x.Rank() < 2 || x.Dim(-1) != channels {
		raw.Failf(op, "the input has shape %v, but needs a batch axis and %d channels on its last", raw.Shape(x), channels)
	}
	return Observe(l, x, compose(op, func() *tensor.Tensor {
		shape, dtype := raw.Shape(x), precise(promoted(op, x, l.Weight)[0]).DType()
		grouped := x.As(dtype.Widened()).Reshape(shape[0], shape[1:len(shape)-1].Size(), l.groups, channels/l.groups)
		centered := grouped.Sub(grouped.MeanKeep(1, 3))
		y := centered.Mul(centered.Square().MeanKeep(1, 3).Add(l.epsilon).Rsqrt()).Reshape(shape...).Mul(l.Weight)
		if l.Bias != nil {
			y = y.Add(l.Bias)
		}
		return y.As(dtype)
	}))
}
