// Package slices stands in for the standard package.
package slices

import (
	"cmp"
	"iter"
	"math"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// Equal reports whether the slices have the same elements.
func Equal[S ~[]E, E comparable](s1, s2 S) bool { return compiled.Equal(s1, s2) }

// EqualFunc is Equal by eq.
func EqualFunc[S1 ~[]E1, S2 ~[]E2, E1, E2 any](s1 S1, s2 S2, eq func(E1, E2) bool) bool {
	equal := len(s1) == len(s2)
	for i := 0; equal && i < len(s1); i++ {
		equal = eq(s1[i], s2[i])
	}
	return equal
}

// Compare orders slices as a dictionary orders words.
func Compare[S ~[]E, E cmp.Ordered](s1, s2 S) int { return compiled.Compare(s1, s2) }

// CompareFunc is Compare by cmp.
func CompareFunc[S1 ~[]E1, S2 ~[]E2, E1, E2 any](s1 S1, s2 S2, cmp func(E1, E2) int) int {
	for i := range min(len(s1), len(s2)) {
		if order := cmp(s1[i], s2[i]); order != 0 {
			return order
		}
	}
	return max(-1, min(len(s1)-len(s2), 1))
}

// Index returns the first position of v, or -1.
func Index[S ~[]E, E comparable](s S, v E) int { return compiled.Index(s, &v) }

// IndexFunc returns the first position that satisfies f, or -1.
func IndexFunc[S ~[]E, E any](s S, f func(E) bool) int {
	for i, element := range s {
		if f(element) {
			return i
		}
	}
	return -1
}

// Contains reports whether s holds v.
func Contains[S ~[]E, E comparable](s S, v E) bool { return compiled.Index(s, &v) != -1 }

// ContainsFunc reports whether an element satisfies f.
func ContainsFunc[S ~[]E, E any](s S, f func(E) bool) bool { return IndexFunc(s, f) != -1 }

// Insert puts v before s[i].
func Insert[S ~[]E, E any](s S, i int, v ...E) S {
	_ = s[i:] // panics with the bounds that the real one names
	return Replace(s, i, i, v...)
}

// Delete removes s[i:j].
func Delete[S ~[]E, E any](s S, i, j int) S {
	_ = s[i:j:len(s)] // panics with the bounds that the real one names
	return Replace(s, i, j)
}

// Replace puts v in place of s[i:j], and zeroes the elements that fall out of use.
func Replace[S ~[]E, E any](s S, i, j int, v ...E) S {
	removed, tail := len(s[i:j]), s[j:]
	size := len(s) - removed + len(v)
	var result S
	if size > cap(s) {
		result = append(s[:i], make(S, size-i)...)
	} else {
		result, v = s[:size], Clone(v) // v may lie within s
	}
	copy(result[i+len(v):], tail)
	copy(result[i:], v)
	if size < len(s) {
		clear(s[size:])
	}
	return result
}

// DeleteFunc removes the elements that satisfy del, and zeroes the tail.
func DeleteFunc[S ~[]E, E any](s S, del func(E) bool) S {
	kept := 0
	for i, element := range s {
		if !del(element) {
			if kept != i {
				s[kept] = element
			}
			kept++
		}
	}
	clear(s[kept:])
	return s[:kept]
}

// Clone returns a shallow copy, which is nil if s is.
func Clone[S ~[]E, E any](s S) S {
	if s != nil {
		s = append(make(S, 0), s...)
	}
	return s
}

// Compact keeps the first of each run of equal elements, and zeroes the tail.
func Compact[S ~[]E, E comparable](s S) S { return s[:compiled.Compact(s)] }

// CompactFunc is Compact by eq.
func CompactFunc[S ~[]E, E any](s S, eq func(E, E) bool) S {
	kept := min(1, len(s))
	for i := 1; i < len(s); i++ {
		if !eq(s[i], s[i-1]) {
			s[kept] = s[i]
			kept++
		}
	}
	clear(s[kept:])
	return s[:kept]
}

// Grow makes room for n more elements.
func Grow[S ~[]E, E any](s S, n int) S {
	if n < 0 {
		panic("cannot be negative")
	}
	spare := cap(s) - len(s)
	if n <= spare {
		return s
	}
	grown := append(s[:cap(s)], make(S, n-spare)...)
	return grown[:len(s)]
}

// Clip drops the spare capacity.
func Clip[S ~[]E, E any](s S) S { return s[0:len(s):len(s)] }

// Reverse reverses s in place.
func Reverse[S ~[]E, E any](s S) { compiled.Reverse(s) }

// Concat joins slices into a new one, which is nil if they are all empty.
func Concat[S ~[]E, E any](slices ...S) S {
	total := 0
	for _, part := range slices {
		if len(part) > math.MaxInt-total {
			panic("len out of range")
		}
		total += len(part)
	}
	joined := Grow(S(nil), total)
	for _, part := range slices {
		joined = append(joined, part...)
	}
	return joined
}

// Repeat returns count copies of x in a new slice.
func Repeat[S ~[]E, E any](x S, count int) S {
	switch {
	case count < 0:
		panic("cannot be negative")
	case count > 0 && len(x) > math.MaxInt/count:
		panic("the result of (len(x) * count) overflows")
	}
	repeated := make(S, len(x)*count)
	for filled := copy(repeated, x); filled < len(repeated); {
		filled += copy(repeated[filled:], repeated[:filled])
	}
	return repeated
}

// Sort sorts in ascending order, NaNs first.
func Sort[S ~[]E, E cmp.Ordered](x S) { compiled.Sort(x) }

// SortFunc sorts by cmp.
func SortFunc[S ~[]E, E any](x S, cmp func(a, b E) int) { compiled.SortFunc(x, cmp) }

// SortStableFunc sorts by cmp, and keeps the order of ties.
func SortStableFunc[S ~[]E, E any](x S, cmp func(a, b E) int) { compiled.SortStableFunc(x, cmp) }

// IsSorted reports whether x ascends.
func IsSorted[S ~[]E, E cmp.Ordered](x S) bool { return compiled.IsSorted(x) }

// IsSortedFunc is IsSorted by cmp.
func IsSortedFunc[S ~[]E, E any](x S, cmp func(a, b E) int) bool {
	sorted := true
	for i := len(x) - 1; sorted && i >= 1; i-- {
		sorted = cmp(x[i], x[i-1]) >= 0
	}
	return sorted
}

// Min returns the least element, or NaN if there is one.
func Min[S ~[]E, E cmp.Ordered](x S) E {
	var least E
	compiled.Min(x, &least)
	return least
}

// Max returns the greatest element, or NaN if there is one.
func Max[S ~[]E, E cmp.Ordered](x S) E {
	var greatest E
	compiled.Max(x, &greatest)
	return greatest
}

// MinFunc returns the first of the least elements by cmp.
func MinFunc[S ~[]E, E any](x S, cmp func(a, b E) int) E {
	if len(x) == 0 {
		panic("slices.MinFunc: empty list")
	}
	least := x[0]
	for _, element := range x[1:] {
		if cmp(element, least) < 0 {
			least = element
		}
	}
	return least
}

// MaxFunc returns the first of the greatest elements by cmp.
func MaxFunc[S ~[]E, E any](x S, cmp func(a, b E) int) E {
	if len(x) == 0 {
		panic("slices.MaxFunc: empty list")
	}
	greatest := x[0]
	for _, element := range x[1:] {
		if cmp(element, greatest) > 0 {
			greatest = element
		}
	}
	return greatest
}

// BinarySearch returns where target is, or belongs, in a sorted slice.
func BinarySearch[S ~[]E, E cmp.Ordered](x S, target E) (int, bool) {
	return compiled.BinarySearch(x, &target)
}

// BinarySearchFunc is BinarySearch by cmp.
func BinarySearchFunc[S ~[]E, E, T any](x S, target T, cmp func(E, T) int) (int, bool) {
	low := 0
	for high := len(x); low < high; {
		if middle := low + (high-low)/2; cmp(x[middle], target) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(x) && cmp(x[low], target) == 0
}

// All yields positions and elements.
func All[Slice ~[]E, E any](s Slice) iter.Seq2[int, E] {
	return func(yield func(int, E) bool) {
		for i := 0; i < len(s) && yield(i, s[i]); i++ {
		}
	}
}

// Backward is All from the end.
func Backward[Slice ~[]E, E any](s Slice) iter.Seq2[int, E] {
	return func(yield func(int, E) bool) {
		for i := len(s) - 1; i >= 0 && yield(i, s[i]); i-- {
		}
	}
}

// Values yields the elements.
func Values[Slice ~[]E, E any](s Slice) iter.Seq[E] {
	return func(yield func(E) bool) {
		for i := 0; i < len(s) && yield(s[i]); i++ {
		}
	}
}

// Chunk yields clipped pieces of n elements; the last may be shorter.
func Chunk[Slice ~[]E, E any](s Slice, n int) iter.Seq[Slice] {
	if n <= 0 {
		panic("cannot be less than 1")
	}
	return func(yield func(Slice) bool) {
		for rest := s; len(rest) > 0; {
			size := min(n, len(rest))
			if !yield(rest[:size:size]) {
				break
			}
			rest = rest[size:]
		}
	}
}

// AppendSeq appends what seq yields.
func AppendSeq[Slice ~[]E, E any](s Slice, seq iter.Seq[E]) Slice {
	seq(func(element E) bool {
		s = append(s, element)
		return true
	})
	return s
}

// Collect returns what seq yields, or nil if that is nothing.
func Collect[E any](seq iter.Seq[E]) []E { return AppendSeq[[]E](nil, seq) }

// Sorted is Collect and then Sort.
func Sorted[E cmp.Ordered](seq iter.Seq[E]) []E {
	collected := Collect(seq)
	compiled.Sort(collected)
	return collected
}

// SortedFunc is Collect and then SortFunc.
func SortedFunc[E any](seq iter.Seq[E], cmp func(E, E) int) []E {
	collected := Collect(seq)
	compiled.SortFunc(collected, cmp)
	return collected
}

// SortedStableFunc is Collect and then SortStableFunc.
func SortedStableFunc[E any](seq iter.Seq[E], cmp func(E, E) int) []E {
	collected := Collect(seq)
	compiled.SortStableFunc(collected, cmp)
	return collected
}
