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

// exp splits x into (n + j/16)·ln 2 + r. Two registers hold the sixteen powers, and r is small enough for a short series.
func (wideExponents) exp(x value) value {
	high, low := ln2()
	sixteenths := constant(3 << (52 - 1 - 4)) // adding it rounds to those, and leaves j in the lowest bits
	j := mulAdd(constant(math.Log2E), x, sixteenths)
	whole := sub(j, sixteenths)
	r := mulAdd(constant(-low), whole, mulAdd(constant(-high), whole, x))
	first, second := copied(powersOfTwo(0)), powersOfTwo(8)
	powers := apply(len(x), func(i int, result operand.Op) {
		asm.VMOVUPS(j[i], result)
		asm.VPERMI2PD(second[0], first[0], result)
	})
	q := mul(polynomial(r, series(7, 1, 1, 1)...), r)
	return binary(asm.VSCALEFPD)(mulAdd(q, powers, powers), whole) // which rounds the exponent down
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
	n, m := unary(asm.VGETEXPPD)(x), unary(withImmediate(asm.VGETMANTPD, fromOneToTwoOrNaNIfNegative))(x)
	root, half, one := constant(math.Sqrt2), constant(0.5), constant(1)
	for i := range x {
		asm.VCMPPD(operand.U8(greater), root[0], m[i], reg.K1)
		asm.VMULPD(half[0], m[i], reg.K1, m[i])
		asm.VADDPD(one[0], n[i], reg.K1, n[i])
	}
	return n, sub(m, one)
}
