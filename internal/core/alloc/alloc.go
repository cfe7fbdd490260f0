// Package alloc is the caching allocator for large buffers, on any device.
//
// A buffer comes back in one of two ways: at once, when its owner frees it, or
// after a garbage collection finds its lease unreachable. The collector cannot
// see these bytes, so the allocator counts them and starts collections itself.
// In a training loop it starts none, but shows Go's own pacer what each step leaves behind.
package alloc

import (
	"fmt"
	"math/bits"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/system/hostmemory"
)

// Poison makes backends fill buffers with garbage as they are allocated and
// freed, so that a test sees a use after free, or an element left unwritten.
var Poison atomic.Bool

// Inline is a CPU buffer of one cache line. It has no header, so it can lie in
// the same Go allocation as its tensor.
type Inline [8]uint64

// A Source is where memory of type M comes from.
type Source[M any] interface {
	Obtain(bytes int) (M, error)
	Return(M)
}

// A Lease is the right to use a block of memory. It ends when it is freed or
// becomes unreachable, so it must be kept alive while its Memory is in use.
type Lease[M any] struct {
	Memory M
	block  *block[M]
}

type block[M any] struct {
	memory M
	bytes  int
	lease  weak.Pointer[Lease[M]]
	kept   *Lease[M] // the lease, while the block is cached
	place  int       // in leased
	idle   int       // how many calls of trim it has stayed unused in the cache
}

// Stats counts an allocator's bytes, and the collections that an allocation had to wait for.
type Stats struct{ InUse, Cached, Peak, Collections int }

// An Allocator hands out blocks from a Source, and keeps returned ones for reuse.
type Allocator[M any] struct {
	// Thrifty trades a little time for a lower peak. It is set before the first use.
	Thrifty bool

	source Source[M]
	limit  int
	onHost bool

	mu     sync.Mutex
	cache  map[int][]*block[M] // by size, the most recently used last
	leased []*block[M]
	stats  Stats
	grown  int // the bytes obtained, or found to be garbage, since the cache was trimmed
	collector
}

// New returns an allocator that holds at most limit bytes.
func New[M any](source Source[M], limit int) *Allocator[M] {
	countCycles()
	return &Allocator[M]{source: source, limit: limit, cache: map[int][]*block[M]{}}
}

// sizeClass rounds a size up, by at most an eighth, so that near sizes share blocks.
func sizeClass(bytes int) int {
	step := 1 << max(bits.Len(uint(bytes))-4, 0)
	return (bytes + step - 1) &^ (step - 1)
}

// Alloc leases a block of at least the given size, with unspecified contents.
func (a *Allocator[M]) Alloc(bytes int) (*Lease[M], error) {
	size := sizeClass(bytes)
	a.mu.Lock()
	defer a.mu.Unlock()
	if size > a.limit {
		return nil, a.exhausted(bytes)
	}
	a.followSteps(size)
	b := a.reuse(size)
	if b == nil && a.cycles != cycles.Load() { // Go has collected by itself
		a.sweepAfterGo(readHeap())
		b = a.reuse(size)
	}
	if b == nil && a.collectionIsDue(size) {
		a.collect(runtime.GC)
		b = a.reuse(size)
	}
	if b == nil {
		b = a.obtain(size, hostmemory.Margin())
	}
	if b == nil {
		a.reclaim()
		if b = a.obtain(size, hostmemory.Margin()/2); b == nil {
			return nil, a.exhausted(bytes)
		}
	}
	lease := b.kept
	if lease == nil {
		lease = &Lease[M]{Memory: b.memory}
		b.lease = weak.Make(lease)
	}
	lease.block, b.kept, b.place = b, nil, len(a.leased)
	a.leased = append(a.leased, b)
	a.stats.InUse += b.bytes
	a.stats.Peak = max(a.stats.Peak, a.stats.InUse+a.stats.Cached)
	return lease, nil
}

func (a *Allocator[M]) exhausted(bytes int) error {
	if a.onHost {
		return hostExhausted(bytes, hostmemory.Measure())
	}
	const mib = 1 << 20
	return fmt.Errorf("out of memory: %d MiB wanted, with %d MiB in use of %d MiB", bytes/mib, a.stats.InUse/mib, a.limit/mib)
}

// Free ends a lease now. The caller must drop it, since it will be given out again, which spares a new weak pointer.
func (a *Allocator[M]) Free(lease *Lease[M]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if lease.block == nil {
		panic("alloc: a buffer is freed twice")
	}
	a.recycle(lease.block)
	lease.block.kept, lease.block = lease, nil
	a.survived = min(a.survived, a.stats.InUse)
}

// Stats returns the present counts.
func (a *Allocator[M]) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stats
}

// reuse takes a block from the cache, or returns nil. To a thrifty allocator, one of
// up to twice the size that lies idle is better than a collection or more memory.
func (a *Allocator[M]) reuse(size int) *block[M] {
	for class := size; ; class = sizeClass(class + 1) {
		if blocks := a.cache[class]; len(blocks) > 0 {
			a.cache[class] = blocks[:len(blocks)-1]
			a.stats.Cached -= class
			return blocks[len(blocks)-1]
		}
		if !a.Thrifty || class >= 2*size {
			return nil
		}
	}
}

// obtain returns a new block, or nil. On the host, spare bytes must stay free.
func (a *Allocator[M]) obtain(size, spare int) *block[M] {
	if a.Thrifty { // where buffers are freed at once and their sizes drift, no collection comes to trim the cache
		a.trimAfter(size)
	}
	if a.stats.InUse+a.stats.Cached+size > a.limit || a.hostIsTight(size, spare) {
		return nil
	}
	memory, err := a.source.Obtain(size)
	if err != nil {
		return nil
	}
	return &block[M]{memory: memory, bytes: size}
}

func (a *Allocator[M]) recycle(b *block[M]) {
	last := len(a.leased) - 1
	a.leased[last].place = b.place
	a.leased[b.place], a.leased[last] = a.leased[last], nil
	a.leased = a.leased[:last]
	b.idle = 0
	a.cache[b.bytes] = append(a.cache[b.bytes], b)
	a.stats.InUse -= b.bytes
	a.stats.Cached += b.bytes
}

// reclaim gives back all that is not in use. On the host that includes the Go
// heap's garbage, which competes for the same memory.
func (a *Allocator[M]) reclaim() {
	if a.onHost {
		a.collect(debug.FreeOSMemory)
	} else {
		a.collect(runtime.GC)
	}
	a.trim(0)
}

// trimAfter trims the cache once the bytes given here add up to half of what the allocator holds.
func (a *Allocator[M]) trimAfter(bytes int) {
	if a.grown += bytes; a.grown >= max(leastGrowth, (a.stats.InUse+a.stats.Cached)/2) {
		a.trim(1)
		a.grown = 0
	}
}

// trim returns to the source the cached blocks that have been idle for so many calls of it.
func (a *Allocator[M]) trim(sweeps int) {
	for size, blocks := range a.cache {
		kept := blocks[:0]
		for _, b := range blocks {
			if b.idle++; b.idle <= sweeps {
				kept = append(kept, b)
				continue
			}
			a.source.Return(b.memory)
			a.stats.Cached -= size
		}
		a.cache[size] = kept
	}
}
