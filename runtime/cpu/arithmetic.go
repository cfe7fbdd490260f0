package cpu

import (
	"cmp"
	"math"
	"math/cmplx"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/status"
)

func add[T number | string](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func sub[T number](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] - b[i]
	}
}

func mul[T number](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

func div[T number](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] / b[i]
	}
}

func maximum[T cmp.Ordered](dst, a, b []T) {
	for i := range dst {
		dst[i] = max(a[i], b[i])
	}
}

func minimum[T cmp.Ordered](dst, a, b []T) {
	for i := range dst {
		dst[i] = min(a[i], b[i])
	}
}

func equal[T comparable](dst []bool, a, b []T) {
	for i := range dst {
		dst[i] = a[i] == b[i]
	}
}

func notEqual[T comparable](dst []bool, a, b []T) {
	for i := range dst {
		dst[i] = a[i] != b[i]
	}
}

func bitAnd[T integer](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] & b[i]
	}
}

func bitOr[T integer](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] | b[i]
	}
}

func mulAdd[T float](dst, a, b, c unsafe.Pointer, n int) {
	x, y, z := slice[T](a, n), slice[T](b, n), slice[T](c, n)
	for i, out := 0, slice[T](dst, n); i < n; i++ {
		out[i] = x[i]*y[i] + z[i]
	}
}

func tanhGrad[T float](dst, grad, y []T) {
	for i := range dst {
		dst[i] = grad[i] * (1 - T(y[i]*y[i])) //nolint:unconvert // it keeps the compiler from fusing the two roundings
	}
}

func sigmoidGrad[T float](dst, grad, y []T) {
	for i := range dst {
		dst[i] = grad[i] * y[i] * (1 - y[i])
	}
}

func less[T cmp.Ordered](dst []bool, a, b []T) {
	for i := range dst {
		dst[i] = a[i] < b[i]
	}
}

func lessEqual[T cmp.Ordered](dst []bool, a, b []T) {
	for i := range dst {
		dst[i] = a[i] <= b[i]
	}
}

// sign is 0 for NaN, as in PyTorch.
func sign[T realNumber](x T) T {
	var zero T
	switch {
	case x > 0:
		return 1
	case x < 0:
		return zero - 1
	}
	return 0
}

// exp corrects math.Exp, whose amd64 assembly overflows a little too early.
func exp(x float64) float64 {
	if x > 709 {
		root := math.Exp(x / 2)
		return root * root
	}
	return math.Exp(x)
}

// log corrects math.Log, whose amd64 assembly is wrong for subnormal numbers.
func log(x float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

func pow(x, y float64) float64 {
	if y == 2 { // by far the commonest, and math.Pow is slow
		return x * x
	}
	return math.Pow(x, y)
}

// integerPow truncates the result of a negative exponent, as PyTorch does.
func integerPow[T integer](base, exponent T) T {
	if exponent < 0 {
		if base != 1 && base+1 != 0 {
			return 0
		}
		exponent &= 1
	}
	result := T(1)
	for ; exponent > 0; base, exponent = base*base, exponent>>1 {
		if exponent&1 == 1 {
			result *= base
		}
	}
	return result
}

// integerDivMod rounds the quotient down, so the remainder has the divisor's sign.
func integerDivMod[T integer](x, y T) (quotient, remainder T) {
	if y == 0 {
		fail(status.InvalidArgument, "integer %d is divided by zero", x)
	}
	quotient, remainder = x/y, x%y
	if remainder != 0 && (remainder < 0) != (y < 0) {
		return quotient - 1, remainder + y
	}
	return quotient, remainder
}

func mod(x, y float64) float64 {
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		return remainder + y
	}
	return remainder
}

// floorDiv agrees with mod, where the floor of a rounded quotient would not.
func floorDiv(x, y float64) float64 {
	if y == 0 {
		return x / y
	}
	remainder := math.Mod(x, y)
	quotient := math.Round((x - remainder) / y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		return quotient - 1
	}
	return quotient
}

func complexSign(z complex128) complex128 {
	if z == 0 {
		return 0
	}
	return z / complex(cmplx.Abs(z), 0)
}

func complexExpm1(z complex128) complex128 {
	sin, cos := math.Sincos(imag(z))
	halfSin := math.Sin(imag(z) / 2)
	return complex(math.Expm1(real(z))*cos-2*halfSin*halfSin, exp(real(z))*sin)
}

func complexLog1p(z complex128) complex128 {
	if x, y := real(z), imag(z); cmplx.Abs(z) < 0.5 {
		return complex(math.Log1p(x*(2+x)+y*y)/2, math.Atan2(y, 1+x))
	}
	return cmplx.Log(1 + z)
}

// complexTanh gives the limit where cmplx.Tanh would divide infinities.
func complexTanh(z complex128) complex128 {
	if math.Abs(real(z)) > 300 {
		return complex(sign(real(z)), 0)
	}
	return cmplx.Tanh(z)
}

func clip[T float](x, low, high T) T {
	if x < low || low != low {
		x = low
	}
	if high < x || high != high {
		x = high
	}
	return x
}

// leak returns v where x is positive, and slope times v elsewhere.
func leak[T float](v, x, slope T) T {
	if x > 0 {
		return v
	}
	return v * slope
}
