// Package iter stands in for the functions of the standard package. Seq and Seq2
// stay the originals, which compiled code mentions.
package iter

import (
	"iter"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// Pull turns seq into a function that returns its next value.
func Pull[V any](seq iter.Seq[V]) (next func() (V, bool), stop func()) {
	var value, zero V
	coroutine := compiled.NewCoroutine(func(yield func() bool) (panicked any) {
		defer func() { panicked = recover() }()
		seq(func(v V) bool {
			value = v
			return yield()
		})
		return nil
	})
	return func() (V, bool) {
		if coroutine.Next() {
			return value, true
		}
		return zero, false
	}, coroutine.Stop
}

// Pull2 is Pull for pairs.
func Pull2[K, V any](seq iter.Seq2[K, V]) (next func() (K, V, bool), stop func()) {
	var key, zeroKey K
	var value, zeroValue V
	coroutine := compiled.NewCoroutine(func(yield func() bool) (panicked any) {
		defer func() { panicked = recover() }()
		seq(func(k K, v V) bool {
			key, value = k, v
			return yield()
		})
		return nil
	})
	return func() (K, V, bool) {
		if coroutine.Next() {
			return key, value, true
		}
		return zeroKey, zeroValue, false
	}, coroutine.Stop
}
