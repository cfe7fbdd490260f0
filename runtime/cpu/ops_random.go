package cpu

import (
	"math"
	"math/bits"

	"github.com/gonabla/gonabla/runtime/backend"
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
		draw(j, output[int64](j, 0), func(a, b uint64) (int64, int64) { return below(high, a), below(high, b) })
	})
	register("RandomPerm", func(j *job) {
		out := output[int64](j, 0)
		draw(j, out, func(a, b uint64) (int64, int64) { return int64(a), int64(b) })
		for i, random := range out {
			other := below(uint64(i+1), uint64(random))
			out[i] = out[other]
			out[other] = int64(i)
		}
	})
}

// philox returns the block of Philox-4x32-10 (Salmon and others, 2011) for a key and a counter.
func philox(key, counter uint64) [4]uint32 {
	k0, k1 := uint32(key), uint32(key>>32)
	c0, c1, c2, c3 := uint32(counter), uint32(counter>>32), uint32(0), uint32(0)
	for range 10 {
		hi0, lo0 := bits.Mul32(0xD2511F53, c0)
		hi1, lo1 := bits.Mul32(0xCD9E8D57, c2)
		c0, c1, c2, c3 = hi1^c1^k0, lo1, hi0^c3^k1, lo0
		k0, k1 = k0+0x9E3779B9, k1+0xBB67AE85
	}
	return [4]uint32{c0, c1, c2, c3}
}

// eachBlock advances the job's random state by n blocks, and calls f with each.
func (j *job) eachBlock(n int, f func(i int, block [4]uint32)) {
	state := updated[uint64](j, 0)
	key, counter := state[0], state[1]
	state[1] += uint64(n)
	parallel(j.Cancel, n, 8, func(from, to int) {
		for i := from; i < to; i++ {
			f(i, philox(key, counter+uint64(i)))
		}
	})
}

// draw fills out with two values from each block.
func draw[T number](j *job, out []T, pair func(a, b uint64) (T, T)) {
	j.eachBlock((len(out)+1)/2, func(i int, w [4]uint32) {
		first, second := pair(uint64(w[0])|uint64(w[1])<<32, uint64(w[2])|uint64(w[3])<<32)
		if out[2*i] = first; 2*i+1 < len(out) {
			out[2*i+1] = second
		}
	})
}

func below(high, random uint64) int64 {
	value, _ := bits.Mul64(high, random)
	return int64(value)
}

func unit(random uint64) float64 { return float64(random>>11) * 0x1p-53 }

func randomUniform(j *job) {
	significand := 24
	switch j.Out[0].DType {
	case backend.Float64:
		draw(j, output[float64](j, 0), func(a, b uint64) (float64, float64) { return unit(a), unit(b) })
		return
	case backend.Float16:
		significand = 11
	case backend.BFloat16:
		significand = 8
	}
	out, step := output[float32](j, 0), 1/float32(int(1)<<significand)
	j.eachBlock((len(out)+3)/4, func(i int, block [4]uint32) {
		for k := range min(4, len(out)-4*i) {
			out[4*i+k] = float32(block[k]>>(32-significand)) * step
		}
	})
}

func randomNormal[T float](j *job) {
	draw(j, output[T](j, 0), func(a, b uint64) (T, T) {
		radius := math.Sqrt(-2 * math.Log(1-unit(a)))
		sin, cos := math.Sincos(2 * math.Pi * unit(b))
		return T(radius * cos), T(radius * sin)
	})
}
