// Package alloc is the caching allocator for large buffers, on any device.
//
// A buffer comes back in one of two ways: at once, when its owner frees it, or
// after a garbage collection finds its lease unreachable. The collector cannot
// see these bytes, so the allocator counts them and starts collections itself.
package alloc

import (
	"fmt"
	"math/bits"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/gonabla/gonabla/internal/system/hostmemory"
)

// Poison makes backends fill buffers with garbage as they are allocated and
// freed, so that a test sees a use after free, or an element left unwritten.
var Poison atomic.Bool

// Inline is a CPU buffer of one cache line. It has no header, so it can lie in
// the same Go allocation as its tensor.
type Inline [8]uint64

// leastGrowth is how far the bytes in use may always grow between collections.
const leastGrowth = 64 << 20

// A thrifty allocator collects after as little as thriftyGrowth, as long as that
// takes no more than one part in collectionShare of the time.
const thriftyGrowth, collectionShare = 2 << 20, 16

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
	idle   int // how many calls of trim it has stayed unused in the cache
}

// Stats counts an allocator's bytes, and the collections that it started.
type Stats struct{ InUse, Cached, Peak, Collections int }

// An Allocator hands out blocks from a Source, and keeps returned ones for reuse.
type Allocator[M any] struct {
	// Thrifty trades a little time for a lower peak. It is set before the first use.
	Thrifty bool

	source Source[M]
	limit  int
	onHost bool

	mu        sync.Mutex
	cache     map[int][]*block[M] // by size, the most recently used last
	leased    map[*block[M]]struct{}
	stats     Stats
	survived  int    // the bytes in use after the last collection
	grown     int    // what they have grown by, over all collections since the cache was trimmed
	hints     uint64 // as they stood at the last collection
	collected time.Time
	pause     time.Duration // about what a collection takes
}

// New returns an allocator that holds at most limit bytes.
func New[M any](source Source[M], limit int) *Allocator[M] {
	return &Allocator[M]{source: source, limit: limit, cache: map[int][]*block[M]{}, leased: map[*block[M]]struct{}{}}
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
	b := a.reuse(size)
	if b == nil && a.collectionIsDue(size) {
		a.collect(runtime.GC)
		b = a.reuse(size)
	}
	// A somewhat larger block that lies idle is better than more memory.
	for larger := size; a.Thrifty && b == nil && larger < 2*size; b = a.reuse(larger) {
		larger = sizeClass(larger + 1)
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
	lease := &Lease[M]{b.memory, b}
	b.lease = weak.Make(lease)
	a.leased[b] = struct{}{}
	a.stats.InUse += b.bytes
	a.stats.Peak = max(a.stats.Peak, a.stats.InUse+a.stats.Cached)
	return lease, nil
}

func (a *Allocator[M]) collectionIsDue(size int) bool {
	growth := a.stats.InUse - a.survived
	share := time.Duration(collectionShare)
	if a.hints != hints.Load() && growth >= 8*thriftyGrowth {
		share = 2
	}
	return growth >= max(leastGrowth, a.survived) ||
		a.Thrifty && growth >= max(thriftyGrowth, a.survived/8) && time.Since(a.collected) >= share*a.pause ||
		growth >= hostmemory.Margin()/2 && a.hostIsTight(size, 2*hostmemory.Margin())
}

var hints atomic.Uint64

// ExpectGarbage says that many buffers have probably just become unreachable, as
// a forward pass's do after the backward one. Thrifty allocators then collect before they grow.
func ExpectGarbage() { hints.Add(1) }

func (a *Allocator[M]) exhausted(bytes int) error {
	if a.onHost {
		return hostExhausted(bytes, hostmemory.Measure())
	}
	const mib = 1 << 20
	return fmt.Errorf("out of memory: %d MiB wanted, with %d MiB in use of %d MiB", bytes/mib, a.stats.InUse/mib, a.limit/mib)
}

// Free ends a lease now.
func (a *Allocator[M]) Free(lease *Lease[M]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if lease.block == nil {
		panic("alloc: a buffer is freed twice")
	}
	a.recycle(lease.block)
	lease.block = nil
	a.survived = min(a.survived, a.stats.InUse)
}

// Stats returns the present counts.
func (a *Allocator[M]) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stats
}

func (a *Allocator[M]) reuse(size int) *block[M] {
	blocks := a.cache[size]
	if len(blocks) == 0 {
		return nil
	}
	a.cache[size] = blocks[:len(blocks)-1]
	a.stats.Cached -= size
	return blocks[len(blocks)-1]
}

// obtain returns a new block, or nil. On the host, spare bytes must stay free.
func (a *Allocator[M]) obtain(size, spare int) *block[M] {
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
	delete(a.leased, b)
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

// collect takes back the blocks whose leases are unreachable. Weak pointers,
// unlike cleanups, give the answer as soon as the collection ends.
func (a *Allocator[M]) collect(runCollector func()) {
	if a.grown += a.stats.InUse - a.survived; !a.Thrifty || a.grown >= max(leastGrowth, a.stats.InUse+a.stats.Cached) {
		a.trim(1)
		a.grown = 0
	}
	start := time.Now()
	runCollector()
	a.collected, a.hints = time.Now(), hints.Load()
	a.pause = min(a.collected.Sub(start), a.pause+max(a.pause/4, time.Millisecond)) // one slow collection says little
	for b := range a.leased {
		if b.lease.Value() == nil {
			a.recycle(b)
		}
	}
	a.survived = a.stats.InUse
	a.stats.Collections++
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
