package cpu

import (
	"math"
	"math/bits"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("RandomUniform", randomUniform)
	register("RandomNormal", func(j *job) {
		if j.Out[0].DType == backend.Float64 {
			randomNormal[float64](j)
		} else {
			randomNormal[float32](j)
		}
	})
	register("RandomInt", func(j *job) {
		high := uint64(j.Op.Int("high"))
		draw(j, output[int64](j, 0), func(random uint64) int64 { return below(high, random) })
	})
	register("RandomPerm", func(j *job) {
		out := output[int64](j, 0)
		draw(j, out, func(random uint64) int64 { return int64(random) })
		for i, random := range out {
			other := below(uint64(i+1), uint64(random))
			out[i] = out[other]
			out[other] = int64(i)
		}
	})
}

// eachBlock advances the job's random state by n blocks, and calls f with a few
// at a time, and the number of the first.
func (j *job) eachBlock(n int, f func(w *workspace, first int, blocks [][4]uint32)) {
	const group = tile / 4
	state := updated[uint64](j, 0)
	key, counter := state[0], state[1]
	state[1] += uint64(n)
	parallel(j.Cancel, n, 8, func(from, to int) {
		for ; from < to; from += group {
			w, count := newWorkspace(), min(group, to-from)
			blocks := slice[[4]uint32](w.take(backend.Uint32, 4*count), count)
			simd.Philox(blocks, key, counter+uint64(from))
			f(w, from, blocks)
			w.release()
		}
	})
}

func halvesOf(block *[4]uint32) (a, b uint64) {
	return uint64(block[0]) | uint64(block[1])<<32, uint64(block[2]) | uint64(block[3])<<32
}

// draw fills out with two values from each block.
func draw[T number](j *job, out []T, value func(random uint64) T) {
	j.eachBlock((len(out)+1)/2, func(_ *workspace, first int, blocks [][4]uint32) {
		for i := range blocks {
			a, b := halvesOf(&blocks[i])
			place := 2 * (first + i)
			if out[place] = value(a); place+1 < len(out) {
				out[place+1] = value(b)
			}
		}
	})
}

func below(high, random uint64) int64 {
	value, _ := bits.Mul64(high, random)
	return int64(value)
}

func unit(random uint64) float64 { return float64(int64(random>>11)) * 0x1p-53 }

func randomUniform(j *job) {
	significand := 24
	switch j.Out[0].DType {
	case backend.Float64:
		draw(j, output[float64](j, 0), unit)
		return
	case backend.Float16:
		significand = 11
	case backend.BFloat16:
		significand = 8
	}
	out := output[float32](j, 0)
	j.eachBlock((len(out)+3)/4, func(_ *workspace, first int, blocks [][4]uint32) {
		dst := out[4*first : min(len(out), 4*(first+len(blocks)))]
		simd.FromHighBits(dst, slice[uint32](pointer(blocks), len(dst)), significand)
	})
}

// randomNormal is the method of Box and Muller, in double precision.
func randomNormal[T float](j *job) {
	out := output[T](j, 0)
	sin, cos, sqrt := loopOf("Sin", backend.Float64), loopOf("Cos", backend.Float64), loopOf("Sqrt", backend.Float64)
	j.eachBlock((len(out)+1)/2, func(w *workspace, first int, blocks [][4]uint32) {
		n := len(blocks)
		radii, sines, cosines := room[float64](w, n), room[float64](w, n), room[float64](w, n)
		for i := range blocks {
			a, b := halvesOf(&blocks[i])
			radii[i], sines[i] = 1-unit(a), 2*math.Pi*unit(b)
		}
		doubles().log(pointer(radii), pointer(radii), nil, nil, n)
		scale(radii, -2)
		sqrt(pointer(radii), pointer(radii), nil, nil, n)
		cos(pointer(cosines), pointer(sines), nil, nil, n)
		sin(pointer(sines), pointer(sines), nil, nil, n)
		pairs := room[float64](w, 2*n)
		for i, radius := range radii {
			pairs[2*i], pairs[2*i+1] = radius*cosines[i], radius*sines[i]
		}
		convert(pointer(out[2*first:]), dtypeOf[T](), pointer(pairs), backend.Float64, min(2*n, len(out)-2*first))
	})
}
