package gemm

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fenced returns 64 KiB of ones that end where an unreadable page begins.
func fenced[T Float](t *testing.T) []T {
	const size = 64 << 10
	memory, err := unix.Mmap(-1, 0, size+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	data := unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), size/sizeOf[T]())
	for i := range data {
		data[i] = 1
	}
	return data
}

func testEdges[T Float](t *testing.T, multiply product[T]) {
	last := func(data []T, rows, cols int, transposed bool) Matrix[T] {
		if transposed {
			return RowMajor(data[len(data)-rows*cols:], cols, rows).Transposed()
		}
		return RowMajor(data[len(data)-rows*cols:], rows, cols)
	}
	out, in := fenced[T](t), fenced[T](t)
	sizes := []int{1, 3, 7, 16, 25, 78, 89}
	for _, m := range sizes {
		for _, n := range sizes {
			for _, k := range sizes {
				for layout := range 4 {
					c := last(out, m, n, false)
					clear(c.Data)
					multiply(c, last(in, m, k, layout&1 != 0), last(in, k, n, layout&2 != 0), Options{Accumulate: true})
					if got := c.Data[m*n-1]; got != T(k) {
						t.Fatalf("%d×%d×%d in layout %d: the last element is %v", m, n, k, layout, got)
					}
				}
			}
		}
	}
}

func TestEdgesTouchNothingPastTheData(t *testing.T) {
	testEdges(t, Float32)
	testEdges(t, Float64)
}
