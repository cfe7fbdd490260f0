//go:build !neon

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An element is the place of one number in memory.
type element operand.Mem

func (e element) load() value   { return broadcast(value{operand.Mem(e)}) }
func (e element) store(v value) { pick(asm.VMOVSS, asm.VMOVSD)(lowHalf(v), operand.Mem(e)) }

// eachRow emits body for each element of the slice perRow. The other slices have a row of n for each.
func eachRow(perRow string, slices []string, width int, body func(own element, sweep func(func(step)))) {
	rows, own := bases(slices), operand.Mem{Base: bases([]string{perRow})[perRow]}
	n := asm.Load(asm.Param("n"), asm.GP64())
	repeat(asm.Load(asm.Param(perRow).Len(), asm.GP64()), 1, func() {
		body(element(own), func(step func(step)) { sweep(width, rows, clone(n), true, step) })
		for _, name := range slices {
			asm.LEAQ(operand.Mem{Base: rows[name], Index: n, Scale: uint8(laneBytes())}, rows[name])
		}
		asm.ADDQ(operand.U8(laneBytes()), own.Base)
	})
}

func clone(r reg.Register) reg.Register {
	c := asm.GP64()
	asm.MOVQ(r, c)
	return c
}

// defineTranspose emits a routine that reads a vector's worth of rows of src, and
// writes them as columns of dst. Each turn takes half a vector of every row.
func defineTranspose() {
	function("transpose"+floatName(), "(dst, src *byte, cols, dstBytes, srcBytes int)", func() {
		load := func(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }
		dst, src, dstBytes, srcBytes, half := load("dst"), load("src"), load("dstBytes"), load("srcBytes"), lanes()/2
		repeat(load("cols"), half, func() {
			rows, row := make(value, half), clone(src)
			for i := range lanes() {
				if i < half {
					rows[i] = asm.YMM()
					asm.VMOVUPS(operand.Mem{Base: row}, lowHalf(rows[i:]))
				} else {
					asm.VINSERTF128(operand.U8(1), operand.Mem{Base: row}, rows[i-half], rows[i-half])
				}
				asm.ADDQ(srcBytes, row)
			}
			low, high := binary(pick(asm.VUNPCKLPS, asm.VUNPCKLPD)), binary(pick(asm.VUNPCKHPS, asm.VUNPCKHPD))
			for range half / 2 {
				var shuffled value
				for i := range half / 2 {
					a, b := rows[i:][:1], rows[i+half/2:][:1]
					shuffled = append(shuffled, low(a, b)[0], high(a, b)[0])
				}
				rows = shuffled
			}
			for _, column := range rows {
				asm.VMOVUPS(column, operand.Mem{Base: dst})
				asm.ADDQ(dstBytes, dst)
			}
			asm.ADDQ(operand.U8(vectorBytes/2), src)
		})
	})
}

// definePhilox emits simd.Philox for a multiple of eight blocks. A 64-bit lane
// holds one word of a block in its low half, and garbage in its high one.
func definePhilox() {
	inDouble(func() {
		function("philox", "(dst [][4]uint32, keys *[20]uint32, counters *[8]uint64)", func() {
			dst, keys := bases([]string{"dst"})["dst"], operand.Mem{Base: asm.Load(asm.Param("keys"), asm.GP64())}
			first := operand.Mem{Base: asm.Load(asm.Param("counters"), asm.GP64())}
			counters, times := value{first, first.Offset(vectorBytes)}, binary(asm.VPMULUDQ)
			key := func(i int) value { return unary(asm.VPBROADCASTD)(value{keys.Offset(4 * i)}) }
			repeat(asm.Load(asm.Param("dst").Len(), asm.GP64()), 8, func() {
				c0 := copied(counters)
				for i, next := range addInt(c0, bits(8)) {
					asm.VMOVUPS(next, counters[i])
				}
				c1, c2, c3 := shiftRight(c0, 32), xor(c0, c0), xor(c0, c0)
				for round := range 10 {
					p0, p1 := times(c0, bits(0xD2511F53)), times(c2, bits(0xCD9E8D57))
					c0, c1 = xor(shiftRight(p1, 32), xor(c1, key(2*round))), p1
					c2, c3 = xor(shiftRight(p0, 32), xor(c3, key(2*round+1))), p0
				}
				join := binary(func(ops ...operand.Op) { asm.VPBLENDD(operand.U8(0b10101010), ops[0], ops[1], ops[2]) })
				front, back := join(c0, shiftLeft(c1, 32)), join(c2, shiftLeft(c3, 32))
				low, high := binary(asm.VUNPCKLPD)(front, back), binary(asm.VUNPCKHPD)(front, back)
				for i := range 4 {
					asm.VMOVUPS([]value{low, high}[i%2][i/2], operand.Mem{Base: dst, Disp: i * vectorBytes})
				}
				asm.ADDQ(operand.U32(4*vectorBytes), dst)
			})
		})
	})
}
