//go:build neon

package main

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/cpu/internal/neon"
)

func main() {
	defineRoutines()
	defineNarrowRoutines()
	neon.Data("pool", pool)
	neon.Generate("simd")
	writeTable("neon", "arm64")
}

// total returns the sum of all terms. Those of one step are added in float32,
// and the steps in float64.
func total(width int, slices []string, terms func(step) value) {
	sums := value{neon.Zero(), neon.Zero()}
	loop(width, slices, func(at step) {
		partial := fold(terms(at), add).vector(0)
		for i, widen := range []string{"fcvtl", "fcvtl2"} {
			neon.Into("fadd", 8, sums.vector(i), sums.vector(i), neon.Op(widen, 8, partial))
		}
	})
	inDouble(func() { returnFirstLane(acrossLanes(fold(sums, add), add)) })
}

// flushingSubnormals emits body, to run with subnormals taken as zero. The mode
// cannot leak, because a goroutine is never preempted in assembly.
func flushingSubnormals(body func()) {
	const flushToZero = 1 << 24
	saved, flushing := neon.General(), neon.General()
	neon.Emit("MRS FPCR, R%d", saved)
	neon.Emit("ORR $%d, R%d, R%d", flushToZero, saved, flushing)
	neon.Emit("MSR R%d, FPCR", flushing)
	body()
	neon.Emit("MSR R%d, FPCR", saved)
}

// widened reads unsigned elements of a size, and extends them to lanes.
func (s step) widened(name string, size int) value {
	v := s.loadSized(name, size)
	for ; size < laneBytes(); size *= 2 {
		v = unary(fmt.Sprint("uxtl ", size))(v)
	}
	return v
}

// storeNarrowed writes to dst the low bytes of each lane.
func (s step) storeNarrowed(size int, v value) {
	for to := laneBytes() / 2; to >= size; to /= 2 {
		v = unary(fmt.Sprint("xtn ", to))(v)
	}
	s.storeSized("dst", size, v)
}

func (s step) storeLowHalves(v value) { s.storeNarrowed(4, v) }
func (s step) loadSignedBytes() value { return unary("sxtl 2")(unary("sxtl 1")(s.loadSized("a", 1))) }
func (s step) loadBytes() value       { return s.widened("a", 1) }
func (s step) storeBools(masks value) { s.storeNarrowed(1, shiftRight(masks, 8*laneBytes()-1)) }

func fromUint8() {
	loop(4, []string{"dst", "x"}, func(at step) { at.store("dst", fromInt(at.widened("x", 1))) })
}

// defineWidths converts between the precisions.
func defineWidths() {
	tabled("Float64FromFloat32", 4, []int{8, 4}, func(at step) { at.store("dst", unary("fcvtl")(at.loadSized("a", 4))) })
	tabled("Float32FromFloat64", 4, []int{4, 8}, func(at step) { at.storeSized("dst", 4, unary("fcvtn")(at.load("a"))) })
}

// defineHalves converts Float16.
func defineHalves() {
	tabled("Float32FromFloat16", 4, []int{4, 2}, func(at step) { at.store("dst", unary("fcvtl 2")(at.loadSized("a", 2))) })
	tabled("Float16FromFloat32", 4, []int{2, 4}, func(at step) { at.storeSized("dst", 2, unary("fcvtn 2")(at.load("a"))) })
}

func (s step) loadBFloat16(name string) value { return shiftLeft(s.widened(name, 2), 16) }
func (s step) storeBFloat16(v value)          { s.storeNarrowed(2, toBFloat16(v)) }

// defineTranspose emits a routine that reads two vectors' worth of rows of src,
// and writes them as columns of dst. Each turn takes one vector of every row.
func defineTranspose() {
	function("transpose"+floatName(), "(dst, src *byte, cols, dstBytes, srcBytes int)", func() {
		dst, src, dstBytes, srcBytes := neon.Int("dst"), neon.Int("src"), neon.Int("dstBytes"), neon.Int("srcBytes")
		neon.Repeat(neon.Int("cols"), lanes(), func() {
			var rows []register
			for row := neon.Clone(src); len(rows) < 2*lanes(); neon.Add(row, srcBytes) {
				rows = append(rows, neon.Load(row, 0, vectorBytes))
			}
			upper, lower := neon.Transpose(rows[:lanes()]), neon.Transpose(rows[lanes():])
			for i := range lanes() {
				neon.Store(upper[i], dst, 0, vectorBytes)
				neon.Store(lower[i], dst, vectorBytes, vectorBytes)
				neon.Add(dst, dstBytes)
			}
			neon.Advance(src, vectorBytes)
		})
	})
}
