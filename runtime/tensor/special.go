package tensor

import (
	"math"

	"github.com/gonabla/gonabla/runtime/backend"
)

// Hypot returns Sqrt(x*x + y*y), without overflow. Its gradient at 0 is 0.
func (x *Tensor) Hypot(y Operand) *Tensor { return elementwise("Hypot", x, y) }

// XLogY returns x * Log(y), and 0 where x is 0.
func (x *Tensor) XLogY(y Operand) *Tensor { return elementwise("XLogY", x, y) }

// ErfInv returns the inverse of Erf.
func (x *Tensor) ErfInv() *Tensor { return elementwise("ErfInv", x) }

// LogGamma returns the logarithm of the magnitude of the gamma function.
func (x *Tensor) LogGamma() *Tensor { return elementwise("LogGamma", x) }

// Digamma returns the derivative of LogGamma.
func (x *Tensor) Digamma() *Tensor {
	return compose("Digamma", func() *Tensor { return elementwise("Polygamma", x, 0) })
}

// Exp2 returns 2 to the power x.
func (x *Tensor) Exp2() *Tensor {
	return compose("Exp2", func() *Tensor { return elementwise("Pow", 2.0, x) })
}

// Logit returns the inverse of Sigmoid.
func (x *Tensor) Logit() *Tensor {
	return x.widened("Logit", func(x *Tensor) *Tensor {
		// Near a half, the logarithm of the odds would lose the digits that this keeps.
		middle := x.Sub(0.5).Abs().Less(0.25)
		return Where(middle, Where(middle, x, 0.5).Mul(2).Sub(1).Atanh().Mul(2), x.Log().Sub(x.Neg().Log1p()))
	})
}

// Sinc returns Sin(πx) / (πx), and 1 at 0.
func (x *Tensor) Sinc() *Tensor {
	dtype := x.inexact("Sinc")
	return compose("Sinc", func() *Tensor {
		// Near 0 the quotient's derivatives cancel, and the series takes over.
		angle := x.As(backend.Promote(dtype, Float64)).Mul(math.Pi)
		small := angle.Abs().Less(0.05)
		far, square := Where(small, 1, angle), Where(small, angle, 0).Square()
		series := square.Div(-5040).Add(1. / 120).Mul(square).Sub(1. / 6).Mul(square).Add(1)
		return Where(small, series, far.Sin().Div(far)).As(dtype)
	})
}

// Angle returns the argument of a complex number, from -π to π. For a real one it is 0 or π.
func (x *Tensor) Angle() *Tensor {
	return compose("Angle", func() *Tensor { return x.Imag().Atan2(x.Real()) })
}

// LeakyReLU returns x where it is positive, and slope times x elsewhere.
func (x *Tensor) LeakyReLU(slope float64) *Tensor { return elementwise("LeakyReLU", x, slope) }

// ELU returns x where it is positive, and alpha times Expm1(x) elsewhere.
func (x *Tensor) ELU(alpha float64) *Tensor {
	return x.widened("ELU", func(x *Tensor) *Tensor {
		positive := x.Greater(0)
		return Where(positive, x, Where(positive, 0, x).Expm1().Mul(alpha))
	})
}

// Lerp returns the point that lies a share of the way from x to end. It is exact at 0 and at 1.
func (x *Tensor) Lerp(end, share Operand) *Tensor {
	return compose("Lerp", func() *Tensor {
		span := elementwise("Sub", end, x.floating("Lerp"))
		weight := elementwise("Add", fullShaped("Lerp", span, 0, nil), share)
		return Where(weight.Real().Less(0.5), x.Add(span.Mul(share)), span.Mul(weight.Sub(1)).Add(end))
	})
}

// NaNToNum replaces NaN, +Inf and -Inf by three values.
func (x *Tensor) NaNToNum(nan, positive, negative Operand) *Tensor {
	return compose("NaNToNum", func() *Tensor {
		if !x.DType().Is(backend.Inexact) {
			return x.value()
		}
		return x.MaskedFill(x.IsNaN(), nan).MaskedFill(x.Equal(math.Inf(1)), positive).MaskedFill(x.Equal(math.Inf(-1)), negative)
	})
}

// IsClose returns where x equals y, or lies within absolute + relative*|y| of a finite y.
func (x *Tensor) IsClose(y Operand, relative, absolute float64) *Tensor {
	return compose("IsClose", func() *Tensor {
		wide := x.As(backend.Promote(x.inexact("IsClose"), Float64))
		other := fullShaped("IsClose", wide, 0, nil).Add(y)
		return wide.Sub(other).Abs().LessEqual(other.Abs().Mul(relative).Add(absolute)).And(other.IsFinite()).Or(x.Equal(y))
	})
}

// BitAnd returns x & y, for integers or Bool.
func (x *Tensor) BitAnd(y Operand) *Tensor { return elementwise("BitAnd", x, y) }

// BitOr returns x | y, for integers or Bool.
func (x *Tensor) BitOr(y Operand) *Tensor { return elementwise("BitOr", x, y) }

// BitXor returns x ^ y, for integers or Bool.
func (x *Tensor) BitXor(y Operand) *Tensor { return elementwise("BitXor", x, y) }

// BitNot returns ^x for integers, and Not for Bool.
func (x *Tensor) BitNot() *Tensor {
	switch dtype := x.dtype("BitNot"); {
	case dtype == Bool:
		return x.Not()
	case !dtype.Is(backend.Integers):
		failf("BitNot", "takes bool or integer values, not %v; convert with As", dtype)
	}
	return compose("BitNot", func() *Tensor { return x.Neg().Sub(1) })
}

// widened composes a function that is computed in at least Float32, and rounded once.
func (x *Tensor) widened(op string, body func(x *Tensor) *Tensor) *Tensor {
	dtype := x.inexact(op)
	return compose(op, func() *Tensor { return body(x.As(dtype.Widened())).As(dtype) })
}
