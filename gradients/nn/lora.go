package nn

import (
	"fmt"
	"math"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/internal/quantize"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Adapter is a low-rank adaptation (LoRA) of a [LinearLayer]. It adds to the layer's
// weight the product of B and A, times alpha/rank.
type Adapter struct {
	// A has the shape [rank, in], and B [out, rank].
	A, B *tensor.Tensor

	scale float64
}

// AddLoRA freezes a model, and gives a trainable [Adapter] to each Linear at or below the
// paths, which are as for [ParamsAt], or to every Linear if there are none. The model's
// results do not change until it trains. Other layers' adapters are left as they are, and a layer that has one is an error.
//
//	nn.AddLoRA(model, 8, 16, "**.Query", "**.Value")
//	opt := optim.AdamW(nn.Params(model), 2e-4)
func AddLoRA(model any, rank int, alpha float64, paths ...string) {
	const op = "AddLoRA"
	if needPositive(op, rank); !(alpha > 0) || math.IsInf(alpha, 0) {
		raw.Failf(op, "alpha must be positive and finite, not %v", alpha)
	}
	if len(paths) == 0 {
		paths = []string{""}
	}
	adapters := map[*LinearLayer]*Adapter{}
	selectPlaces(op, model, paths, true, func(at *walk.Place) {
		l, ok := layerAt(at).(*LinearLayer)
		if !ok || adapters[l] != nil {
			return
		}
		if raw.Need(op, l.Weight); l.Adapter != nil {
			raw.Failf(op, "%q has an adapter already; merge that with nn.MergeLoRA first", at.Path)
		}
		out, in, dtype := l.Weight.Dim(0), l.Weight.Dim(1), l.floatDType().Widened()
		beside := func(initial func() *tensor.Tensor) *tensor.Tensor {
			return newVariable(func() *tensor.Tensor { return initial().As(dtype).To(l.Weight.Device()) })
		}
		adapters[l] = &Adapter{
			A:     beside(func() *tensor.Tensor { return tensor.Rand(rank, in).Mul(2).Sub(1).Div(math.Sqrt(float64(in))) }),
			B:     beside(func() *tensor.Tensor { return tensor.Zeros(out, rank) }),
			scale: alpha / float64(rank),
		}
		named.SetLabels(adapters[l].B, []string{fmt.Sprint("alpha ", alpha)})
	})
	if len(adapters) == 0 {
		raw.Failf(op, "there is no Linear at the paths %q", paths)
	}
	earlier := map[*tensor.Tensor]bool{}
	search(op, model, func(_ string, pointer any) {
		if a, ok := pointer.(*Adapter); ok {
			earlier[a.A], earlier[a.B] = true, true
		}
	})
	for _, param := range paramsAt(op, model, nil) {
		if !earlier[param] {
			param.SetTrainable(false)
		}
	}
	for l, adapter := range adapters {
		l.Adapter = adapter
	}
}

// MergeLoRA adds each adapter to its layer's weight, and removes it, so that it costs no more time. The
// sum is a new, frozen variable of at least 32 bits, since fewer would round the adaptation away.
func MergeLoRA(model any) {
	search("MergeLoRA", model, func(_ string, pointer any) {
		if l, ok := pointer.(*LinearLayer); ok && l.Adapter != nil {
			merged := newBuffer(l.Matrix)
			named.SetLabels(merged, named.Labels(l.Weight))
			l.Weight, l.Scales, l.Adapter = merged, nil, nil
		}
	})
}

// Matrix returns the weight that the layer applies: Weight, times any Scales, plus any Adapter's product.
func (l *LinearLayer) Matrix() *tensor.Tensor {
	raw.Need("Linear", l.Weight)
	return compose("Linear", func() (matrix *tensor.Tensor) {
		matrix = quantize.Restore(l.Weight.As(l.Weight.DType()), l.Scales)
		if a := l.Adapter; a != nil {
			tensor.FullPrecision(func() {
				wide := a.A.DType().Widened()
				matrix = matrix.Add(a.B.As(wide).MatMul(a.A.As(wide)).Mul(a.scale))
			})
		}
		return matrix
	})
}

// floatDType is that of the weight, or of its scales.
func (l *LinearLayer) floatDType() tensor.DType {
	if l.Scales != nil {
		return l.Scales.DType()
	}
	return l.Weight.DType()
}
