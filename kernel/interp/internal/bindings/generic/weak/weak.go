// Package weak stands in for the generic part of the standard package.
package weak

import (
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// A Pointer points to a T without keeping it alive.
type Pointer[T any] struct {
	_    [0]*T // forbids conversion to a Pointer of another type
	weak compiled.Weak
}

// Make returns a weak pointer to *ptr.
func Make[T any](ptr *T) Pointer[T] { return Pointer[T]{weak: compiled.MakeWeak(unsafe.Pointer(ptr))} }

// Value returns the pointer, or nil once its object is collected.
func (p Pointer[T]) Value() *T { return (*T)(p.weak.Value()) }
