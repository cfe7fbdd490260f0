// Package lists has the functions on slices that package slices lacks.
package lists

import (
	"reflect"
	"slices"
	"unsafe"
)

// Map returns what f gives for each element. It keeps a nil list nil.
func Map[A, B any](list []A, f func(A) B) []B {
	if list == nil {
		return nil
	}
	mapped := make([]B, len(list))
	for i, element := range list {
		mapped[i] = f(element)
	}
	return mapped
}

// Span returns the integers that are at least from, and less than to.
func Span(from, to int) []int {
	values := make([]int, max(to-from, 0))
	for i := range values {
		values[i] = from + i
	}
	return values
}

// Bytes returns the memory of a slice of numbers.
func Bytes(slice any) []byte {
	v := reflect.ValueOf(slice)
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
}

// All reports whether f holds for each element.
func All[T any](list []T, f func(T) bool) bool {
	return !slices.ContainsFunc(list, func(v T) bool { return !f(v) })
}

// AllDiffer reports whether no two elements have the same key.
func AllDiffer[T any, K comparable](list []T, key func(T) K) bool {
	seen := map[K]bool{}
	for _, v := range list {
		seen[key(v)] = true
	}
	return len(seen) == len(list)
}
