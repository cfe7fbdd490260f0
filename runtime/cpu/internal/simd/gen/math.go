package main

import "math"

// exponents is set where the instruction set can take floats apart and put them together,
// subnormals and infinities too. That saves about a third of the work.
var exponents interface {
	// exp needs an x below +Inf, or NaN.
	exp(x value) value
	// split returns the parts that log takes. For 0 and Inf, n is infinite, and for a negative x, f is NaN.
	split(x value) (n, f value)
}

// ln2 is in two parts. The first is short, so its products with exponents are exact. Both are positive, so those with Inf have a sum.
func ln2() (high, low float64) {
	const short, long = 0x1.62e4p-1, 0x1.62e42feep-1
	return either(short, long), either(math.Ln2-short, math.Ln2-long)
}

// rounder is so large that adding it rounds to a whole number, which the low bits then hold, plus bias.
func rounder(bias int) value { return constant(float64(3<<(fractionBits()-1) + bias)) }

// series returns count coefficients: sign^k / (first + step·k)!.
func series(count, first, step int, sign float64) (coefficients []float64) {
	for k := range count {
		coefficients = append(coefficients, math.Pow(sign, float64(k))/math.Gamma(float64(first+step*k+1)))
	}
	return coefficients
}

// gate returns 0 where x <= 0, and v elsewhere.
func gate(v, x value) value { return and(v, notAtMost(x, constant(0))) }

// leak returns v where x > 0, and slope times v elsewhere.
func leak(v, x, slope value) value { return choose(less(constant(0), x), v, mul(v, slope)) }

// reduce splits x into n·ln 2 + r with |r| <= ln 2 / 2. The low bits of exponent
// hold n + bias.
func reduce(x value, bias int) (r, exponent value) {
	high, low := ln2()
	exponent = mulAdd(constant(math.Log2E), x, rounder(bias))
	n := sub(exponent, rounder(bias))
	return mulAdd(constant(-low), n, mulAdd(constant(-high), n, x)), exponent
}

// expTail returns the coefficients of (exp(r) - 1 - r) / r² for a reduced r. Those for float32,
// like log's, are a minimax fit whose own error is a tenth of an ulp.
func expTail() []float64 {
	return either([]float64{0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592}, series(12, 2, 1, 1))
}

// smallExpm1 returns exp(r) - 1 for a reduced r.
func smallExpm1(r value) value { return mulAdd(mul(polynomial(r, expTail()...), r), r, r) }

// expFactors returns two normal numbers whose product is the exponential of what
// reduce split with twice the bias. Only that product overflows or underflows.
func expFactors(r, exponent value) (significand, scale value) {
	q := smallExpm1(r)
	half := shiftRight(exponent, 1)
	first := toExponent(half)
	return mulAdd(q, first, first), toExponent(subInt(exponent, half))
}

// At expFloor both factors are exactly zero, so that masked logits of -Inf cause
// no slow underflow.
func expFloor() value { return constant(either(-176.0, -1418)) }

func exp(x value) value { return boundedExp(atMost(constant(either(89.0, 710)), x)) }

// boundedExp is exp for an x that is not far past overflow.
func boundedExp(x value) value {
	if exponents != nil {
		return exponents.exp(x)
	}
	return mul(expFactors(reduce(atLeast(expFloor(), x), 2*exponentBias())))
}

func sigmoid(x value) value {
	e := boundedExp(or(x, signBit())) // exp(-|x|)
	return div(choose(x, e, constant(1)), add(e, constant(1)))
}

// boundedExpm1 is exp(x) - 1, where exp(x) is far from overflow and underflow.
func boundedExpm1(x value) value {
	r, exponent := reduce(x, exponentBias())
	q := smallExpm1(r)
	scale := toExponent(exponent)
	return mulAdd(q, scale, sub(scale, constant(1)))
}

func expm1(x value) value {
	const flat = 50 // beyond this, either the exponential or the 1 is lost in rounding
	near := boundedExpm1(atMost(constant(flat), atLeast(constant(-flat), x)))
	return choose(less(constant(flat), x), exp(x), or(near, and(x, signBit())))
}

// tanh is m / (m + 2) with m = exp(2|x|) - 1, which does not cancel near zero.
func tanh(x value) value {
	a := atMost(constant(either(10.0, 20)), abs(x))
	m := boundedExpm1(add(a, a))
	return or(div(m, add(m, constant(2))), and(x, signBit()))
}

// log splits x into 2^n · (1 + f), with 1 + f between √½ and √2.
func log(x value) value {
	if exponents != nil {
		return logOfParts(exponents.split(x))
	}
	subnormal := less(x, constant(math.Ldexp(1, 1-exponentBias())))
	normal := choose(subnormal, mul(x, constant(math.Ldexp(1, fractionBits()))), x)
	shifted := addInt(subInt(normal, constant(math.Sqrt2/2)), constant(1))
	n := sub(or(shiftRight(shifted, fractionBits()), rounder(0)), rounder(exponentBias()))
	n = sub(n, and(subnormal, constant(float64(fractionBits()))))
	f := sub(addInt(and(shifted, bits(1<<fractionBits()-1)), constant(math.Sqrt2/2)), constant(1))

	y := logOfParts(n, f)
	y = choose(notLess(x, constant(math.Inf(1))), x, y)
	y = choose(equal(x, constant(0)), constant(math.Inf(-1)), y)
	return or(y, less(x, constant(0))) // a full mask is a NaN
}

