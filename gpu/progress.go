package gpu

import (
	"runtime"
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
	stream       *cuda.Stream
	events       [eventCount]cuda.Event
	latest, done fence
	batches      [batchesQueued]fence // the oldest first
}

func newProgress(stream *cuda.Stream) progress {
	p := progress{stream: stream}
	for i := range p.events {
		p.events[i] = stream.NewEvent()
	}
	return p
}

// fence returns a fence at the end of the queue.
func (p *progress) fence() fence {
	if p.latest >= eventCount {
		p.block(p.latest + 1 - eventCount) // whose event is about to be used again
	}
	p.stream.Record(p.events[(p.latest+1)%eventCount])
	p.latest++
	return p.latest
}

func (p *progress) reached(m fence) bool {
	if m > p.done && p.stream.Reached(p.events[m%eventCount]) {
		p.done = m
	}
	return m <= p.done
}

// block waits for a fence, and cannot be interrupted.
func (p *progress) block(m fence) {
	if m > p.done {
		p.stream.Await(p.events[m%eventCount])
		p.done = m
	}
}

// await waits for a fence, leaving the device to others meanwhile. It spins at
// first, since a sleep takes longer than most work that is waited for.
func (d *device) await(m fence, cancel backend.Canceller) error {
	const spin, nap = 2 * time.Millisecond, 100 * time.Microsecond
	for start := time.Now(); ; {
		reached := false
		if err := d.do(func() { reached = d.progress.reached(m) }); err != nil || reached {
			return err
		}
		switch {
		case cancel.Cancelled():
			return status.Errorf(status.Cancelled, "", "interrupted")
		case time.Since(start) < spin:
			runtime.Gosched()
		default:
			time.Sleep(nap)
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
