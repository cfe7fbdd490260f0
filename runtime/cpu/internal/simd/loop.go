package simd

import (
	"slices"
	"unsafe"
)

// A Loop applies an op to n adjacent elements of each operand that it has.
type Loop = func(dst, a, b, c unsafe.Pointer, n int)

// TrigLimit is the greatest magnitude that the loops for Sin and Cos may be given.
const TrigLimit = 1 << 16

// A tabled routine is a Loop in assembly.
type tabled struct {
	run   func(dst, a, b, c *byte, n int)
	whole int    // a power of two, of which n must be a multiple
	sizes [4]int // of the elements of dst, a, b and c
}

// Faster returns a loop that does what fallback does, in assembly if this processor's
// table has the name. An op's loop is named as in "AddFloat64", and a conversion's
// as in "Float32FromBool". A level may leave out any of them.
//
// Functions of float64 and those of float32 that have no routine of their own
// are within 3 ulp. All else is exact, except that MulAdd may round only once.
func Faster(name string, fallback Loop) Loop {
	levels := native()
	for i, level := range slices.Backward(levels) { // what a level lacks or leaves over goes to the next best
		if r, ok := level.loops()[name]; ok {
			fallback = r.before(fallback, levels[:i+1])
		}
	}
	return fallback
}

// before returns a loop that gives the routine all it can take, while one of some levels is in use.
func (r tabled) before(fallback Loop, levels []*kernels) Loop {
	return func(dst, a, b, c unsafe.Pointer, n int) {
		done := 0
		if slices.Contains(levels, active.Load()) {
			done = n &^ (r.whole - 1)
			r.run((*byte)(dst), (*byte)(a), (*byte)(b), (*byte)(c), done)
		}
		if done < n {
			fallback(unsafe.Add(dst, done*r.sizes[0]), unsafe.Add(a, done*r.sizes[1]), unsafe.Add(b, done*r.sizes[2]), unsafe.Add(c, done*r.sizes[3]), n-done)
		}
	}
}
