package nn

import (
	"math"

	"github.com/gonabla/gonabla/gradients/internal/option"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A LinearLayer computes x times the transpose of Weight, plus Bias.
type LinearLayer struct {
	// Weight has the shape [out, in], as in PyTorch.
	Weight *tensor.Tensor
	// Bias has the shape [out], or is nil.
	Bias *tensor.Tensor
}

// Linear returns a layer that maps the last axis from in values to out values.
// It takes the option [NoBias].
func Linear(in, out int, options ...Option) *LinearLayer {
	var s settings
	option.Apply("Linear", &s, options, "NoBias")
	if in <= 0 || out <= 0 {
		failf("Linear", "the sizes must be positive, not %d and %d", in, out)
	}
	l := &LinearLayer{Weight: uniformVariable(in, out, in)}
	if !s.noBias {
		l.Bias = uniformVariable(in, out)
	}
	return l
}

// uniformVariable draws from between plus and minus 1/√fanIn.
func uniformVariable(fanIn int, shape ...int) *tensor.Tensor {
	bound := 1 / math.Sqrt(float64(fanIn))
	initial := raw.Scratch(func() *tensor.Tensor { return tensor.Rand(shape...).Mul(2 * bound).Sub(bound) })
	defer raw.Release(initial)
	return tensor.Variable(initial)
}

// Forward implements [Layer].
func (l *LinearLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	raw.Need("Linear", x, l.Weight)
	if in := l.Weight.Dim(-1); x.Rank() == 0 || x.Dim(-1) != in {
		failf("Linear", "the input has shape %v, but a weight of shape %v needs a last axis of %d", x.Shape(), l.Weight.Shape(), in)
	}
	return raw.Scratch(func() *tensor.Tensor {
		y := x.MatMul(l.Weight.T())
		if l.Bias == nil {
			return y
		}
		return y.Add(l.Bias)
	})
}

func (l *LinearLayer) seals(layer Layer) bool { return layer == Layer(l) }
