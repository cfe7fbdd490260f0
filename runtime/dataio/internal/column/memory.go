package column

import "unsafe"

// Make is make for a slice with an element for each row. As NumPy does, it asks for huge pages
// under a large one, which spare page faults, and TLB misses when rows are taken in another order.
func Make[T any](n int) []T {
	const leastBytes = 2 << 20
	values := make([]T, n)
	if size := n * int(unsafe.Sizeof(*new(T))); size >= leastBytes {
		adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), size))
	}
	return values
}
