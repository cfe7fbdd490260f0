package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// Progress is reported after so many commands, or so much time at work.
const (
	progressCommands = 128
	progressTime     = 20 * time.Millisecond
)

// A queue carries out one client's commands for one device, in order.
//
// A command that cannot be decoded ends the queue. One that is refused, or fails,
// only spoils its outputs, and the client hears of it later.
type queue struct {
	worker *Worker
	stream *link.Stream
	name   string // as the client knows the device
	device *eager.Device

	buffers map[uint64]*buffer
	scripts map[uint64]*script
	// slots are those of the script that is being replayed, if any.
	slots  map[uint64]*buffer
	peers  map[string]*link.Conn
	outbox outbox
	// unheard holds, by its number, each queue that a Receive has failed to fetch from since the
	// user was last told of a fault. Further ones fail at once, and not each after a timeout.
	unheard map[uint64]*wire.Fault
	// fault is the one that the user has yet to be told of. Until then no variable is written.
	fault *wire.Fault

	number, reported uint64 // of the present command, and of the last that the client knows to be done
	reportedAt       time.Time
	cancelled        atomic.Pointer[[2]uint64] // the first and last number to give up
	ended            atomic.Bool
	replies          wire.Writer

	// These are kept between commands, to spare allocations.
	ops              map[string]backend.Op
	opBytes          int
	in, out          []wire.Operand
	signature, check backend.Signature
	launch           backend.Launch
}

func newQueue(w *Worker, s *link.Stream, name string, device *eager.Device) *queue {
	return &queue{
		worker: w, stream: s, name: name, device: device,
		buffers: map[uint64]*buffer{}, scripts: map[uint64]*script{}, slots: map[uint64]*buffer{}, peers: map[string]*link.Conn{},
		unheard: map[uint64]*wire.Fault{}, ops: map[string]backend.Op{},
		outbox: outbox{parcels: map[uint64]*parcel{}, changed: make(chan struct{})},
	}
}

func (q *queue) serve() error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	go func() {
		<-q.Done()
		q.ended.Store(true)
	}()
	must(q.stream.Send(nil))
	for {
		commands, err := q.stream.Receive()
		if err != nil {
			return err
		}
		for q.reportedAt = time.Now(); len(commands) > 0 && !q.ended.Load(); {
			q.execute(&commands)
			if q.number-q.reported >= progressCommands || q.number > q.reported && time.Since(q.reportedAt) > progressTime {
				q.flush()
			}
		}
	}
}

// flush sends the replies, and says how far the queue is.
func (q *queue) flush() {
	q.replies.Uint(wire.Progress, q.number)
	must(q.stream.Send(q.replies))
	q.replies, q.reported, q.reportedAt = q.replies[:0], q.number, time.Now()
}

func (q *queue) execute(r *wire.Reader) {
	switch r.Uint() {
	case wire.Run:
		q.number++
		q.run(r)
	case wire.Write:
		q.write(r)
	case wire.Free:
		q.free(r.Uint())
	case wire.Read:
		call, source := r.Uint(), r.Operand()
		q.finish(call, q.attempt("", func() { q.read(call, source) }))
	case wire.Sync:
		q.finish(r.Uint(), q.attempt("", func() { must(q.device.Backend.Sync(connected{q})) }))
	case wire.Forgive:
		q.number++
		if id := r.Uint(); q.fault != nil && q.fault.ID == id {
			q.fault = nil
		}
		clear(q.unheard)
		q.flush()
	case wire.Send:
		q.number++
		q.send(r.Uint(), r.Text(), r.Operand())
	case wire.Receive:
		q.number++
		q.receive(r.Key(), r.Text(), duration(r), r.Operand())
	case wire.Drop:
		q.discard(q.outbox.remove(r.Uint()))
	case wire.Record:
		q.record(r)
	case wire.Replay:
		q.number += r.Uint()
		q.replay(r)
	case wire.Forget:
		q.forget(r.Uint())
	default:
		wire.Need(false, "there is no such command")
	}
}

func (q *queue) finish(call uint64, fault *wire.Fault) {
	q.replies.Uint(wire.Finished, call)
	q.replies.Fault(fault)
	q.flush()
}

// An inherited fault is that of an input.
type inherited struct{ *wire.Fault }

// try runs f, and returns what it panics with, be it a bug of a kernel. It is
// news if it is neither inherited nor what the client asked for.
func (q *queue) try(op string, f func()) (fault *wire.Fault, news bool) {
	defer func() {
		var err status.Error
		switch failure := recover().(type) {
		case nil:
			return
		case inherited:
			fault = failure.Fault
			return
		case *status.Error:
			err = *failure
		default:
			err = *status.Errorf(status.Internal, "", "%v", failure)
		}
		if news = err.Code != status.Cancelled; !news {
			err.Code, err.Message = status.Aborted, "an interrupt came before this was computed"
		}
		// The text is cut, since it may quote the client at any length, and is kept. It
		// has the op's name too, since the op that reports it may put its own on it.
		op := fmt.Sprintf("%.64s", cmp.Or(err.Op, op))
		fault = &wire.Fault{ID: rand.Uint64(), Err: *status.Errorf(err.Code, op, "%.400s (from %s on %s)", err.Message, cmp.Or(op, "a read"), q.name)}
	}()
	f()
	return nil, false
}

// attempt is try for a command whose fault goes straight to whoever waits for it.
func (q *queue) attempt(op string, f func()) *wire.Fault {
	fault, _ := q.try(op, f)
	return fault
}

// produce runs f, which makes outputs. If it fails they are spoiled, and the
// client is told, unless it knows or will know by other means and no update was lost.
func (q *queue) produce(op string, updates bool, outputs []wire.Operand, f func()) {
	for _, output := range outputs {
		wire.Need(output.ID != 0 && q.table(output.ID)[output.ID] == nil, "an output is not a new buffer")
	}
	fault, news := q.try(op, f)
	if fault == nil {
		return
	}
	for _, output := range outputs {
		q.spoil(output.ID, fault)
	}
	if news || updates {
		q.announce(fault)
	}
}

func (q *queue) announce(fault *wire.Fault) {
	if q.fault == nil {
		q.fault = fault
		q.replies.Uint(wire.Failed)
		q.replies.Fault(fault)
		q.flush()
	}
}

// Cancelled reports whether the client has given up the present command, or has left.
func (q *queue) Cancelled() bool {
	span := q.cancelled.Load()
	return span != nil && span[0] <= q.number && q.number <= span[1] || q.ended.Load()
}

// Done is closed when the client leaves.
func (q *queue) Done() <-chan struct{} { return q.stream.Context().Done() }

// connected cancels only when the client leaves.
type connected struct{ *queue }

func (c connected) Cancelled() bool { return c.ended.Load() }

// close frees all that the client left.
func (q *queue) close() {
	for id := range q.buffers {
		q.free(id)
	}
	for id := range q.slots {
		q.free(id)
	}
	for id := range q.scripts {
		q.forget(id)
	}
	for _, p := range q.outbox.removeAll() {
		q.discard(p)
	}
	for _, peer := range q.peers {
		peer.Close()
	}
}
