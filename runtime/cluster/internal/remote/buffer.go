package remote

import (
	"runtime"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
)

const (
	// minGrowth is how far a session's bytes may grow between collections, unless the worker is nearly full.
	minGrowth = 64 << 20
	// Buffers from largeBytes on are freed by the collection that finds them unreachable, and others soon after.
	largeBytes = 32 << 10
)

// A buffer is the client's handle to memory on the worker, which allocates it when a command first fills it.
type buffer struct {
	allocation
	length  int
	cleanup runtime.Cleanup
}

// An allocation is what is needed to free a buffer.
type allocation struct {
	queue *queue
	id    uint64
	bytes int
}

// A pacer triggers garbage collections by the bytes that a client holds on a worker, which Go's own pacer
// cannot see.
type pacer struct {
	mu       sync.Mutex
	inUse    int
	survived int    // the bytes in use after the last collection
	steps    uint64 // that had ended at the last allocation
	held     int    // the most that a collection within a step has found in use above known
	known    int    // the bytes in use when the present step began
	large    map[allocation]weak.Pointer[buffer]
}

func newBuffer(q *queue, length, bytes int) *buffer {
	b, p := &buffer{allocation: allocation{q, 2 * q.lastID.Add(1), bytes}, length: length}, &q.pacer
	b.cleanup = runtime.AddCleanup(b, allocation.end, b.allocation)
	p.mu.Lock()
	// Half of what is left may go to garbage, but a full worker does not bring a collection for every scalar.
	growth := min(max(minGrowth, p.survived)+3*p.held, max((q.MemoryLimit-p.survived)/2, q.MemoryLimit/64))
	p.followSteps(growth)
	if p.inUse+bytes-p.survived > growth {
		p.mu.Unlock()
		p.collect(bytes)
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	if p.inUse += bytes; bytes >= largeBytes {
		if p.large == nil {
			p.large = map[allocation]weak.Pointer[buffer]{}
		}
		p.large[b.allocation] = weak.Make(b)
	}
	return b
}

// followSteps shows Go's own pacer what a training step has left behind, so that it collects well before this one must.
func (p *pacer) followSteps(growth int) {
	if now := alloc.Steps(); now != p.steps {
		if p.inUse > p.known {
			alloc.AddPressure(p.inUse-p.known, growth/4)
		}
		p.steps, p.known = now, p.inUse
	}
}

func (p *pacer) collect(coming int) {
	runtime.GC()
	var dropped []allocation
	p.mu.Lock()
	for l, b := range p.large {
		if b.Value() == nil {
			dropped = append(dropped, l)
		}
	}
	p.survived = p.inUse + coming
	p.mu.Unlock()
	for _, l := range dropped {
		l.end()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.steps > 0 && p.known > 0 {
		p.held = max(p.held, p.survived-p.known)
	}
}

// end frees the buffer. For a large one it may be called twice.
func (l allocation) end() {
	l.queue.postRelease(wire.Free, l.id) // even the second time, as the first may not have got this far
	p := &l.queue.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.bytes >= largeBytes {
		if _, held := p.large[l]; !held {
			return
		}
		delete(p.large, l)
	}
	p.inUse -= l.bytes
	p.survived = min(p.survived, p.inUse)
}
