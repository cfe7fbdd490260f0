//go:build go1.27

package maphash

import "hash/maphash"

// A ComparableHasher is the Hasher that agrees with ==.
type ComparableHasher[T comparable] struct {
	_ [0]func(T) // as in the real one, this forbids comparing and converting
}

// Hash adds v to h.
func (ComparableHasher[T]) Hash(h *maphash.Hash, v T) { WriteComparable(h, v) }

// Equal reports whether x == y.
func (ComparableHasher[T]) Equal(x, y T) bool { return x == y }
