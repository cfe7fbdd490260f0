package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/core/devices"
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

// A queue runs one client's commands for one device, in order.
//
// A command that cannot be decoded ends the queue. One that is refused, or fails, only poisons its outputs,
// and the client learns of it later.
type queue struct {
	worker *Worker
	stream *link.Stream
	name   string // as the client knows the device
	device *devices.Device

	buffers map[uint64]*buffer
	scripts map[uint64]*script
	// slots are those of the script that is being replayed, if any.
	slots  map[uint64]*buffer
	peers  map[string]*link.Conn
	outbox outbox
	// unreachable holds, by ID, the queues that a Receive has failed to fetch from since the last Acknowledge.
	// Further Receives from them fail at once, and not each after a timeout.
	unreachable map[uint64]*wire.Fault
	// fault has not been acknowledged yet. Until it is, no variable is written.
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

func newQueue(w *Worker, s *link.Stream, name string, device *devices.Device) *queue {
	return &queue{
		worker: w, stream: s, name: name, device: device,
		buffers: map[uint64]*buffer{}, scripts: map[uint64]*script{}, slots: map[uint64]*buffer{}, peers: map[string]*link.Conn{},
		unreachable: map[uint64]*wire.Fault{}, ops: map[string]backend.Op{},
		outbox: outbox{tensors: map[uint64]*sentTensor{}},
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
		q.finish(r.Uint(), q.attempt("", func() { must(q.device.Backend.Sync(untilDisconnect{q})) }))
	case wire.Acknowledge:
		q.number++
		if id := r.Uint(); q.fault != nil && q.fault.ID == id {
			q.fault = nil
		}
		clear(q.unreachable)
		q.flush()
	case wire.Send:
		q.number++
		q.send(r.Uint(), r.Text(), r.Operand())
	case wire.Receive:
		q.number++
		q.receive(r.Key(), r.Text(), duration(r), r.Operand())
	case wire.DropSend:
		q.discard(q.outbox.remove(r.Uint()))
	case wire.Record:
		q.record(r)
	case wire.Replay:
		q.number += r.Uint()
		q.replay(r)
	case wire.FreeScript:
		q.freeScript(r.Uint())
	default:
		wire.Require(false, "there is no such command")
	}
}

func (q *queue) finish(call uint64, fault *wire.Fault) {
	q.replies.Uint(wire.Finished, call)
	q.replies.Fault(fault)
	q.flush()
}

// An inherited fault is that of an input.
type inherited struct{ *wire.Fault }

// try runs f, and returns its panic as a fault, even one from a bug in a kernel. The fault is new unless it
// is inherited from an input, or is a cancellation that the client asked for.
func (q *queue) try(op string, f func()) (fault *wire.Fault, isNew bool) {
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
		if isNew = err.Code != status.Cancelled; !isNew {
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

// produce runs f, which makes the outputs. If it fails they are poisoned. The client is notified if the
// fault is new, or if it has cost an update of variables.
func (q *queue) produce(op string, updates bool, outputs []wire.Operand, f func()) {
	for _, output := range outputs {
		wire.Require(output.ID != 0 && q.table(output.ID)[output.ID] == nil, "an output is not a new buffer")
	}
	fault, isNew := q.try(op, f)
	if fault == nil {
		return
	}
	for _, output := range outputs {
		q.poison(output.ID, fault)
	}
	if isNew || updates {
		q.notifyFault(fault)
	}
}

func (q *queue) notifyFault(fault *wire.Fault) {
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

// untilDisconnect cancels only when the client leaves.
type untilDisconnect struct{ *queue }

func (c untilDisconnect) Cancelled() bool { return c.ended.Load() }

// close frees all that the client left.
func (q *queue) close() {
	for id := range q.buffers {
		q.free(id)
	}
	for id := range q.slots {
		q.free(id)
	}
	for id := range q.scripts {
		q.freeScript(id)
	}
	for _, p := range q.outbox.removeAll() {
		q.discard(p)
	}
	for _, peer := range q.peers {
		peer.Close()
	}
}
