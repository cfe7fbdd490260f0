//go:build !neon

package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type instruction = func(...operand.Op)

// pick is the instruction for the precision at the time that it is emitted.
func pick(ofSingle, ofDouble instruction) instruction {
	return func(ops ...operand.Op) { either(ofSingle, ofDouble)(ops...) }
}

var constants = map[uint64]value{}

// bits is a vector with the same pattern in every lane. For AVX2 it lies in memory. One
// of AVX-512 would straddle two cache lines there, and has registers to spare, so it is broadcast.
func bits(pattern uint64) value {
	pattern |= either(pattern<<32, 0)
	if constants[pattern] == nil {
		data := asm.GLOBL(fmt.Sprintf("x%016x", pattern), asm.RODATA|asm.NOPTR)
		for offset := 0; offset == 0 || offset < vectorBytes && !*wide; offset += 8 {
			asm.DATA(offset, operand.U64(pattern))
		}
		constants[pattern] = value{data}
	}
	if *wide {
		return unary(asm.VBROADCASTSD)(constants[pattern])
	}
	return constants[pattern]
}

func newVector() reg.VecVirtual {
	if *wide {
		return asm.ZMM()
	}
	return asm.YMM()
}

// signs returns the sign bits of a vector as a mask of AVX-512, for the next instruction.
func signs(vector operand.Op) operand.Op {
	either(asm.VPMOVD2M, asm.VPMOVQ2M)(vector, reg.K1)
	return reg.K1
}

// apply builds a value by calling emit with a fresh register for each vector.
func apply(width int, emit func(i int, result operand.Op)) value {
	v := make(value, width)
	for i := range v {
		v[i] = newVector()
		emit(i, v[i])
	}
	return v
}

// copied returns v in fresh registers.
func copied(v value) value {
	return apply(len(v), func(i int, result operand.Op) { asm.VMOVUPS(v[i], result) })
}

// spilled moves a single vector to the stack, where it serves as a constant.
func spilled(v value) value {
	slot := asm.AllocLocal(vectorBytes)
	asm.VMOVUPS(v[0], slot)
	return value{slot}
}

func inRegisters(v value) value {
	if operand.IsMem(v[0]) {
		return copied(v)
	}
	return v
}

func binary(emit instruction) func(a, b value) value {
	return func(a, b value) value {
		a = inRegisters(a)
		return apply(max(len(a), len(b)), func(i int, result operand.Op) { emit(b.at(i), a.at(i), result) })
	}
}

func unary(emit instruction) func(x value) value {
	return func(x value) value {
		return apply(len(x), func(i int, result operand.Op) { emit(x[i], result) })
	}
}

func withImmediate(emit instruction, immediate uint8) instruction {
	return func(ops ...operand.Op) { emit(append([]operand.Op{operand.U8(immediate)}, ops...)...) }
}

func comparison(predicate uint8) func(a, b value) value {
	return comparing(withImmediate(pick(asm.VCMPPS, asm.VCMPPD), predicate))
}

func comparing(compare instruction) func(a, b value) value {
	return binary(func(ops ...operand.Op) {
		if !*wide {
			compare(ops...)
			return
		}
		compare(ops[0], ops[1], reg.K1)
		either(asm.VPMOVM2D, asm.VPMOVM2Q)(reg.K1, ops[2])
	})
}

var (
	add, sub       = binary(pick(asm.VADDPS, asm.VADDPD)), binary(pick(asm.VSUBPS, asm.VSUBPD))
	mul, div       = binary(pick(asm.VMULPS, asm.VMULPD)), binary(pick(asm.VDIVPS, asm.VDIVPD))
	and, or, xor   = binary(asm.VANDPS), binary(asm.VORPS), binary(asm.VXORPS)
	addInt, subInt = binary(pick(asm.VPADDD, asm.VPADDQ)), binary(pick(asm.VPSUBD, asm.VPSUBQ))
	sqrt, fromInt  = unary(pick(asm.VSQRTPS, asm.VSQRTPD)), unary(asm.VCVTDQ2PS)

	// These return their second operand on a tie, or if either is NaN.
	atLeast, atMost = binary(pick(asm.VMAXPS, asm.VMAXPD)), binary(pick(asm.VMINPS, asm.VMINPD))

	// Comparisons give masks. Those named with "not" hold for NaN.
	equal, less, lessEqual, unordered = comparison(0), comparison(1), comparison(2), comparison(3)
	notEqual, notLess, notAtMost      = comparison(4), comparison(5), comparison(6)
	equalInt                          = comparing(pick(asm.VPCMPEQD, asm.VPCMPEQQ))
	greaterInt                        = comparing(pick(asm.VPCMPGTD, asm.VPCMPGTQ))

	fusedAdd = pick(asm.VFMADD213PS, asm.VFMADD213PD)
)

