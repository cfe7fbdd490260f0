package gpu

import (
	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// leastBlock is the size that small buffers are rounded up to, as the driver would.
const leastBlock = 512

type buffer struct {
	lease   *alloc.Lease[cuda.Address] // nil if the buffer is empty or holds strings
	strings []string                   // these stay on the host
	taint   taint                      // guarded by the device's lock
}

// annotate, which only tests set, is told how much of a block may be touched from now on.
var annotate func(address cuda.Address, bytes int)

func (d *device) annotate(address cuda.Address, bytes int) {
	if annotate != nil {
		d.queue.send(func() { annotate(address, bytes) })
	}
}

// MemoryStats returns the counts of the allocator.
func (d *device) MemoryStats() alloc.Stats { return d.allocator.Stats() }

func (d *device) Alloc(dtype backend.DType, n int) (b backend.Buffer, err error) {
	defer status.Catch(&err)
	return d.newBuffer(dtype, n), nil
}

func (d *device) newBuffer(dtype backend.DType, n int) *buffer {
	bytes := n * dtype.Size()
	switch {
	case bytes == 0:
		return &buffer{}
	case dtype == backend.String && bytes > hostmemory.Total():
		fail(status.ResourceExhausted, "out of memory: %d strings wanted", n)
	case dtype == backend.String:
		return &buffer{strings: make([]string, n)}
	}
	lease, err := d.allocator.Alloc(max(bytes, leastBlock))
	if err != nil {
		d.stream.Enter()
		defer d.stream.Leave()
		d.queue.synchronize() // if the context is ruined, that is the error to give
		fail(status.ResourceExhausted, "%w", err)
	}
	d.annotate(lease.Memory, bytes)
	if alloc.Poison.Load() {
		d.stream.Enter()
		defer d.stream.Leave()
		d.queue.fill(lease.Memory, 0xff, bytes)
	}
	return &buffer{lease: lease}
}

func (d *device) Free(b backend.Buffer) {
	if lease := b.(*buffer).lease; lease != nil {
		b.(*buffer).lease = nil // the allocator gives it out again, and a stale reference would keep that buffer from the collector
		d.annotate(lease.Memory, 0)
		d.allocator.Free(lease)
	}
}

// addressOf returns the place of a view's first element, or 0 if it has no memory.
func addressOf(v backend.View) cuda.Address {
	b, _ := v.Buffer.(*buffer)
	if b == nil || b.lease == nil {
		return 0
	}
	return b.lease.Memory + cuda.Address(v.Offset*v.DType.Size())
}

func stringsOf(dense backend.View) []string {
	return dense.Buffer.(*buffer).strings[dense.Offset:][:dense.Shape.Size()]
}

// gatherStrings copies a view with any strides, row-major.
func gatherStrings(dst []string, src backend.View) {
	all, strides := src.Buffer.(*buffer).strings, src.Steps()
	for i := range dst {
		at, rest := src.Offset, i
		for axis := len(strides) - 1; axis >= 0; axis-- {
			at += rest % src.Shape[axis] * strides[axis]
			rest /= src.Shape[axis]
		}
		dst[i] = all[at]
	}
}
