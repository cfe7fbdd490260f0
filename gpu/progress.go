package gpu

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

const (
	// A fence follows each batch of ops, and only a few batches may be queued. The driver would block on a
	// full queue too, but could not be interrupted.
	batchOps      = 64
	batchesQueued = 4
	eventCount    = 32
)

// A fence is a point in the stream, backed by a CUDA event. Fences are numbered from 1, and 0 is always reached.
type fence uint64

// progress tells how far the GPU has come.
type progress struct {
	*queue
	events       [eventCount]cuda.Event
	latest, done fence
	sent         atomic.Uint64        // the latest fence that has left the backlog
	batches      [batchesQueued]fence // the oldest first
}

func (p *progress) open(q *queue) {
	p.queue = q
	for i := range p.events {
		p.events[i] = p.stream.NewEvent()
	}
}

// fence returns a fence at the end of the queue.
func (p *progress) fence() fence {
	if p.latest >= eventCount {
		p.block(p.latest + 1 - eventCount) // whose event is about to be used again
	}
	next := p.latest + 1
	p.send(func() {
		defer p.sent.Store(uint64(next))
		p.stream.Record(p.events[next%eventCount])
	})
	p.latest = next
	return next
}

func (p *progress) reached(m fence) bool {
	if m > p.done && uint64(m) <= p.sent.Load() && p.stream.Reached(p.events[m%eventCount]) {
		p.done = m
	}
	return m <= p.done
}

// block waits for a fence, and cannot be interrupted.
func (p *progress) block(m fence) {
	if m > p.done {
		p.drain()
		p.stream.Await(p.events[m%eventCount])
		p.done = m
	}
}

// await waits for a fence, leaving the device to others meanwhile. It spins at
// first, since a sleep takes longer than most work that is waited for.
func (d *device) await(m fence, cancel backend.Canceller) error {
	const spin, interval = 2 * time.Millisecond, 100 * time.Microsecond
	for start := time.Now(); ; {
		reached := false
		err := d.do(func() {
			d.queue.report()
			reached = d.progress.reached(m)
		})
		if err != nil || reached {
			return err
		}
		switch {
		case cancel.Cancelled():
			return status.Errorf(status.Cancelled, "", "interrupted")
		case time.Since(start) < spin:
			runtime.Gosched()
		default:
			nap(interval)
		}
	}
}

// awaitRoom counts ops, a batch at most, and waits if too many are queued.
func (d *device) awaitRoom(ops int, cancel backend.Canceller) error {
	if n := uint64(min(ops, batchOps)); d.ops.Add(n)%batchOps >= n {
		return nil
	}
	p := &d.progress
	var oldest fence
	err := d.do(func() {
		oldest = p.batches[0]
		copy(p.batches[:], p.batches[1:])
		p.batches[batchesQueued-1] = p.fence()
	})
	if err != nil {
		return err
	}
	return d.await(oldest, cancel)
}

// awaitAll waits for what is queued now.
func (d *device) awaitAll(cancel backend.Canceller) error {
	var end fence
	if err := d.do(func() { end = d.progress.fence() }); err != nil {
		return err
	}
	return d.await(end, cancel)
}
