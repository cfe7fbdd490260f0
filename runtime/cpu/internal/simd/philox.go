package simd

import "math/bits"

// Philox sets dst to the blocks of Philox-4x32-10 (Salmon and others, 2011) for
// a key, and the counters from the given one on.
func Philox(dst [][4]uint32, key, counter uint64) {
	var keys [20]uint32 // two for each round
	for round := range uint32(10) {
		keys[2*round], keys[2*round+1] = uint32(key)+round*0x9E3779B9, uint32(key>>32)+round*0xBB67AE85
	}
	active.Load().philox(dst, keys, counter)
}

func philoxPortable(dst [][4]uint32, keys [20]uint32, counter uint64) {
	for i := range dst {
		c0, c1, c2, c3 := uint32(counter), uint32(counter>>32), uint32(0), uint32(0)
		for round := range 10 {
			hi0, lo0 := bits.Mul32(0xD2511F53, c0)
			hi1, lo1 := bits.Mul32(0xCD9E8D57, c2)
			c0, c1, c2, c3 = hi1^c1^keys[2*round], lo1, hi0^c3^keys[2*round+1], lo0
		}
		dst[i] = [4]uint32{c0, c1, c2, c3}
		counter++
	}
}

// FromHighBits sets dst to fractions, from 0 up to 1, made of so many high bits of x: at most 24.
func FromHighBits(dst []float32, x []uint32, count int) {
	active.Load().fromHighBits(dst, fit(x, dst), ^uint32(0)<<(32-count))
}