func logOfParts(n, f value) value {
	high, low := ln2()
	return mulAdd(constant(high), n, add(mulAdd(logBend(f), f, mul(n, constant(low))), f))
}

// logBend is log(1 + f)/f - 1.
func logBend(f value) value {
	if !double {
		return mul(polynomial(f, -0.5, 0.333333313, -0.250008196, 0.200012267, -0.166233569,
			0.142017573, -0.131601825, 0.127615765, -0.0763449669), f)
	}
	// The logarithm is 2·atanh(s), and 2s is f·(1 - s).
	s := div(f, add(f, constant(2)))
	square := mul(s, s)
	tail := mul(polynomial(square, 1./3, 1./5, 1./7, 1./9, 1./11, 1./13, 1./15, 1./17, 1./19, 1./21), square)
	return mulSub(sub(constant(1), s), tail, s)
}

// log1p puts back what rounding took from 1 + x.
func log1p(x value) value {
	u := add(x, constant(1))
	y := log(u)
	lost := div(sub(x, sub(u, constant(1))), u)
	return or(add(y, and(lost, equal(lost, lost))), and(x, signBit()))
}

// softplus is max(x, 0) + log(1 + e), with e = exp(-|x|). As e is at most 1, that needs none of log's special cases.
func softplus(x value) value {
	e := boundedExp(or(x, signBit()))
	isLarge := less(constant(math.Sqrt2-1), e)
	f := choose(isLarge, mulAdd(constant(0.5), e, constant(-0.5)), e)
	return add(gate(x, x), logOfParts(and(isLarge, constant(1)), f))
}

// sine returns the sine of x plus so many quarter turns. It holds up to simd.TrigLimit.
func sine(x value, quarters int) value {
	turns := mulAdd(constant(2/math.Pi), x, rounder(quarters))
	n, r := sub(turns, rounder(quarters)), x
	for _, part := range either( // of π/2
		[]float64{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
		[]float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}) {
		r = mulAdd(constant(-part), n, r)
	}
	square := mul(r, r)
	sin := mul(mulAdd(polynomial(square, series(either(4, 8), 3, 2, -1)...), neg(square), constant(1)), r)
	cos := polynomial(square, series(either(6, 9), 0, 2, -1)...)
	top := 8*laneBytes() - 1
	y := xor(choose(shiftLeft(turns, top), cos, sin), and(shiftLeft(turns, top-1), signBit()))
	if quarters == 0 {
		return choose(equal(x, constant(0)), x, y) // keeps the sign of a zero
	}
	return y
}

// erf, for float32, is an odd polynomial up to 1, and 1 - exp of a polynomial from there to 4.
func erf(x value) value {
	a := atMost(constant(4), abs(x))
	far := neg(boundedExpm1(polynomial(sub(a, constant(1)), -1.84960551, -2.63896725, -0.843110922, -0.0415442009,
		0.0100043647, -0.00196865, 0.000269120496, -1.81733614e-05)))
	near := mulAdd(polynomial(mul(a, a), 0.128379166, -0.376126269, 0.112835975, -0.0268543288,
		0.00518931194, -0.000801885499, 7.88249711e-05), a, a)
	return or(choose(less(a, constant(1)), near, far), and(x, signBit()))
}

// GELU is x · sigmoid(u), with u = geluLinear·x + geluCubic·x³.
const (
	geluLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic  = 0.044715 * geluLinear
	geluFlat   = 12 // beyond ±geluFlat the sigmoid is 0 or 1
)

// geluExp returns the factors of exp(-u) for 0 <= a <= geluFlat. The exponential
// would magnify the rounding of u a hundredfold, so u is carried in two parts.
func geluExp(a value) (significand, scale value) {
	const (
		linearHigh = 104580.0 / (1 << 16) // short enough to be taken from w exactly
		cubicHigh  = float64(float32(geluCubic))
	)
	square := mul(a, a)
	w := mulAdd(constant(-cubicHigh), square, constant(-linearHigh))
	wLow := mulSub(constant(-cubicHigh), square, add(w, constant(linearHigh)))
	wLow = add(wLow, mulAdd(constant(cubicHigh-geluCubic), square, constant(linearHigh-geluLinear)))
	wLow = mulAdd(constant(-cubicHigh), mulSub(a, a, square), wLow)
	high := mul(a, w)
	low := mulAdd(a, wLow, mulSub(a, w, high))
	r, exponent := reduce(high, 2*exponentBias())
	return expFactors(add(r, low), exponent)
}

func gelu(x value) value {
	a := atMost(constant(geluFlat), abs(x))
	significand, scale := geluExp(a)
	negative := mul(mul(neg(a), significand), scale) // scaled last, as it may be subnormal
	return div(choose(x, negative, x), mulAdd(significand, scale, constant(1)))
}

// geluSlope is sigmoid(u) · (1 + x·u'·sigmoid(-u)).
func geluSlope(x value) value {
	a := atMost(constant(geluFlat), abs(x))
	significand, scale := geluExp(a)
	e := mul(significand, scale)
	larger := div(constant(1), add(e, constant(1))) // sigmoid(|u|); the smaller is e times it
	growth := mul(mul(a, polynomial(mul(a, a), geluLinear, 3*geluCubic)), larger)
	slope := mul(larger, mulAdd(choose(x, constant(-1), e), growth, constant(1)))
	return choose(x, mul(mul(slope, significand), scale), slope)
}
