package remote

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

const (
	// depth is how many ops may be queued on a device before the next one waits. A caller
	// that cannot be interrupted, as in an optimiser's update, may go twice as far.
	depth = 512
	// backlog is how many bytes of commands may await the connection.
	backlog = 4 * wire.Chunk
)

// A queue is the stream of commands to one device in one session. Callers append
// to it, and a goroutine sends whatever has gathered, so ops travel in batches.
type queue struct {
	*Session
	id     uint64
	name   string
	stream *link.Stream
	// names counts the buffers, scripts and calls.
	names atomic.Uint64
	// lossTold is set once the user has heard that the queue is lost, and sent
	// if it has had a Send since the user last heard that it is lost or silent.
	lossTold, sent atomic.Bool
	wake           chan struct{}

	mu         sync.Mutex
	pending    wire.Writer
	cuts       []int         // where pending is split into frames
	room       chan struct{} // if anyone waits, closed when there may be room
	last, done uint64        // the numbers of the last command queued, and of the last known to be done
	sends      uint64
	calls      map[uint64]*call
	// fault is the one that the user has yet to be told of.
	fault *wire.Fault
	// duties are for when the worker has passed a command, in the order of those.
	duties []duty
	// The commands from tailStart on only compute, for one caller, so its interrupt may cancel them.
	tailStart uint64
	tailOwner <-chan struct{}
}

// A duty stands for a Forgive that is under way, or for a Receive, whose Send must be dropped if it was never fetched.
type duty struct {
	number   uint64
	forgiven uint64
	sender   *queue
	tensor   uint64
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
		s.lose(err)
		return nil, s.Err()
	} else if err != nil {
		return nil, s.errorf(code, "cannot open %s: %w", local, err)
	}
	queues.Store(q, nil)
	go q.transmit()
	go func() {
		s.lose(s.follow(q.stream, q.accept))
		queues.Delete(q)
		q.mu.Lock()
		duties := q.duties
		q.duties = nil
		q.mu.Unlock()
		dropParcels(duties)
	}()
	return q, nil
}

func (q *queue) transmit() {
	var (
		batch wire.Writer
		cuts  []int
	)
	for {
		select {
		case <-q.wake:
		case <-q.ctx.Done():
			return
		}
		q.mu.Lock()
		batch, q.pending = q.pending, batch[:0]
		cuts, q.cuts = append(q.cuts, len(batch)), cuts[:0]
		q.announceRoom()
		q.mu.Unlock()
		start := 0
		for _, end := range cuts {
			if end > start && q.stream.Send(batch[start:end]) != nil {
				return // the receiving side has the reason
			}
			start = end
		}
	}
}

func (q *queue) announceRoom() {
	if q.room != nil {
		close(q.room)
		q.room = nil
	}
}

// enter locks the queue once it has room for a command.
func (q *queue) enter(cancel backend.Canceller) error {
	most := uint64(depth)
	if cancel.Done() == nil {
		most *= 2
	}
	for {
		if q.ctx.Err() != nil || q.silence.Load().raised.Load() {
			if err := q.explain(); err != nil {
				return q.giveUp(err, cancel)
			}
		}
		q.mu.Lock()
		if q.last-q.done < most && len(q.pending) < backlog {
			return nil
		}
		if q.room == nil {
			q.room = make(chan struct{})
		}
		room := q.room
		q.mu.Unlock()
		if err := q.await(room, cancel); err != nil {
			return q.giveUp(err, cancel)
		}
	}
}

