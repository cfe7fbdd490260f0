//go:build !neon

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// defineWidths converts between the precisions.
func defineWidths() {
	tabled("Float64FromFloat32", 4, []int{8, 4}, func(at step) { at.store("dst", at.widened("a", asm.VCVTPS2PD, 4)) })
	tabled("Float32FromFloat64", 4, []int{4, 8}, func(at step) {
		for i, doubles := range at.load("a") {
			narrow := asm.XMM()
			if *wide {
				narrow = asm.YMM()
				asm.VCVTPD2PS(doubles, narrow)
			} else {
				asm.VCVTPD2PSY(doubles, narrow)
			}
			asm.VMOVUPS(narrow, at.sized("dst", i, 4))
		}
	})
}

// storeLowHalves writes the low half of each lane of 64 bits.
func (s step) storeLowHalves(v value) {
	for i, x := range v {
		if *wide {
			asm.VPMOVQD(x, s.sized("dst", i, 4))
			continue
		}
		paired := unary(withImmediate(asm.VPERMILPS, 0b10_00_10_00))(value{x})
		asm.VMOVUPS(lowHalf(unary(withImmediate(asm.VPERMQ, 0b10_00_10_00))(paired)), s.sized("dst", i, 4))
	}
}

// defineHalves converts Float16. Every processor with AVX2 has F16C.
func defineHalves() {
	tabled("Float32FromFloat16", 4, []int{4, 2}, func(at step) { at.store("dst", at.widened("a", asm.VCVTPH2PS, 2)) })
	tabled("Float16FromFloat32", 4, []int{2, 4}, func(at step) {
		at.prefetchNear("dst", 2)
		for i, x := range at.load("a") {
			asm.VCVTPS2PH(operand.U8(0), x, at.sized("dst", i, 2))
		}
	})
}

func (s step) loadBFloat16(name string) value {
	return shiftLeft(s.widened(name, asm.VPMOVZXWD, 2), 16)
}

// storeBFloat16 rounds at most two vectors, and writes them to dst.
func (s step) storeBFloat16(v value) {
	s.prefetchNear("dst", 2)
	words := toBFloat16(v)
	if *wide {
		for i, word := range words {
			asm.VPMOVDW(word, s.sized("dst", i, 2))
		}
		return
	}
	packed := unary(withImmediate(asm.VPERMQ, 0b11_01_10_00))(binary(asm.VPACKUSDW)(words[:1], words[len(words)-1:]))[0]
	if s.width == 1 {
		packed = lowHalf(value{packed})
	}
	asm.VMOVUPS(packed, s.sized("dst", 0, 2))
}

// widened reads narrow elements, with an instruction that extends them to lanes.
func (s step) widened(name string, extend instruction, size int) value {
	s.prefetchNear(name, size)
	return apply(s.width, func(i int, result operand.Op) { extend(s.sized(name, i, size), result) })
}

func (s step) loadSignedBytes() value { return s.widened("a", asm.VPMOVSXBD, 1) }
func (s step) loadBytes() value       { return s.widened("a", pick(asm.VPMOVZXBD, asm.VPMOVZXBQ), 1) }

// storeBools writes masks to dst as bytes. It spreads their bits by a multiplication, since PDEP is slow on some processors.
func (s step) storeBools(masks value) {
	for i := range s.width {
		signs := asm.GP64()
		either(asm.VMOVMSKPS, asm.VMOVMSKPD)(masks[i], signs.As32())
		for half := range lanes() / 4 {
			four := asm.GP32()
			asm.MOVL(signs.As32(), four)
			if half == 0 {
				asm.ANDL(operand.U8(15), four)
			} else {
				asm.SHRL(operand.U8(4), four)
			}
			asm.IMUL3L(operand.U32(0x204081), four, four)
			asm.ANDL(operand.U32(0x01010101), four)
			asm.MOVL(four, s.sized("dst", i, 1).Offset(4*half))
		}
	}
}
