package loops

import "sort"

// Sort sorts integers by a closure.
func Sort() int { return sorting(50000) }

func sorting(n int) int {
	xs := make([]int, n)
	s := uint32(7)
	for i := range xs {
		s = s*1664525 + 1013904223
		xs[i] = int(s >> 8)
	}
	sort.Slice(xs, func(i, j int) bool { return xs[i] < xs[j] })
	return xs[n/2]
}
