package main

import (
	"fmt"
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// A value is a few vectors that go through the same instructions side by side,
// which hides their latency. A value of one vector combines with any other.
type value []operand.Op

func (v value) at(i int) operand.Op { return v[i%len(v)] }

type instruction = func(...operand.Op)

var constants = map[uint32]value{}

// bits is a vector in memory with the same pattern in every lane.
func bits(pattern uint32) value {
	if constants[pattern] == nil {
		data := asm.GLOBL(fmt.Sprintf("x%08x", pattern), asm.RODATA|asm.NOPTR)
		for offset := 0; offset < vectorBytes; offset += 8 {
			asm.DATA(offset, operand.U64(uint64(pattern)<<32|uint64(pattern)))
		}
		constants[pattern] = value{data}
	}
	return constants[pattern]
}

func constant(x float64) value { return bits(math.Float32bits(float32(x))) }
func signBit() value           { return bits(1 << 31) }

// apply builds a value by calling emit with a fresh register for each vector.
func apply(width int, emit func(i int, result operand.Op)) value {
	v := make(value, width)
	for i := range v {
		v[i] = asm.YMM()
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

var (
	add, sub       = binary(asm.VADDPS), binary(asm.VSUBPS)
	mul, div       = binary(asm.VMULPS), binary(asm.VDIVPS)
	and, or, xor   = binary(asm.VANDPS), binary(asm.VORPS), binary(asm.VXORPS)
	addInt, subInt = binary(asm.VPADDD), binary(asm.VPSUBD)
	sqrt, fromInt  = unary(asm.VSQRTPS), unary(asm.VCVTDQ2PS)

	// These return their second operand on a tie, or if either is NaN.
	atLeast, atMost = binary(asm.VMAXPS), binary(asm.VMINPS)

	// Comparisons give masks. Those named with "not" hold for NaN.
	equal      = binary(withImmediate(asm.VCMPPS, 0))
	less       = binary(withImmediate(asm.VCMPPS, 1))
	unordered  = binary(withImmediate(asm.VCMPPS, 3))
	notEqual   = binary(withImmediate(asm.VCMPPS, 4))
	notLess    = binary(withImmediate(asm.VCMPPS, 5))
	notAtMost  = binary(withImmediate(asm.VCMPPS, 6))
	halveInt   = unary(withImmediate(asm.VPSRLD, 1))
	toExponent = unary(withImmediate(asm.VPSLLD, 23))
	exponentOf = unary(withImmediate(asm.VPSRAD, 23))
)

func neg(x value) value { return xor(x, signBit()) }
func abs(x value) value { return and(x, bits(1<<31-1)) }

// choose returns a where the sign bit of mask is set, and b elsewhere.
func choose(mask, a, b value) value {
	b = inRegisters(b)
	return apply(max(len(mask), len(a)), func(i int, result operand.Op) { asm.VBLENDVPS(mask.at(i), a.at(i), b.at(i), result) })
}

// mulAdd returns a*b + c, rounded once. Only a and c may be constants.
func mulAdd(a, b, c value) value { return fused(asm.VFMADD213PS, a, b, c) }

// mulSub returns a*b - c, as mulAdd does.
func mulSub(a, b, c value) value { return fused(asm.VFMSUB213PS, a, b, c) }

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
		for i := range p {
			asm.VFMADD213PS(constant(coefficients[k])[0], x[i], p[i])
		}
	}
	return p
}

// fold combines the vectors of v into one, pairwise.
func fold(v value, combine func(a, b value) value) value {
	if len(v) == 1 {
		return v
	}
	return combine(fold(v[:len(v)/2], combine), fold(v[len(v)/2:], combine))
}
