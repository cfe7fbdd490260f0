package tensor

import (
	"math"

	"github.com/gonabla/gonabla/runtime/backend"
)

// Add returns x + y. It joins strings.
func (x *Tensor) Add(y Operand) *Tensor { return elementwise("Add", x, y) }

// Sub returns x - y.
func (x *Tensor) Sub(y Operand) *Tensor { return elementwise("Sub", x, y) }

// Mul returns x * y.
func (x *Tensor) Mul(y Operand) *Tensor { return elementwise("Mul", x, y) }

// Div returns x / y, which is Float32 for integers.
func (x *Tensor) Div(y Operand) *Tensor { return elementwise("Div", x, y) }

// DivNoNaN returns x / y, and 0 where y is 0.
func (x *Tensor) DivNoNaN(y Operand) *Tensor { return elementwise("DivNoNaN", x, y) }

// FloorDiv returns x / y, rounded down.
func (x *Tensor) FloorDiv(y Operand) *Tensor { return elementwise("FloorDiv", x, y) }

// Mod returns the remainder of FloorDiv, which has the sign of y.
func (x *Tensor) Mod(y Operand) *Tensor { return elementwise("Mod", x, y) }

// Pow returns x to the power y.
func (x *Tensor) Pow(y Operand) *Tensor { return elementwise("Pow", x, y) }

// Atan2 returns the angle of the point whose ordinate is x and whose abscissa is y.
func (x *Tensor) Atan2(y Operand) *Tensor { return elementwise("Atan2", x, y) }

// Maximum returns the greater of x and y, or NaN if either is. At a tie each gets half the gradient.
func (x *Tensor) Maximum(y Operand) *Tensor { return elementwise("Maximum", x, y) }

// Minimum returns the lesser of x and y, or NaN if either is. At a tie each gets half the gradient.
func (x *Tensor) Minimum(y Operand) *Tensor { return elementwise("Minimum", x, y) }

// LogAddExp returns Log(Exp(x) + Exp(y)), without overflow.
func (x *Tensor) LogAddExp(y Operand) *Tensor { return elementwise("LogAddExp", x, y) }

// Neg returns -x.
func (x *Tensor) Neg() *Tensor { return elementwise("Neg", x) }

// Abs returns the magnitude of each element, which is real for a complex x.
func (x *Tensor) Abs() *Tensor { return elementwise("Abs", x) }

// Sign returns -1, 0 or 1 for each element, and x/|x| for a complex x.
func (x *Tensor) Sign() *Tensor { return elementwise("Sign", x) }

// Square returns x times x.
func (x *Tensor) Square() *Tensor { return elementwise("Square", x) }

// Sqrt returns the square root.
func (x *Tensor) Sqrt() *Tensor { return elementwise("Sqrt", x) }

// Rsqrt returns 1 over the square root.
func (x *Tensor) Rsqrt() *Tensor { return elementwise("Rsqrt", x) }

// Exp returns e to the power x.
func (x *Tensor) Exp() *Tensor { return elementwise("Exp", x) }

// Expm1 returns Exp(x) - 1, accurately near 0.
func (x *Tensor) Expm1() *Tensor { return elementwise("Expm1", x) }

// Log returns the natural logarithm.
func (x *Tensor) Log() *Tensor { return elementwise("Log", x) }

// Log1p returns Log(1 + x), accurately near 0.
func (x *Tensor) Log1p() *Tensor { return elementwise("Log1p", x) }

// Sin returns the sine.
func (x *Tensor) Sin() *Tensor { return elementwise("Sin", x) }

// Cos returns the cosine.
func (x *Tensor) Cos() *Tensor { return elementwise("Cos", x) }

// Tan returns the tangent.
func (x *Tensor) Tan() *Tensor { return elementwise("Tan", x) }

// Asin returns the inverse sine.
func (x *Tensor) Asin() *Tensor { return elementwise("Asin", x) }

// Acos returns the inverse cosine.
func (x *Tensor) Acos() *Tensor { return elementwise("Acos", x) }

// Atan returns the inverse tangent.
func (x *Tensor) Atan() *Tensor { return elementwise("Atan", x) }

// Sinh returns the hyperbolic sine.
func (x *Tensor) Sinh() *Tensor { return elementwise("Sinh", x) }

// Cosh returns the hyperbolic cosine.
func (x *Tensor) Cosh() *Tensor { return elementwise("Cosh", x) }

// Tanh returns the hyperbolic tangent.
func (x *Tensor) Tanh() *Tensor { return elementwise("Tanh", x) }

// Asinh returns the inverse hyperbolic sine.
func (x *Tensor) Asinh() *Tensor { return elementwise("Asinh", x) }

// Acosh returns the inverse hyperbolic cosine.
func (x *Tensor) Acosh() *Tensor { return elementwise("Acosh", x) }

// Atanh returns the inverse hyperbolic tangent.
func (x *Tensor) Atanh() *Tensor { return elementwise("Atanh", x) }

// Erf returns the error function.
func (x *Tensor) Erf() *Tensor { return elementwise("Erf", x) }

