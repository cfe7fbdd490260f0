// Package compiled does the work of the generic bodies at the speed of compiled
// code. Nothing that it exports is generic, so all of it can be bound: slices,
// maps and functions arrive as any, and single elements by their address, since
// an element may itself be an interface.
package compiled

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
	"unsafe"
)

// orderedSlices is the real package slices, instantiated for one kind of element.
type orderedSlices interface {
	sort(s any)
	isSorted(s any) bool
	min(s, result any)
	max(s, result any)
	search(s, target any) (int, bool)
	compare(a, b any) int
	equal(a, b any) bool
	index(s, target any) int
	compact(s any) int
}

var byKind = [reflect.UnsafePointer + 1]orderedSlices{
	reflect.Int: ordered[int]{}, reflect.Uint: ordered[uint]{},
	reflect.Int8: ordered[int8]{}, reflect.Uint8: ordered[uint8]{},
	reflect.Int16: ordered[int16]{}, reflect.Uint16: ordered[uint16]{},
	reflect.Int32: ordered[int32]{}, reflect.Uint32: ordered[uint32]{},
	reflect.Int64: ordered[int64]{}, reflect.Uint64: ordered[uint64]{},
	reflect.Float32: ordered[float32]{}, reflect.Float64: ordered[float64]{},
	reflect.Uintptr: ordered[uintptr]{}, reflect.String: ordered[string]{},
}

// routinesFor returns nil unless the elements of s are ordered.
func routinesFor(s any) orderedSlices { return byKind[reflect.TypeOf(s).Elem().Kind()] }

type ordered[E cmp.Ordered] struct{}

// view sees a slice of any type whose underlying elements are E as a []E.
func (ordered[E]) view(s any) []E {
	v := reflect.ValueOf(s)
	return unsafe.Slice((*E)(v.UnsafePointer()), v.Len())
}

func (ordered[E]) at(pointer any) *E { return (*E)(reflect.ValueOf(pointer).UnsafePointer()) }

func (o ordered[E]) sort(s any)              { slices.Sort(o.view(s)) }
func (o ordered[E]) isSorted(s any) bool     { return slices.IsSorted(o.view(s)) }
func (o ordered[E]) min(s, result any)       { *o.at(result) = slices.Min(o.view(s)) }
func (o ordered[E]) max(s, result any)       { *o.at(result) = slices.Max(o.view(s)) }
func (o ordered[E]) compare(a, b any) int    { return slices.Compare(o.view(a), o.view(b)) }
func (o ordered[E]) equal(a, b any) bool     { return slices.Equal(o.view(a), o.view(b)) }
func (o ordered[E]) index(s, target any) int { return slices.Index(o.view(s), *o.at(target)) }
func (o ordered[E]) compact(s any) int       { return len(slices.Compact(o.view(s))) }

func (o ordered[E]) search(s, target any) (int, bool) {
	return slices.BinarySearch(o.view(s), *o.at(target))
}

// Sort sorts a slice of ordered elements.
func Sort(s any) { routinesFor(s).sort(s) }

// IsSorted reports whether a slice of ordered elements is sorted.
func IsSorted(s any) bool { return routinesFor(s).isSorted(s) }

// Min stores the least element of s in *result.
func Min(s, result any) { routinesFor(s).min(s, result) }

// Max stores the greatest element of s in *result.
func Max(s, result any) { routinesFor(s).max(s, result) }

// BinarySearch looks for *target in a sorted slice.
func BinarySearch(s, target any) (int, bool) { return routinesFor(s).search(s, target) }

// Compare orders two slices of the same ordered elements.
func Compare(a, b any) int { return routinesFor(a).compare(a, b) }

// same is ==. Unlike Value.Equal, it panics as the language does on values that
// cannot be compared.
func same(a, b reflect.Value) bool { return a.Interface() == b.Interface() }

// Equal reports whether two slices of one type have equal elements.
func Equal(a, b any) bool {
	if routines := routinesFor(a); routines != nil {
		return routines.equal(a, b)
	}
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	equal := x.Len() == y.Len()
	for i := 0; equal && i < x.Len(); i++ {
		equal = same(x.Index(i), y.Index(i))
	}
	return equal
}

// Index returns the first position of *target in s, or -1.
func Index(s, target any) int {
	if routines := routinesFor(s); routines != nil {
		return routines.index(s, target)
	}
	elements, wanted := reflect.ValueOf(s), reflect.ValueOf(target).Elem().Interface()
	for i := range elements.Len() {
		if wanted == elements.Index(i).Interface() {
			return i
		}
	}
	return -1
}

// Compact moves the first of each run of equal elements to the front of s,
// zeroes the rest, and returns how many it kept.
func Compact(s any) int {
	if routines := routinesFor(s); routines != nil {
		return routines.compact(s)
	}
	elements := reflect.ValueOf(s)
	kept := min(1, elements.Len())
	for i := 1; i < elements.Len(); i++ {
		if !same(elements.Index(i), elements.Index(i-1)) {
			elements.Index(kept).Set(elements.Index(i))
			kept++
		}
	}
	elements.Slice(kept, elements.Len()).Clear()
	return kept
}

// Reverse reverses a slice.
func Reverse(s any) {
	swap, n := reflect.Swapper(s), reflect.ValueOf(s).Len()
	for i := range n / 2 {
		swap(i, n-1-i)
	}
}

// SortFunc sorts s by compare, a func(a, b E) int. Package sort runs the same
// algorithm as package slices, so ties end up in the same order.
func SortFunc(s, compare any) { sort.Slice(s, less(s, compare)) }

// SortStableFunc is SortFunc that keeps the order of ties.
func SortStableFunc(s, compare any) { sort.SliceStable(s, less(s, compare)) }

// less calls compare by reflection, which costs less than a second interpreted
// function around it would.
func less(s, compare any) func(i, j int) bool {
	elements, f := reflect.ValueOf(s), reflect.ValueOf(compare)
	return func(i, j int) bool {
		return f.Call([]reflect.Value{elements.Index(i), elements.Index(j)})[0].Int() < 0
	}
}
