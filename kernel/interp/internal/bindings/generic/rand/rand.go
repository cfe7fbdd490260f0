// Package rand stands in for the generic part of the standard package.
package rand

import "math/rand/v2"

type intType interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// N returns a random integer from 0 up to, but not including, n.
func N[Int intType](n Int) Int {
	if n > 0 {
		return Int(rand.Uint64N(uint64(n)))
	}
	panic("invalid argument to N")
}
