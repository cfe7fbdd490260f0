package tensor

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// axes returns the distinct axes of a reduction in rising order. None means all.
// A scalar counts as having an axis 0, which reduces to itself.
func (x *Tensor) axes(op string, axes []int) []int {
	shape := x.shape(op)
	sorted := make([]int, len(axes))
	for i, axis := range axes {
		sorted[i] = axisOf(op, axis, max(1, len(shape)), shape)
	}
	slices.Sort(sorted)
	if len(slices.Compact(sorted)) != len(axes) {
		failf(op, "axes %v of shape %v name an axis twice", ints(axes), shape)
	}
	if len(axes) == 0 || len(shape) == 0 {
		return lists.Span(0, len(shape))
	}
	return sorted
}

func (x *Tensor) reduce(op string, axes []int, keep bool) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.reduce(op, axes, keep) })
	}
	return x.do(op, x.axes(op, axes), keep)
}

func (x *Tensor) mean(op string, axes []int, keep bool) *Tensor {
	if dtype := x.inexact(op); dtype != x.DType() {
		return compose(op, func() *Tensor { return x.As(dtype).reduce(op, axes, keep) })
	}
	return x.reduce(op, axes, keep)
}

// statistic composes a reduction with a real result. The body gets x in a dtype
// that is fit for arithmetic, and keeps the reduced axes.
func (x *Tensor) statistic(op string, axes []int, keep bool, body func(x *Tensor) *Tensor) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return x.statistic(op, axes, keep, body) })
	}
	dtype, sorted := autocast.ReductionDType(x.inexact(op)), x.axes(op, axes)
	return compose(op, func() *Tensor {
		result := body(x.As(dtype.Widened())).As(dtype.Real())
		if keep || len(sorted) == 0 {
			return result
		}
		return result.Squeeze(sorted...)
	})
}

// centred subtracts the mean twice: the second removes the rounding error of the first.
func (x *Tensor) centred(axes []int) *Tensor {
	x = x.Sub(x.MeanKeep(axes...).constant())
	mean := x.MeanKeep(axes...)
	return x.donated().Sub(mean)
}

func (x *Tensor) squaredMagnitude() *Tensor {
	if x.DType().Is(backend.Complexes) {
		return x.Real().Square().Add(x.Imag().Square())
	}
	return x.Square()
}

func (x *Tensor) variance(op string, axes []int, keep bool) *Tensor {
	return x.statistic(op, axes, keep, func(x *Tensor) *Tensor { return x.centred(axes).squaredMagnitude().MeanKeep(axes...) })
}

func (x *Tensor) deviation(op string, axes []int, keep bool) *Tensor {
	return x.statistic(op, axes, keep, func(x *Tensor) *Tensor { return x.centred(axes).rootOfSquares(axes, (*Tensor).MeanKeep) })
}

func (x *Tensor) l2Norm(op string, axes []int, keep bool) *Tensor {
	return x.statistic(op, axes, keep, func(x *Tensor) *Tensor {
		if norms := x.foldRows(op, axes); norms != nil {
			return norms
		}
		return x.rootOfSquares(axes, (*Tensor).SumKeep)
	})
}

// foldRows runs the CPU's primitive for a statistic of floats, and keeps the axes. Where that cannot be, as
// unless the axes are the last ones, it returns nil.
func (x *Tensor) foldRows(op string, axes []int) *Tensor {
	sorted, shape := x.axes(op, axes), x.shape(op)
	first := len(shape) - len(sorted)
	if len(sorted) == 0 || sorted[0] != first || !x.DType().Is(backend.Floats) || !eager.StaysOnCPU(x.inner(op)) {
		return nil
	}
	rows := x.Reshape(append(slices.Clone(shape[:first]), shape[first:].Size())...)
	return rows.do(op).Reshape(slices.Concat(shape[:first], slices.Repeat(Shape{1}, len(sorted)))...)
}

// rootOfSquares scales by the largest magnitude, so that no square overflows or
// underflows, and keeps 0 from Sqrt, whose slope there is infinite.
func (x *Tensor) rootOfSquares(axes []int, fold func(*Tensor, ...int) *Tensor) *Tensor {
	scale := x.largestMagnitude(axes)
	squares := fold(x.Div(scale).squaredMagnitude(), axes...)
	zero := squares.Equal(0)
	return Where(zero, 0, Where(zero, 1, squares).Sqrt()).Mul(scale)
}

// largestMagnitude returns a constant by which the elements along the axes can safely be divided.
func (x *Tensor) largestMagnitude(axes []int) *Tensor {
	scale := x.constant().Abs().finiteMax(axes, 1)
	return Where(scale.Equal(0), 1, scale)
}

// finiteMax returns the greatest elements, or otherwise where they are not finite or do not exist.
func (x *Tensor) finiteMax(axes []int, otherwise float64) *Tensor {
	if x.size() == 0 {
		return fullLike("Max", x.SumKeep(axes...), otherwise)
	}
	greatest := x.MaxKeep(axes...)
	return Where(greatest.IsFinite(), greatest, otherwise)
}

func (x *Tensor) logSumExp(op string, axes []int, keep bool) *Tensor {
	return x.statistic(op, axes, keep, func(x *Tensor) *Tensor {
		if sums := x.foldRows(op, axes); sums != nil {
			return sums
		}
		shift := x.constant().finiteMax(axes, 0)
		terms := x.Sub(shift).donated().Exp()
		// The greatest term is 1. It is taken out of the sum, where it would swallow small ones.
		leading := terms.Equal(1).As(x.DType())
		ties := leading.SumKeep(axes...).Sub(1)
		rest := terms.Sub(leading.donated()).SumKeep(axes...).Add(ties)
		// Where all the terms are -Inf, Log1p is kept from -1, or the gradient would be NaN.
		zero := rest.Equal(-1)
		return Where(zero, math.Inf(-1), Where(zero, 0, rest).Log1p().Add(shift))
	})
}

func (x *Tensor) any(op string, axes []int, keep bool) *Tensor {
	return compose(op, func() *Tensor { return x.As(Bool).reduce("Sum", axes, keep).Greater(0) })
}

func (x *Tensor) all(op string, axes []int, keep bool) *Tensor {
	return compose(op, func() *Tensor { return x.Not().reduce("Sum", axes, keep).Equal(0) })
}

// constant returns x's value, through which no gradient flows.
func (x *Tensor) constant() *Tensor { return x.do("StopGradient") }

// donated returns x, an intermediate value of which the next op is the last use, and may write over it.
func (x *Tensor) donated() *Tensor {
	(*eager.Tensor)(x).Donate()
	return x
}

// axisLast moves an axis to the end. A scalar becomes a vector.
func (x *Tensor) axisLast(op string, axis int) *Tensor {
	shape := x.partialShape(op)
	switch axis = axisOf(op, axis, max(1, len(shape)), shape); {
	case len(shape) == 0:
		return x.Reshape(1)
	case axis == len(shape)-1:
		return x
	}
	return x.MoveAxis(axis, -1)
}

// along runs, along any axis, a primitive that works on the last one and keeps the shape.
func (x *Tensor) along(op string, axis int) *Tensor {
	shape := x.partialShape(op)
	if axisOf(op, axis, max(1, len(shape)), shape) == len(shape)-1 {
		return x.do(op)
	}
	return compose(op, func() *Tensor {
		result := x.axisLast(op, axis).do(op)
		if len(shape) == 0 {
			return result.Reshape()
		}
		return result.MoveAxis(-1, axis)
	})
}
