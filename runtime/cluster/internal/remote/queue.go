package remote

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/base/wake"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

const (
	// maxQueuedOps is how many ops may be queued on a device before the next one waits. A caller that cannot
	// be interrupted, as in an optimiser's update, may go twice as far.
	maxQueuedOps = 512
	// maxPendingBytes is how many bytes of commands may await the connection.
	maxPendingBytes = 4 * wire.Chunk
)

// A queue is the stream of commands to one device in one session. Callers append
// to it, and a goroutine sends whatever has gathered, so ops travel in batches.
type queue struct {
	*Session
	id     uint64
	name   string
	stream *link.Stream
	// lastID numbers the buffers, scripts and calls.
	lastID atomic.Uint64
	// lossReported is set once an error has told the user that the queue is lost. sent is set if the queue has
	// had a Send since the last such report, so that other workers may be waiting for it.
	lossReported, sent atomic.Bool
	wake               chan struct{}

	mu         sync.Mutex
	pending    wire.Writer
	frameEnds  []int       // where pending is split into frames
	room       wake.Signal // tells that there may be room
	last, done uint64      // the numbers of the last command queued, and of the last known to be done
	sends      uint64
	calls      map[uint64]*call
	// fault has arrived from the worker, and has not been reported to the user yet.
	fault *wire.Fault
	// followUps are in the order of their commands.
	followUps []followUp
	// The commands from tailStart on only compute, for one caller, so its interrupt may cancel them.
	tailStart uint64
	tailOwner <-chan struct{}
}

// A followUp is kept until the worker has finished the command with its number. For an Acknowledge, it
// makes the client ignore further news of that fault meanwhile. For a Receive, it names the matching Send,
// whose tensor must then be dropped in case it was never fetched.
type followUp struct {
	number       uint64
	acknowledged uint64
	sender       *queue
	tensor       uint64
}

// A call is a Read or a Sync.
type call struct {
	data   reflect.Value
	dtype  backend.DType
	filled int
	fault  *wire.Fault
	done   chan struct{}
}

// queues holds those that are open, since a fault can spread to any of them.
var queues sync.Map

func openQueue(s *Session, name, local string) (*queue, error) {
	q := &queue{Session: s, id: rand.Uint64(), name: name, wake: make(chan struct{}, 1), calls: map[uint64]*call{}}
	var request wire.Writer
	request.Uint(s.Incarnation, q.id)
	request.Text(name)
	request.Text(local)
	var err error
	if q.stream, err = s.conn.Open(s.ctx, link.Queue, request); err == nil {
		_, err = q.stream.Receive()
	}
	if code := status.CodeOf(err); code == status.Aborted {
		s.markLost(err)
		return nil, s.Err()
	} else if err != nil {
		return nil, s.errorf(code, "cannot open %s: %w", local, err)
	}
	queues.Store(q, nil)
	go q.transmit()
	go func() {
		s.markLost(s.follow(q.stream, q.handleReplies))
		queues.Delete(q)
		q.mu.Lock()
		followUps := q.followUps
		q.followUps = nil
		q.mu.Unlock()
		dropUnfetched(followUps)
	}()
	return q, nil
}

func (q *queue) transmit() {
	var (
		batch     wire.Writer
		frameEnds []int
	)
	for {
		select {
		case <-q.wake:
		case <-q.ctx.Done():
			return
		}
		q.mu.Lock()
		batch, q.pending = q.pending, batch[:0]
		frameEnds, q.frameEnds = append(q.frameEnds, len(batch)), frameEnds[:0]
		q.room.Broadcast()
		q.mu.Unlock()
		start := 0
		for _, end := range frameEnds {
			if end > start && q.stream.Send(batch[start:end]) != nil {
				return // the receiving side has the reason
			}
			start = end
		}
	}
}

// lockWithRoom locks the queue once it has room for a command.
func (q *queue) lockWithRoom(cancel backend.Canceller) error {
	most := uint64(maxQueuedOps)
	if cancel.Done() == nil {
		most *= 2
	}
	for {
		if q.ctx.Err() != nil || q.silence.Load().raised.Load() {
			if err := q.tensorErr(); err != nil {
				return q.abandonWait(err, cancel)
			}
		}
		q.mu.Lock()
		if q.last-q.done < most && len(q.pending) < maxPendingBytes {
			return nil
		}
		room := q.room.Next()
		q.mu.Unlock()
		if err := q.await(room, cancel); err != nil {
			return q.abandonWait(err, cancel)
		}
	}
}

