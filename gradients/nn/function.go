package nn

import (
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/captures"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A FuncLayer is a layer that is a function, with no variables of its own.
type FuncLayer struct {
	// op names a built-in one, and is empty for the user's.
	op     string
	f      func(*tensor.Tensor) *tensor.Tensor
	traits //nolint:unused // by private.Of

	// parts are what Holding was given.
	parts []any `walk:"inline"`
	mode  Mode
}

// Func returns the layer that applies f. Name the layers and variables that f has captured
// with [FuncLayer.Holding]. To train a model without a trainable one of them is an error.
// So is a call after a checkpoint is loaded, if another of them is not as it was when that was saved.
func Func(f func(*tensor.Tensor) *tensor.Tensor) *FuncLayer {
	if f == nil {
		raw.Failf("Func", "the function is nil")
	}
	layer, captured := &FuncLayer{f: f}, new(captures.Set)
	private.Of(layer).Captures = func() *captures.Set { return captured }
	return layer
}

// Holding makes layers and variables that the function uses part of the layer, and returns
// the layer. [Params] and checkpoints then find them, numbered as in a [Sequential]:
//
//	nn.Func(func(x *tensor.Tensor) *tensor.Tensor { return x.Add(inner.Forward(x)) }).Holding(inner)
func (f *FuncLayer) Holding(parts ...any) *FuncLayer {
	for _, part := range parts {
		needModel("Holding", part)
	}
	f.parts = append(f.parts, parts...)
	return f
}

// Forward implements [Layer].
func (f *FuncLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	if f.op != "" {
		return Observe(f, x, f.f(x))
	}
	if f.mode.evaluating.Load() {
		evaluation := new(evaluationScope)
		scope.Push(evaluation)
		defer evaluation.Close()
	}
	training := isOpen[eager.Differentiator]()
	if f.mode.listed.Load() && training {
		finder := new(captureFinder)
		scope.Push(finder)
		defer finder.Close()
	}
	return Observe(f, x, private.Of(f).Captures().Call(f.f, x, training, f.held))
}

// keepsLayout returns a built-in layer whose result has its channels where its input has them.
func keepsLayout(op string, f func(*tensor.Tensor) *tensor.Tensor) *FuncLayer {
	layer := &FuncLayer{op: op, f: f}
	private.Of(layer).KeepsLayout = true
	return layer
}

// ReLU returns the layer that sets negative values to 0.
func ReLU() *FuncLayer { return keepsLayout("ReLU", (*tensor.Tensor).ReLU) }

// LeakyReLU returns the layer that multiplies negative values by a slope.
func LeakyReLU(slope float64) *FuncLayer {
	return keepsLayout("LeakyReLU", func(x *tensor.Tensor) *tensor.Tensor { return x.LeakyReLU(slope) })
}

// Tanh returns the layer that applies the hyperbolic tangent.
func Tanh() *FuncLayer { return keepsLayout("Tanh", (*tensor.Tensor).Tanh) }

// GELU returns the layer that applies the Gaussian error linear unit, in its tanh form.
func GELU() *FuncLayer { return keepsLayout("GELU", (*tensor.Tensor).GELU) }

// ExactGELU returns the layer that applies the Gaussian error linear unit, as PyTorch does by default.
func ExactGELU() *FuncLayer { return keepsLayout("ExactGELU", (*tensor.Tensor).ExactGELU) }

// Sigmoid returns the layer that applies the logistic function.
func Sigmoid() *FuncLayer { return keepsLayout("Sigmoid", (*tensor.Tensor).Sigmoid) }

// SiLU returns the layer that multiplies each value by its sigmoid.
func SiLU() *FuncLayer { return keepsLayout("SiLU", (*tensor.Tensor).SiLU) }

// Flatten returns the layer that merges all the axes after the first.
func Flatten() *FuncLayer {
	layer := &FuncLayer{op: "Flatten", f: func(x *tensor.Tensor) *tensor.Tensor {
		raw.Need("Flatten", x)
		shape := raw.Shape(x)
		if len(shape) == 0 {
			raw.Failf("Flatten", "a scalar has no batch axis")
		}
		return x.Reshape(shape[0], shape[1:].Size())
	}}
	private.Of(layer).Flattens = true
	return layer
}

// Unflatten returns the layer that splits the last axis into a shape, such as an
// image's height, width and channels.
func Unflatten(shape ...int) *FuncLayer {
	const op = "Unflatten"
	if len(shape) == 0 {
		raw.Failf(op, "needs a shape")
	}
	needPositive(op, shape...)
	parts := tensor.Shape(slices.Clone(shape))
	return &FuncLayer{op: op, f: func(x *tensor.Tensor) *tensor.Tensor {
		if raw.Need(op, x); x.Rank() == 0 || x.Dim(-1) != parts.Size() {
			raw.Failf(op, "the input has shape %v, but the shape %v needs a last axis of %d", raw.Shape(x), parts, parts.Size())
		}
		return x.Reshape(slices.Concat(raw.Shape(x)[:x.Rank()-1], parts)...)
	}}
}

// Upsample2D returns the layer that enlarges images by a factor, by repeating each pixel.
func Upsample2D(factor int) *FuncLayer {
	const op = "Upsample2D"
	needPositive(op, factor)
	return &FuncLayer{op: op, f: func(x *tensor.Tensor) *tensor.Tensor {
		needSpatial(op, x, 2)
		return compose(op, func() *tensor.Tensor { return x.Repeat(1, factor).Repeat(2, factor) })
	}}
}

// Bilinear2D returns the layer that enlarges images by a factor, with [tensor.Tensor.ResizeBilinear].
func Bilinear2D(factor int) *FuncLayer {
	const op = "Bilinear2D"
	needPositive(op, factor)
	return keepsLayout(op, func(x *tensor.Tensor) *tensor.Tensor {
		needSpatial(op, x, 2)
		return compose(op, func() *tensor.Tensor {
			return x.ResizeBilinear(dims.Mul(factor, raw.Shape(x)[1]), dims.Mul(factor, raw.Shape(x)[2]))
		})
	})
}
