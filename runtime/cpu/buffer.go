package cpu

import (
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
	"github.com/gonabla/gonabla/runtime/status"
)

// largeBytes is the size from which buffers come from the caching allocator,
// warm and not zeroed, rather than from the Go heap.
const largeBytes = 32 << 10

// reusedBytes is the size from which a freed buffer of the Go heap is kept for the next op.
const reusedBytes = 256

type buffer struct {
	data  unsafe.Pointer
	bytes int                  // 0 for strings, which must not be poisoned
	lease *alloc.Lease[[]byte] // nil on the Go heap
	// history is set once a leased buffer has served as weights; see prepacked.go.
	history atomic.Pointer[packHistory]
}

var (
	allocator = sync.OnceValue(func() *alloc.Allocator[[]byte] { return alloc.NewHost(new(pages)) })

	sliceTypes = sync.OnceValue(func() (types *[256]reflect.Type) {
		types = new([256]reflect.Type)
		for dtype := backend.Bool; dtype <= backend.String; dtype++ {
			types[dtype] = reflect.TypeOf(dtype.MakeSlice(0))
		}
		return types
	})
)

// MemoryStats returns the counts of the allocator for large buffers.
func (*device) MemoryStats() alloc.Stats { return allocator().Stats() }

// reserveHeap checks that a large allocation on the Go heap fits, since one that does not ends the process.
func reserveHeap(bytes int) error {
	const large = 4 << 20
	if bytes < 0 { // it has overflowed
		bytes = math.MaxInt / 2
	}
	if bytes < large {
		return nil
	}
	return alloc.Reserve(bytes)
}

func newBuffer(dtype backend.DType, n int) (*buffer, error) {
	var b *buffer
	switch bytes := n * dtype.Size(); {
	case dtype == backend.String:
		if err := reserveHeap(bytes); err != nil {
			return nil, exhausted(err)
		}
		return &buffer{data: unsafe.Pointer(unsafe.SliceData(make([]string, n)))}, nil
	case bytes <= 8: // a scalar, in one allocation with its header
		scalar := new(struct {
			buffer
			word uint64
		})
		b = &scalar.buffer
		b.data, b.bytes = unsafe.Pointer(&scalar.word), bytes
	case bytes >= reusedBytes && bytes < largeBytes:
		spares, size := sparesOf(bytes)
		if b, _ = spares.Get().(*buffer); b == nil {
			b = &buffer{data: pointer(make([]uint64, size/8))}
		}
		b.bytes = bytes
	case bytes < largeBytes:
		b = &buffer{data: unsafe.Pointer(unsafe.SliceData(make([]uint64, (bytes+7)/8))), bytes: bytes}
	default:
		lease, err := allocator().Alloc(bytes)
		if err != nil && dropAllPacked() {
			lease, err = allocator().Alloc(bytes)
		}
		if err != nil {
			return nil, exhausted(err)
		}
		b = &buffer{data: pointer(lease.Memory), bytes: bytes, lease: lease}
	}
	b.poison()
	return b, nil
}

func exhausted(err error) error { return status.Errorf(status.ResourceExhausted, "", "%w", err) }

func (b *buffer) free() {
	b.poison()
	if b.lease != nil {
		b.dropPacked()
		allocator().Free(b.lease)
		b.lease, b.bytes = nil, 0 // the lease will be given out again
	} else if b.bytes >= reusedBytes {
		spares, _ := sparesOf(b.bytes)
		b.bytes = 0 // so that a second free could not hand it out twice
		spares.Put(b)
	}
}

// spareBuffers holds freed buffers of the Go heap, by size in steps of reusedBytes.
var spareBuffers [largeBytes/reusedBytes + 1]sync.Pool

func sparesOf(bytes int) (spares *sync.Pool, size int) {
	steps := (bytes + reusedBytes - 1) / reusedBytes
	return &spareBuffers[steps], steps * reusedBytes
}

// poison fills the buffer with what is NaN in every float format.
func (b *buffer) poison() {
	if alloc.Poison.Load() {
		fill(slice[byte](b.data, b.bytes), 0xff)
	}
}

// address returns the place of a view's first element.
func address(v *backend.View) unsafe.Pointer {
	return advance(start(v.Buffer), v.Offset, v.DType)
}

func start(b backend.Buffer) unsafe.Pointer {
	switch b := b.(type) {
	case *buffer:
		return b.data
	case *foreign:
		return b.data
	case *alloc.Inline:
		return unsafe.Pointer(b)
	}
	return unsafe.Pointer(b.(*backend.Literal))
}

func advance(p unsafe.Pointer, elements int, dtype backend.DType) unsafe.Pointer {
	return unsafe.Add(p, elements*dtype.Size())
}

func slice[T any](p unsafe.Pointer, n int) []T {
	if n == 0 { // an empty buffer may be too small for p to point to a T
		return []T{}
	}
	return unsafe.Slice((*T)(p), n)
}

func pointer[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

// fill sets every element, by copies that double in length.
func fill[T any](s []T, value T) {
	if unsafe.Sizeof(value) == 4 { // too small to hold a pointer
		simd.Fill(slice[float32](pointer(s), len(s)), *(*float32)(unsafe.Pointer(&value)))
		return
	}
	done := min(len(s), 16)
	for i := range done {
		s[i] = value
	}
	for done < len(s) {
		done += copy(s[done:], s[:min(done, 2048)])
	}
}
