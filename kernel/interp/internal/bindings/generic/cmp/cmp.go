// Package cmp stands in for the generic functions of the standard package.
package cmp

import "cmp"

// Less orders NaN before every number.
func Less[T cmp.Ordered](x, y T) bool { return x < y || x != x && y == y }

// Compare orders as Less does.
func Compare[T cmp.Ordered](x, y T) int {
	switch {
	case x == y:
		return 0
	case x < y:
		return -1
	case x > y || x == x:
		return +1
	case y == y:
		return -1
	}
	return 0 // both are NaN
}

// Or returns the first value that is not zero.
func Or[T comparable](vals ...T) T {
	var zero T
	for _, v := range vals {
		if v != zero {
			return v
		}
	}
	return zero
}
