package tensor

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/dims"
)

// Norm returns the p-norm along the axes, or of all elements: the p-th root of the
// sum of the magnitudes to the power p, which must be positive. For an infinite p
// it is the greatest magnitude. Its gradient at 0 is 0.
func (x *Tensor) Norm(p float64, axes ...int) *Tensor { return x.norm(p, axes, false) }

// NormKeep is Norm, keeping the axes with length 1.
func (x *Tensor) NormKeep(p float64, axes ...int) *Tensor { return x.norm(p, axes, true) }

func (x *Tensor) norm(p float64, axes []int, keep bool) *Tensor {
	if p <= 0 || math.IsNaN(p) {
		failf("Norm", "the order must be positive, not %v; for order 0 use CountNonZero", p)
	}
	return x.statistic("Norm", axes, keep, func(x *Tensor) *Tensor {
		switch {
		case p == 2:
			return x.L2NormKeep(axes...)
		case p == 1 || x.size() == 0:
			return x.Abs().SumKeep(axes...)
		case math.IsInf(p, 1):
			return x.Abs().MaxKeep(axes...)
		}
		power := func(x *Tensor, exponent float64) *Tensor { // with a slope of 0 at 0
			zero := x.Equal(0)
			return Where(zero, 0, Where(zero, 1, x).Pow(exponent))
		}
		scale := x.largestMagnitude(axes)
		return power(power(x.Abs().Div(scale), p).SumKeep(axes...), 1/p).Mul(scale)
	})
}

// CountNonZero counts the elements that are true or not 0, along the axes or among all.
func (x *Tensor) CountNonZero(axes ...int) *Tensor {
	return compose("CountNonZero", func() *Tensor { return x.As(Bool).Sum(axes...) })
}

// NaNSum is Sum that skips NaN.
func (x *Tensor) NaNSum(axes ...int) *Tensor {
	return compose("NaNSum", func() *Tensor { return Where(x.IsNaN(), 0, x).Sum(axes...) })
}

// NaNMean is Mean that skips NaN.
func (x *Tensor) NaNMean(axes ...int) *Tensor {
	return x.widened("NaNMean", func(x *Tensor) *Tensor { return x.NaNSum(axes...).Div(x.Equal(x).Sum(axes...)) })
}

// Diff returns each element of an axis less the one before it.
func (x *Tensor) Diff(axis int) *Tensor {
	return compose("Diff", func() *Tensor {
		n, step := x.length("Diff", axis), 1
		if n == 0 {
			step = 0
		}
		return x.Slice(axis, step, n).Sub(x.Slice(axis, 0, dims.Sub(n, step)))
	})
}

// CumMax returns the running maximum along an axis. Of equal elements, the latest gets the gradient.
func (x *Tensor) CumMax(axis int) *Tensor {
	return x.runningBest("CumMax", axis, (*Tensor).GreaterEqual)
}

// CumMin returns the running minimum along an axis. Of equal elements, the latest gets the gradient.
func (x *Tensor) CumMin(axis int) *Tensor { return x.runningBest("CumMin", axis, (*Tensor).LessEqual) }

func (x *Tensor) runningBest(op string, axis int, beats func(*Tensor, Operand) *Tensor) *Tensor {
	return compose(op, func() *Tensor {
		return x.scan(op, axis, func(earlier, later *Tensor) *Tensor {
			return Where(beats(later, earlier).Or(later.NotEqual(later)), later, earlier)
		})
	})
}

// LogCumSumExp returns Log(CumSum(Exp(x))) along an axis, without overflow.
func (x *Tensor) LogCumSumExp(axis int) *Tensor {
	return x.widened("LogCumSumExp", func(x *Tensor) *Tensor {
		return x.scan("LogCumSumExp", axis, func(earlier, later *Tensor) *Tensor { return earlier.LogAddExp(later) })
	})
}

// scan folds every prefix of an axis with an associative op, in passes that double their reach.
func (x *Tensor) scan(op string, axis int, join func(earlier, later *Tensor) *Tensor) *Tensor {
	n, y := x.knownAxisLength(op, axis), x.value()
	for reach := 1; reach < n; reach *= 2 {
		y = Concat(axis, y.Slice(axis, 0, reach), join(y.Slice(axis, 0, n-reach), y.Slice(axis, reach, n)))
	}
	return y
}
