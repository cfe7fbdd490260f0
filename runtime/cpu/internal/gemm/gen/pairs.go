package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// definePairs emits the strip kernel for terms that are pairs of bfloat16, and a twin that differs in one instruction.
func definePairs() {
	precision{4, asm.VBROADCASTSS, dotPairs, asm.VADDPS}.wideStrip("pairStrip", "is kernels.strip for pairs of bfloat16. It needs AVX512_BF16.", stripper.anySteps)
	precision{4, asm.VBROADCASTSS, emulateDotPairs, asm.VADDPS}.wideStrip("emulatedPairStrip", "is pairStrip32 in AVX-512F alone, to check that against.", stripper.anySteps)
}

// dotPairs emits VDPBF16PS of three Z registers, which Go's assembler lacks. It is EVEX.512.F3.0F38.W0 52 /r.
func dotPairs(operands ...operand.Op) {
	number := func(i int) uint32 { return uint32(operands[i].(reg.Physical).PhysicalIndex()) }
	rm, v, sum := number(0), number(1), number(2)
	inverted := func(number uint32, bit, place int) uint32 { return (^number >> bit & 1) << place }
	const escape, map0F38, prefixF3, length512, opcode, direct = 0x62, 0x02, 0x06, 0x40, 0x52, 0xc0
	first := inverted(sum, 3, 7) | inverted(rm, 4, 6) | inverted(rm, 3, 5) | inverted(sum, 4, 4) | map0F38
	second, third := (^v&15)<<3|prefixF3, length512|inverted(v, 4, 3)
	asm.Commentf("VDPBF16PS Z%d, Z%d, Z%d", rm, v, sum)
	asm.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(escape | first<<8 | second<<16 | third<<24)}})
	asm.Instruction(&ir.Instruction{Opcode: "WORD", Operands: []operand.Op{operand.U16(opcode | (direct|sum&7<<3|rm&7)<<8)}})
}

// emulateDotPairs does as VDPBF16PS does, but for subnormals: it adds the product of the upper halves, and then of the lower.
func emulateDotPairs(operands ...operand.Op) {
	halves, bits := []reg.Register{z(30), z(31)}, operand.U8(16)
	for i, half := range halves {
		asm.VPSRLD(bits, operands[i], half)
		asm.VPSLLD(bits, half, half)
	}
	asm.VFMADD231PS(halves[0], halves[1], operands[2])
	for i, half := range halves {
		asm.VPSLLD(bits, operands[i], half)
	}
	asm.VFMADD231PS(halves[0], halves[1], operands[2])
}
