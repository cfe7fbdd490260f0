// Package reflect stands in for the generic part of the standard package.
package reflect

import "reflect"

// TypeFor returns the type T, which may be an interface.
func TypeFor[T any]() reflect.Type { return reflect.TypeOf((*T)(nil)).Elem() }

// TypeAssert asserts that v holds a T.
func TypeAssert[T any](v reflect.Value) (T, bool) {
	switch {
	case !v.IsValid():
		panic(&reflect.ValueError{Method: "reflect.TypeAssert"})
	case !v.CanInterface():
		panic("reflect.TypeAssert: cannot return value obtained from unexported field or method")
	}
	value, ok := v.Interface().(T)
	return value, ok
}
