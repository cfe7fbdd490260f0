package main

import "math"

// ln 2 in two parts. The first is short, so its products with exponents are exact.
const (
	ln2High = 355.0 / 512
	ln2Low  = math.Ln2 - ln2High
)

// minimum is Go's min. One of the two orders yields any NaN, and any -0.
func minimum(a, b value) value { return or(atMost(a, b), atMost(b, a)) }

// maximum is Go's max.
func maximum(a, b value) value { return or(and(atLeast(a, b), atLeast(b, a)), unordered(a, b)) }

// gate returns 0 where x <= 0, and v elsewhere.
func gate(v, x value) value { return and(v, notAtMost(x, constant(0))) }

// reduce splits x into n·ln 2 + r with |r| <= ln 2 / 2. The low bits of exponent
// hold n + bias.
func reduce(x value, bias float64) (r, exponent value) {
	rounder := constant(3<<22 + bias) // so large that adding it rounds to a whole number
	exponent = mulAdd(constant(math.Log2E), x, rounder)
	n := sub(exponent, rounder)
	return mulAdd(constant(-ln2Low), n, mulAdd(constant(-ln2High), n, x)), exponent
}

// expm1 returns exp(r) - 1 for a reduced r. The coefficients, like log's, are a
// minimax fit whose own error is a tenth of an ulp.
func expm1(r value) value {
	p := polynomial(r, 0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592)
	return mulAdd(mul(p, r), r, r)
}

// expFactors returns two normal numbers whose product is the exponential of what
// reduce split with a bias of 254. Only that product overflows or underflows.
func expFactors(r, exponent value) (significand, scale value) {
	q := expm1(r)
	half := halveInt(exponent)
	first := toExponent(half)
	return mulAdd(q, first, first), toExponent(subInt(exponent, half))
}

// At expFloor both factors are exactly zero, so that masked logits of -Inf cause
// no slow underflow.
const expFloor, expCeiling = -176, 89

func exp(x value) value {
	x = atMost(constant(expCeiling), atLeast(constant(expFloor), x))
	return mul(expFactors(reduce(x, 254)))
}

func sigmoid(x value) value {
	e := mul(expFactors(reduce(atLeast(constant(expFloor), or(x, signBit())), 254))) // exp(-|x|)
	return div(choose(x, e, constant(1)), add(e, constant(1)))
}

// tanh is m / (m + 2) with m = exp(2|x|) - 1, which does not cancel near zero.
func tanh(x value) value {
	a := atMost(constant(10), abs(x))
	r, exponent := reduce(add(a, a), 127)
	q := expm1(r)
	scale := toExponent(exponent)
	m := mulAdd(q, scale, sub(scale, constant(1)))
	return or(div(m, add(m, constant(2))), and(x, signBit()))
}

// log splits x into 2^n · (1 + f), with 1 + f between √½ and √2.
func log(x value) value {
	subnormal := less(x, constant(0x1p-126))
	normal := choose(subnormal, mul(x, constant(0x1p23)), x)
	shifted := subInt(normal, constant(math.Sqrt2/2))
	n := sub(fromInt(exponentOf(shifted)), and(subnormal, constant(23)))
	f := sub(addInt(and(shifted, bits(1<<23-1)), constant(math.Sqrt2/2)), constant(1))

	p := polynomial(f, -0.5, 0.333333313, -0.250008196, 0.200012267, -0.166233569,
		0.142017573, -0.131601825, 0.127615765, -0.0763449669)
	y := add(mulAdd(mul(p, f), f, mul(n, constant(ln2Low))), f)
	y = mulAdd(constant(ln2High), n, y)

	y = choose(notLess(x, constant(math.Inf(1))), x, y)
	y = choose(equal(x, constant(0)), constant(math.Inf(-1)), y)
	return or(y, less(x, constant(0))) // a full mask is a NaN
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
	r, exponent := reduce(high, 254)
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
