package loops

import "iter"

func naturals(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if !yield(i) {
				return
			}
		}
	}
}

func filter[T any](values iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for v := range values {
			if keep(v) && !yield(v) {
				return
			}
		}
	}
}

func transform[T, U any](values iter.Seq[T], f func(T) U) iter.Seq[U] {
	return func(yield func(U) bool) {
		for v := range values {
			if !yield(f(v)) {
				return
			}
		}
	}
}

// Iterators sums a pipeline of generic iterators and closures.
func Iterators() int {
	total := 0
	for square := range transform(filter(naturals(500000), func(n int) bool { return n%3 != 0 }), func(n int) int { return n * n }) {
		total += square % 1000
	}
	return total
}