// leave unlocks the queue, and has sent the command that was appended from start on.
// One that is too long is taken back.
func (q *queue) leave(start int) error {
	if size := len(q.pending) - start; q.tooLong(start) {
		q.pending = q.pending[:start]
		q.mu.Unlock()
		return status.Errorf(status.ResourceExhausted, "", "a message to %s would take %d bytes, but one string or op may take %d MiB at most", q.name, size, wire.MaxCommand>>20)
	}
	if n := len(q.cuts); len(q.pending) >= wire.Chunk && (n == 0 || len(q.pending)-q.cuts[n-1] >= wire.Chunk) {
		q.cuts = append(q.cuts, len(q.pending))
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

// post queues a short command that lets go of something, and so never waits for room.
func (q *queue) post(command, id uint64) {
	if q.ctx.Err() == nil {
		q.mu.Lock()
		start := len(q.pending)
		q.pending.Uint(command, id)
		_ = q.leave(start) // it is short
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

// giveUp returns the error that ends a wait. After an interrupt it has the worker
// give up the caller's last ops too, but none that an update or another device waits for.
func (q *queue) giveUp(err error, cancel backend.Canceller) error {
	if status.CodeOf(err) != status.Cancelled {
		q.told()
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.tailOwner != nil && q.tailOwner == cancel.Done() && q.last > q.done {
		var request wire.Writer
		request.Uint(q.id, q.tailStart, q.last)
		q.tailOwner = nil
		begin(func() (any, error) {
			ctx, stop := context.WithTimeout(q.ctx, q.Timeout())
			defer stop()
			return nil, q.conn.Call(ctx, link.Cancel, request)
		})
	}
	return err
}

// ask queues a Read or a Sync, with what else it needs, and waits for the answer.
func (q *queue) ask(command uint64, c *call, cancel backend.Canceller, rest func(*wire.Writer)) error {
	if err := q.enter(cancel); err != nil {
		return err
	}
	id, start := q.names.Add(1), len(q.pending)
	c.done, q.calls[id] = make(chan struct{}), c
	q.pending.Uint(command, id)
	rest(&q.pending)
	_ = q.leave(start) // one view is short
	err := q.await(c.done, cancel)
	q.mu.Lock()
	delete(q.calls, id) // nothing writes to its data after this
	fault := q.fault
	q.mu.Unlock()
	switch {
	case err != nil:
		return q.giveUp(err, cancel)
	case fault != nil:
		return report(fault)
	case c.fault != nil:
		return report(c.fault)
	case c.data.IsValid() && c.filled != c.data.Len():
		return q.errorf(status.DataLoss, "sent %d elements of %d", c.filled, c.data.Len())
	}
	return nil
}

// told notes that the user hears of the worker's loss or silence, and so need not hear of it again from its receivers.
func (q *queue) told() {
	if q.ctx.Err() != nil {
		q.lossTold.Store(true)
	}
	if q.sent.Swap(false) {
		forgive(q.id)
	}
}

// report returns a fault for the user.
func report(fault *wire.Fault) error {
	forgive(fault.ID)
	err := fault.Err
	return &err
}

// forgive has variables written again, after what is queued now, on every device that a fault has stopped or will stop.
func forgive(id uint64) {
	for key := range queues.Range {
		q := key.(*queue)
		q.mu.Lock()
		start := len(q.pending)
		q.pending.Uint(wire.Forgive, id)
		q.count(start, 1, nil)
		q.duties = append(q.duties, duty{number: q.last, forgiven: id})
		if q.fault != nil && q.fault.ID == id {
			q.fault = nil
		}
		_ = q.leave(start) // it is short
	}
}

// accept takes a frame of replies.
func (q *queue) accept(r wire.Reader) {
	var passed []duty
	defer func() { dropParcels(passed) }() // once this queue is unlocked
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(r) > 0 {
		switch r.Uint() {
		case wire.Progress:
			q.done = min(r.Uint(), q.last)
			n := 0
			for n < len(q.duties) && q.duties[n].number <= q.done {
				n++
			}
			passed, q.duties = append(passed, q.duties[:n]...), q.duties[n:]
			q.announceRoom()
		case wire.Elements:
			c := q.calls[r.Uint()]
			dtype := r.DType()
			if data, n := r.Elements(dtype); c != nil && n > 0 {
				wire.Need(dtype == c.dtype && n <= c.data.Len()-c.filled, "it holds other elements than were asked for")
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
			wire.Need(fault != nil, "a failure has no cause")
			if !slices.ContainsFunc(q.duties, func(d duty) bool { return d.forgiven == fault.ID }) {
				q.fault = fault
			}
		default:
			wire.Need(false, "there is no such reply")
		}
	}
}

func dropParcels(duties []duty) {
	for _, d := range duties {
		if d.sender != nil {
			d.sender.post(wire.Drop, d.tensor)
		}
	}
}
