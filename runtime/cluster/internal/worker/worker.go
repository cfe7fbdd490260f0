// Package worker is the server behind "gonabla worker". It runs the built-in ops that clients queue on its
// devices, and never a client's code.
//
// Each client has its own queue for each device that it uses. A queue owns the buffers that were made
// through it, and frees them when its stream ends.
package worker

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// maxQueues bounds the memory that streams hold outside the limit.
const maxQueues = 256

// A Worker serves the devices of this process.
type Worker struct {
	*link.Server
	security link.Security
	// incarnation tells this worker from any other that had, or will have, its address.
	incarnation uint64
	memory      budget

	mu     sync.Mutex
	queues map[uint64]*queue
}

// Listen returns a worker whose clients may hold so many bytes in all.
func Listen(address string, security link.Security, limit int) (*Worker, error) {
	w := &Worker{security: security, incarnation: rand.Uint64() | 1, queues: map[uint64]*queue{}}
	w.memory.limit = limit
	var err error
	w.Server, err = security.Listen(address, map[string]link.Handler{
		link.Watch: w.watch, link.Queue: w.serveQueue, link.Cancel: w.cancel, link.Reach: w.reach, link.Fetch: w.fetch,
	})
	return w, err
}

// duration takes a period or a timeout, within reason.
func duration(r *wire.Reader) time.Duration {
	return min(max(time.Duration(r.Int()), 10*time.Millisecond), time.Hour)
}

// watch sends heartbeats. It waits for no queue, so a busy worker is not taken for a dead one.
func (w *Worker) watch(s *link.Stream, request wire.Reader) error {
	ticker := time.NewTicker(duration(&request))
	defer ticker.Stop()
	var frame wire.Writer
	devices := slices.DeleteFunc(devices.Names(), func(name string) bool { return !devices.IsLocalName(name) })
	frame.Uint(w.incarnation, uint64(w.memory.limit), uint64(len(devices)))
	for _, name := range devices {
		frame.Text(name)
	}
	for {
		frame.Uint(uint64(w.memory.used.Load()))
		if err := s.Send(frame); err != nil {
			return err
		}
		select {
		case <-ticker.C:
			frame = frame[:0]
		case <-s.Context().Done():
			return nil
		}
	}
}

func (w *Worker) needIncarnation(incarnation uint64) {
	if incarnation != w.incarnation {
		fail(status.Aborted, "the worker has restarted: its incarnation is %016x, not %016x", w.incarnation, incarnation)
	}
}

func (w *Worker) serveQueue(s *link.Stream, request wire.Reader) error {
	w.needIncarnation(request.Uint())
	id, name, local := request.Uint(), request.Text(), request.Text()
	wire.Require(len(name) <= longestName && len(local) <= longestName, "a device's name is too long")
	if !devices.IsLocalName(local) {
		fail(status.NotFound, "there is no device %q", local)
	}
	q := newQueue(w, s, name, devices.Open("", local))
	w.mu.Lock()
	refused := len(w.queues) >= maxQueues || w.queues[id] != nil
	if !refused {
		w.queues[id] = q
	}
	w.mu.Unlock()
	if refused {
		fail(status.ResourceExhausted, "the worker has no room for another queue; it serves %d at most", maxQueues)
	}
	defer func() {
		w.mu.Lock()
		delete(w.queues, id)
		w.mu.Unlock()
		q.close()
	}()
	return q.serve()
}

const longestName = 512

func (w *Worker) queue(id uint64) *queue {
	w.mu.Lock()
	defer w.mu.Unlock()
	q := w.queues[id]
	if q == nil {
		fail(status.Aborted, "the client has left the device, and its tensors are freed")
	}
	return q
}

func (w *Worker) cancel(_ *link.Stream, request wire.Reader) error {
	w.queue(request.Uint()).cancelled.Store(&[2]uint64{request.Uint(), request.Uint()})
	return nil
}

func fail(code status.Code, format string, args ...any) {
	panic(status.Errorf(code, "", format, args...))
}

func must(err error) {
	if failure, ok := err.(*status.Error); ok {
		panic(failure)
	} else if err != nil {
		fail(status.CodeOf(err), "%w", err)
	}
}

// A budget counts the bytes that all clients hold.
type budget struct {
	limit int
	used  atomic.Int64
}

// reserve is how far past the limit the records of failed tensors may go, so that running out can be reported.
const reserve = 16 << 20

// charge panics unless so many more bytes fit within the limit and some slack.
func (b *budget) charge(bytes, slack int) {
	if bytes > b.limit+slack || int(b.used.Add(int64(bytes))) > b.limit+slack {
		if bytes <= b.limit+slack {
			b.refund(bytes)
		}
		const mib = 1 << 20
		fail(status.ResourceExhausted, "out of memory: %d MiB wanted, with %d MiB in use of the worker's limit of %d MiB",
			bytes/mib, b.used.Load()/mib, b.limit/mib)
	}
}

func (b *budget) refund(bytes int) { b.used.Add(-int64(bytes)) }
