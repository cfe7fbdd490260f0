//go:build !neon

package main

import (
	"fmt"
	"math"
	"math/big"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// wideExponents is exponents for AVX-512.
type wideExponents struct{}

// exp splits x into n·ln 2 + r. For float64, n has sixteenths too.
func (wideExponents) exp(x value) value {
	high, low := ln2()
	rounding := constant(either[float64](3<<(23-1), 3<<(52-1-4))) // adding it leaves n's last digits in the lowest bits
	digits := mulAdd(constant(math.Log2E), x, rounding)
	n := sub(digits, rounding)
	r := mulAdd(constant(-low), n, mulAdd(constant(-high), n, x))
	var significand value
	if double {
		significand = withSixteenths(r, digits)
	} else {
		significand = polynomial(r, append([]float64{1, 1}, expTail()...)...)
	}
	// Far below zero the mask gives 0, so that masked logits of -Inf cause no slow underflow.
	const notBelow = 5
	floor := constant(either(-104.0, -746))
	return apply(len(x), func(i int, result operand.Op) {
		either(asm.VCMPPS, asm.VCMPPD)(operand.U8(notBelow), floor[0], x[i], reg.K1)
		either(asm.VSCALEFPS_Z, asm.VSCALEFPD_Z)(n[i], significand[i], reg.K1, result) // which rounds n down
	})
}

// withSixteenths returns exp(r) · 2^(j/16). Two registers hold the sixteen powers, and r is small enough for a short series.
func withSixteenths(r, j value) value {
	first, second := copied(powersOfTwo(0)), powersOfTwo(8)
	powers := apply(len(r), func(i int, result operand.Op) {
		asm.VMOVUPS(j[i], result)
		asm.VPERMI2PD(second[0], first[0], result)
	})
	q := mul(polynomial(r, series(7, 1, 1, 1)...), r)
	return mulAdd(q, powers, powers)
}

var powerTables = map[int]value{}

// powersOfTwo is a vector in memory with 2^(j/16), from some j on.
func powersOfTwo(first int) value {
	if powerTables[first] == nil {
		powerTables[first] = value{asm.GLOBL(fmt.Sprint("powers", first), asm.RODATA|asm.NOPTR)}
		for j := range 8 {
			power := big.NewFloat(math.Ldexp(1, first+j)).SetPrec(128) // math.Exp2 may be an ulp off
			rounded, _ := power.Sqrt(power).Sqrt(power).Sqrt(power).Sqrt(power).Float64()
			asm.DATA(8*j, operand.U64(math.Float64bits(rounded)))
		}
	}
	return powerTables[first]
}

func (wideExponents) split(x value) (n, f value) {
	const fromOneToTwoOrNaNIfNegative, greater = 0b1100, 14
	n, m := unary(pick(asm.VGETEXPPS, asm.VGETEXPPD))(x), unary(withImmediate(pick(asm.VGETMANTPS, asm.VGETMANTPD), fromOneToTwoOrNaNIfNegative))(x)
	root, half, one := constant(math.Sqrt2), constant(0.5), constant(1)
	for i := range x {
		either(asm.VCMPPS, asm.VCMPPD)(operand.U8(greater), root[0], m[i], reg.K1)
		either(asm.VMULPS, asm.VMULPD)(half[0], m[i], reg.K1, m[i])
		either(asm.VADDPS, asm.VADDPD)(one[0], n[i], reg.K1, n[i])
	}
	return n, sub(m, one)
}
