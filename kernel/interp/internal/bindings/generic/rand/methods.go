//go:build go1.27

package rand

import "math/rand/v2"

// Rand stands in for the real type.
type Rand struct{ rand.Rand }

// N returns a random integer from 0 up to, but not including, n.
func (r *Rand) N[Int intType](n Int) Int {
	if n > 0 {
		return Int(r.Uint64N(uint64(n)))
	}
	panic("invalid argument to N")
}