func shiftLeft(x value, n int) value {
	return unary(withImmediate(pick(asm.VPSLLD, asm.VPSLLQ), uint8(n)))(x)
}

func shiftRight(x value, n int) value {
	return unary(withImmediate(pick(asm.VPSRLD, asm.VPSRLQ), uint8(n)))(x)
}

func neg(x value) value { return xor(x, signBit()) }
func abs(x value) value { return and(x, bits(1<<(8*laneBytes()-1)-1)) }

// choose returns a where the sign bit of mask is set, and b elsewhere.
func choose(mask, a, b value) value {
	b = inRegisters(b)
	return apply(max(len(mask), len(a)), func(i int, result operand.Op) {
		if *wide {
			either(asm.VBLENDMPS, asm.VBLENDMPD)(a.at(i), b.at(i), signs(mask.at(i)), result)
		} else {
			either(asm.VBLENDVPS, asm.VBLENDVPD)(mask.at(i), a.at(i), b.at(i), result)
		}
	})
}

// mulAdd returns a*b + c, rounded once. Only a and c may be constants.
func mulAdd(a, b, c value) value { return fused(fusedAdd, a, b, c) }

// mulSub returns a*b - c, as mulAdd does.
func mulSub(a, b, c value) value { return fused(pick(asm.VFMSUB213PS, asm.VFMSUB213PD), a, b, c) }

func fused(emit instruction, a, b, c value) value {
	return apply(max(len(a), len(b), len(c)), func(i int, result operand.Op) {
		asm.VMOVUPS(a.at(i), result)
		emit(c.at(i), b.at(i), result)
	})
}

// polynomial evaluates at x the coefficients, which go from the constant up.
func polynomial(x value, coefficients ...float64) value {
	last := len(coefficients) - 1
	p := mulAdd(constant(coefficients[last]), x, constant(coefficients[last-1]))
	for k := last - 2; k >= 0; k-- {
		coefficient := constant(coefficients[k])[0]
		for i := range p {
			fusedAdd(coefficient, x[i], p[i])
		}
	}
	return p
}

// minimum is Go's min. One of the two orders yields any NaN, and any -0.
func minimum(a, b value) value { return or(atMost(a, b), atMost(b, a)) }

// maximum is Go's max.
func maximum(a, b value) value {
	if !*wide {
		return or(and(atLeast(a, b), atLeast(b, a)), unordered(a, b))
	}
	const greaterWithItsSign, eitherIsNaN = 0b0101, 3
	return binary(func(ops ...operand.Op) { // VRANGE passes over a NaN, which a sum does not
		withImmediate(pick(asm.VCMPPS, asm.VCMPPD), eitherIsNaN)(ops[0], ops[1], reg.K1)
		withImmediate(pick(asm.VRANGEPS, asm.VRANGEPD), greaterWithItsSign)(ops...)
		either(asm.VADDPS, asm.VADDPD)(ops[0], ops[1], reg.K1, ops[2])
	})(a, b)
}

// raised returns low where x is below it, and lowered returns high where x is above it.
func raised(x, low value) value   { return atLeast(low, x) }
func lowered(x, high value) value { return atMost(high, x) }

// assign overwrites a vector that is carried from one step to the next.
func assign(dst, src value) { asm.VMOVUPS(src[0], dst[0]) }

// rounding returns the function that rounds to even, down, up or towards zero, for a mode from 0 to 3.
func rounding(mode int) func(x value) value {
	if *wide {
		return unary(withImmediate(pick(asm.VRNDSCALEPS, asm.VRNDSCALEPD), uint8(mode)))
	}
	return unary(func(ops ...operand.Op) { either(asm.VROUNDPS, asm.VROUNDPD)(operand.U8(mode), ops[0], ops[1]) })
}