// Erfc returns 1 - Erf(x), accurately for large x.
func (x *Tensor) Erfc() *Tensor { return elementwise("Erfc", x) }

// Sigmoid returns 1 / (1 + Exp(-x)).
func (x *Tensor) Sigmoid() *Tensor { return elementwise("Sigmoid", x) }

// Softplus returns Log(1 + Exp(x)), without overflow.
func (x *Tensor) Softplus() *Tensor { return elementwise("Softplus", x) }

// ReLU returns Maximum(x, 0). Its gradient at 0 is 0.
func (x *Tensor) ReLU() *Tensor { return elementwise("ReLU", x) }

// GELU returns the Gaussian error linear unit, in its tanh form.
func (x *Tensor) GELU() *Tensor { return elementwise("GELU", x) }

// ExactGELU returns x times the normal distribution function of x. It is PyTorch's default GELU.
func (x *Tensor) ExactGELU() *Tensor { return elementwise("ExactGELU", x) }

// Floor rounds down.
func (x *Tensor) Floor() *Tensor { return x.onlyFor(backend.Inexact, "Floor") }

// Ceil rounds up.
func (x *Tensor) Ceil() *Tensor { return x.onlyFor(backend.Inexact, "Ceil") }

// Round rounds to the nearest whole number, and halves to even.
func (x *Tensor) Round() *Tensor { return x.onlyFor(backend.Inexact, "Round") }

// Trunc rounds towards 0.
func (x *Tensor) Trunc() *Tensor { return x.onlyFor(backend.Inexact, "Trunc") }

// Reciprocal returns 1 / x.
func (x *Tensor) Reciprocal() *Tensor {
	x.inexact("Reciprocal")
	return elementwise("Div", 1, x)
}

// Log2 returns the logarithm to base 2.
func (x *Tensor) Log2() *Tensor { return x.logTo("Log2", math.Ln2) }

// Log10 returns the logarithm to base 10.
func (x *Tensor) Log10() *Tensor { return x.logTo("Log10", math.Ln10) }

// logTo works in double precision, so that powers of the base give whole numbers.
func (x *Tensor) logTo(op string, logOfBase float64) *Tensor {
	return compose(op, func() *Tensor {
		return x.As(backend.Promote(x.inexact(op), Float64)).Log().Div(logOfBase).As(x.inexact(op))
	})
}

// LogSigmoid returns Log(Sigmoid(x)), without underflow.
func (x *Tensor) LogSigmoid() *Tensor {
	return compose("LogSigmoid", func() *Tensor { return x.floating("LogSigmoid").Neg().Softplus().Neg() })
}

// SiLU returns x * Sigmoid(x).
func (x *Tensor) SiLU() *Tensor { return elementwise("SiLU", x) }

// Clip limits x to the range from low to high. At either bound the gradient goes to x.
func (x *Tensor) Clip(low, high Operand) *Tensor {
	if x.dtype("Clip") == String { // which may be times
		return compose("Clip", func() *Tensor {
			raised := Where(x.Less(low), low, x)
			return Where(raised.Greater(high), high, raised)
		})
	}
	return elementwise("Clip", x, low, high)
}

// Complex returns the complex numbers with the given real and imaginary parts.
func Complex(re *Tensor, im Operand) *Tensor { return elementwise("Complex", re, im) }

// Conj returns the complex conjugate.
func (x *Tensor) Conj() *Tensor { return x.onlyFor(backend.Complexes, "Conj") }

// Real returns the real part.
func (x *Tensor) Real() *Tensor { return x.onlyFor(backend.Complexes, "Real") }

// Imag returns the imaginary part, which is 0 for a real x.
func (x *Tensor) Imag() *Tensor {
	if x.dtype("Imag").Is(backend.Bools | backend.Reals) {
		return ZerosLike(x)
	}
	return elementwise("Imag", x)
}

// As returns the tensor's value in a dtype. Floats become integers by truncation,
// integers wrap, complex numbers lose their imaginary part, and all but 0 is true.
func (x *Tensor) As(dtype DType) *Tensor {
	if x.dtype("As") == dtype {
		return x.value()
	}
	if dtype.Kind() == 0 {
		failf("As", "%v is not a dtype", dtype)
	}
	if from := x.DType(); from == String || dtype == String {
		failf("As", "cannot convert %v to %v", from, dtype)
	}
	return apply(backend.Lookup("Cast").In(dtype), x)
}

// onlyFor runs an op that changes nothing in numbers of other kinds.
func (x *Tensor) onlyFor(kinds backend.Kind, op string) *Tensor {
	if x.dtype(op).Is(kinds | backend.Strings) {
		return elementwise(op, x)
	}
	return x.value()
}

// floating returns the value of x in its inexact dtype.
func (x *Tensor) floating(op string) *Tensor { return x.As(x.inexact(op)) }

// inexact returns the dtype of a result that cannot be an integer.
func (x *Tensor) inexact(op string) DType {
	dtype := x.dtype(op)
	switch {
	case dtype == String:
		failf(op, "takes numbers, not strings")
	case dtype.Is(backend.Bools | backend.Integers):
		return Float32
	}
	return dtype
}