// unlockAndSend unlocks the queue, and wakes the sender for the command that was appended from start on. A
// command that is too long is removed again.
func (q *queue) unlockAndSend(start int) error {
	if size := len(q.pending) - start; q.tooLong(start) {
		q.pending = q.pending[:start]
		q.mu.Unlock()
		return status.Errorf(status.ResourceExhausted, "", "a message to %s would take %d bytes, but one string or op may take %d MiB at most", q.name, size, wire.MaxCommand>>20)
	}
	if n := len(q.frameEnds); len(q.pending) >= wire.Chunk && (n == 0 || len(q.pending)-q.frameEnds[n-1] >= wire.Chunk) {
		q.frameEnds = append(q.frameEnds, len(q.pending))
	}
	q.mu.Unlock()
	if start == 0 {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

// postRelease queues a short command that frees something, and so never waits for room.
func (q *queue) postRelease(command, id uint64) {
	if q.ctx.Err() == nil {
		q.mu.Lock()
		start := len(q.pending)
		q.pending.Uint(command, id)
		_ = q.unlockAndSend(start) // it is short
	}
}

func (q *queue) tooLong(start int) bool { return len(q.pending)-start > wire.MaxCommand+wire.Chunk/2 }

// count numbers the command that was appended from start on. If it does no more than compute, cancel is its caller's.
func (q *queue) count(start, weight int, cancel backend.Canceller) {
	if q.tooLong(start) {
		return
	}
	var owner <-chan struct{}
	if cancel != nil {
		owner = cancel.Done()
	}
	if owner != q.tailOwner {
		q.tailOwner, q.tailStart = owner, q.last+1
	}
	q.last += uint64(weight)
}

// abandonWait returns the error that ends a wait. After an interrupt it also cancels the caller's last ops
// on the worker, but none that an update or another device waits for.
func (q *queue) abandonWait(err error, cancel backend.Canceller) error {
	if status.CodeOf(err) != status.Cancelled {
		q.markLossReported()
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.tailOwner != nil && q.tailOwner == cancel.Done() && q.last > q.done {
		var request wire.Writer
		request.Uint(q.id, q.tailStart, q.last)
		q.tailOwner = nil
		startFuture(func() (any, error) {
			ctx, stop := context.WithTimeout(q.ctx, q.Timeout())
			defer stop()
			return nil, q.conn.Call(ctx, link.Cancel, request)
		})
	}
	return err
}

// roundTrip queues a Read or a Sync, with what else it needs, and waits for the answer.
func (q *queue) roundTrip(command uint64, c *call, cancel backend.Canceller, rest func(*wire.Writer)) error {
	if err := q.lockWithRoom(cancel); err != nil {
		return err
	}
	id, start := q.lastID.Add(1), len(q.pending)
	c.done, q.calls[id] = make(chan struct{}), c
	q.pending.Uint(command, id)
	rest(&q.pending)
	_ = q.unlockAndSend(start) // one view is short
	err := q.await(c.done, cancel)
	q.mu.Lock()
	delete(q.calls, id) // nothing writes to its data after this
	fault := q.fault
	q.mu.Unlock()
	switch {
	case err != nil:
		return q.abandonWait(err, cancel)
	case fault != nil:
		return report(fault)
	case c.fault != nil:
		return report(c.fault)
	case c.data.IsValid() && c.filled != c.data.Len():
		return q.errorf(status.DataLoss, "sent %d elements of %d", c.filled, c.data.Len())
	}
	return nil
}

// markLossReported notes that the user is getting an error for the worker's loss or silence. The workers
// that failed to receive from it then need not report that again.
func (q *queue) markLossReported() {
	if q.ctx.Err() != nil {
		q.lossReported.Store(true)
	}
	if q.sent.Swap(false) {
		acknowledge(q.id)
	}
}

// report acknowledges a fault, and returns it as the user's error.
func report(fault *wire.Fault) error {
	acknowledge(fault.ID)
	err := fault.Err
	return &err
}

// acknowledge tells every device that a fault has been reported. Those that it has stopped, or will stop,
// write variables again after the commands that are queued now.
func acknowledge(id uint64) {
	for key := range queues.Range {
		q := key.(*queue)
		q.mu.Lock()
		start := len(q.pending)
		q.pending.Uint(wire.Acknowledge, id)
		q.count(start, 1, nil)
		q.followUps = append(q.followUps, followUp{number: q.last, acknowledged: id})
		if q.fault != nil && q.fault.ID == id {
			q.fault = nil
		}
		_ = q.unlockAndSend(start) // it is short
	}
}

// handleReplies takes a frame of replies.
func (q *queue) handleReplies(r wire.Reader) {
	var passed []followUp
	defer func() { dropUnfetched(passed) }() // once this queue is unlocked
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(r) > 0 {
		switch r.Uint() {
		case wire.Progress:
			q.done = min(r.Uint(), q.last)
			n := 0
			for n < len(q.followUps) && q.followUps[n].number <= q.done {
				n++
			}
			passed, q.followUps = append(passed, q.followUps[:n]...), q.followUps[n:]
			q.room.Broadcast()
		case wire.Elements:
			c := q.calls[r.Uint()]
			dtype := r.DType()
			if data, n := r.Elements(dtype); c != nil && n > 0 {
				wire.Require(dtype == c.dtype && n <= c.data.Len()-c.filled, "it holds other elements than were asked for")
				c.filled += reflect.Copy(c.data.Slice(c.filled, c.filled+n), reflect.ValueOf(data))
			}
		case wire.Finished:
			id, fault := r.Uint(), r.Fault()
			if c := q.calls[id]; c != nil {
				c.fault = fault
				close(c.done)
				delete(q.calls, id)
			}
		case wire.Failed:
			fault := r.Fault()
			wire.Require(fault != nil, "a failure has no cause")
			if !slices.ContainsFunc(q.followUps, func(d followUp) bool { return d.acknowledged == fault.ID }) {
				q.fault = fault
			}
		default:
			wire.Require(false, "there is no such reply")
		}
	}
}

func dropUnfetched(followUps []followUp) {
	for _, d := range followUps {
		if d.sender != nil {
			d.sender.postRelease(wire.DropSend, d.tensor)
		}
	}
}
