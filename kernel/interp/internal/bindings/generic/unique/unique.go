// Package unique stands in for the generic part of the standard package.
package unique

import "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"

// A Handle is equal to another exactly if their values are.
type Handle[T comparable] struct{ interned compiled.Interned }

// Make returns the handle of a value.
func Make[T comparable](value T) Handle[T] { return Handle[T]{compiled.Intern(value)} }

// Value returns the value that made the handle.
func (h Handle[T]) Value() T {
	value, _ := h.interned.Value().(T) // which fails only for a nil interface
	return value
}
