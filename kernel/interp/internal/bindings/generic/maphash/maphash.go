// Package maphash stands in for the generic part of the standard package.
package maphash

import (
	"hash/maphash"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// Comparable returns equal hashes for equal values.
func Comparable[T comparable](seed maphash.Seed, v T) uint64 { return compiled.Hash(seed, v) }

// WriteComparable adds x to h.
func WriteComparable[T comparable](h *maphash.Hash, x T) { compiled.WriteHash(h, x) }
