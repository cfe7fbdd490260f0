package nn

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A LinearLayer computes x times the transpose of Weight, plus Bias.
type LinearLayer struct {
	// Weight has the shape [out, in], as in PyTorch.
	Weight *tensor.Tensor
	// Bias has the shape [out], or is nil.
	Bias *tensor.Tensor
	// Scales is nil, unless [As] has made Weight Int8. It then has a factor for each row.
	Scales *tensor.Tensor `nn:"buffer"`
	// Adapter is nil, unless [AddLoRA] has added one.
	Adapter *Adapter
}

// Linear returns a layer that maps the last axis from in values to out values.
// It takes the option [NoBias].
func Linear(in, out int, options ...Option) *LinearLayer {
	s := settingsOf("Linear", options, "NoBias")
	needPositive("Linear", in, out)
	l := &LinearLayer{Weight: uniformVariable(in, out, in)}
	if !s.noBias {
		l.Bias = uniformVariable(in, out)
	}
	return l
}

// uniformVariable draws from between plus and minus 1/√fanIn.
func uniformVariable(fanIn int, shape ...int) *tensor.Tensor {
	return uniformWithin(1/math.Sqrt(float64(fanIn)), shape...)
}

func uniformWithin(bound float64, shape ...int) *tensor.Tensor {
	v := newVariable(func() *tensor.Tensor { return tensor.Rand(shape...).Mul(2 * bound).Sub(bound) })
	raw.Inner(v).Variable().Random.Store(true)
	return v
}

// newVariable makes a variable, and frees what went into its first value.
func newVariable(initial func() *tensor.Tensor) *tensor.Tensor {
	return raw.Scratch(func() *tensor.Tensor { return tensor.Variable(initial()) })
}

// Forward implements [Layer].
func (l *LinearLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	raw.Need("Linear", x, l.Weight)
	if in := l.Weight.Dim(-1); x.Rank() == 0 || x.Dim(-1) != in {
		advice := ""
		if in == 1 {
			advice = "; Unsqueeze(-1) adds one"
		}
		raw.Failf("Linear", "the input has shape %v, but a weight of shape %v needs a last axis of %d%s", raw.Shape(x), l.Weight.Shape(), in, advice)
	}
	return Observe(l, x, compose("Linear", func() *tensor.Tensor { return l.affine(x) }))
}

// project returns x times the transpose of a weight.
func project(x, weight *tensor.Tensor) *tensor.Tensor {
	if autocast.Enabled() && autocast.Converts(weight.DType()) && weight.DType() != tensor.BFloat16 {
		weight = weight.As(tensor.BFloat16) // before the transpose, so that neither it nor its gradient is rearranged
	}
	return x.MatMul(weight.T())
}

func (l *LinearLayer) affine(x *tensor.Tensor) *tensor.Tensor {
	var y *tensor.Tensor
	if l.Scales == nil {
		y = project(x, l.Weight)
	} else { // before they are scaled, the sums would overflow Float16
		y = project(x.As(backend.Promote(x.DType(), l.Scales.DType())), l.Weight).Mul(l.Scales)
	}
	if a := l.Adapter; a != nil {
		y = y.Add(project(project(x, a.A).Mul(a.scale), a.B)).As(y.DType())
	}
	bias := l.Bias
	if bias == nil {
		return y
	}
	if autocast.Enabled() && y.DType() == tensor.BFloat16 && autocast.Converts(bias.DType()) {
		return raw.Elementwise("Add", y, bias) // the bias does not widen the result
	}
	return raw.Donated(y).Add(bias)
}
