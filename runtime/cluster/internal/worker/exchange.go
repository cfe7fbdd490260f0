package worker

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/base/wake"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// A tensor goes from one worker to another by a rendezvous, without passing through the client. A Send
// leaves a copy in its queue's outbox, and never waits. A Receive fetches it, and blocks its own queue
// until then. The client queues each Send before its Receive, so the waits cannot deadlock.

// maxPeers bounds the connections that one queue keeps to other workers.
const maxPeers = 256

// A sentTensor waits in an outbox for its receiver.
type sentTensor struct {
	*buffer
	receiver string
}

type outbox struct {
	mu      sync.Mutex
	tensors map[uint64]*sentTensor
	latest  uint64
	changed wake.Signal // tells of each Send
}

func (o *outbox) remove(tensor uint64) *sentTensor {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer delete(o.tensors, tensor)
	return o.tensors[tensor]
}

func (o *outbox) removeAll() []*sentTensor {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer clear(o.tensors)
	return slices.Collect(maps.Values(o.tensors))
}

// claim takes a tensor out, or else returns what to wait on.
func (o *outbox) claim(key wire.Key) (*sentTensor, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if key.Tensor > o.latest {
		return nil, o.changed.Next()
	}
	p := o.tensors[key.Tensor]
	if p == nil || p.receiver != key.Receiver {
		fail(status.Aborted, "%s has no tensor %d for %s", key.Sender, key.Tensor, key.Receiver)
	}
	delete(o.tensors, key.Tensor)
	return p, nil
}

func (q *queue) discard(p *sentTensor) {
	if p != nil {
		q.release(p.buffer)
	}
}

func (q *queue) send(tensor uint64, receiver string, source wire.Operand) {
	o, p := &q.outbox, &sentTensor{receiver: receiver}
	wire.Require(tensor > o.latest && len(receiver) <= longestName, "a Send is out of order, or its receiver's name too long")
	fault, isNew := q.try("To", func() {
		view, _ := q.resolve(source)
		p.buffer = q.clone(view)
	})
	if fault != nil {
		p.buffer = q.poisoned(fault)
	}
	o.mu.Lock()
	o.tensors[tensor], o.latest = p, tensor
	o.changed.Broadcast()
	o.mu.Unlock()
	if isNew {
		q.notifyFault(fault)
	}
}

func (w *Worker) fetch(s *link.Stream, request wire.Reader) error {
	w.deliver(s.Context(), request.Key(), duration(&request), func(frame wire.Writer) { must(s.Send(frame)) })
	return nil
}

// deliver waits for a Send, and emits its tensor. Until then it emits an empty frame each period.
func (w *Worker) deliver(ctx context.Context, key wire.Key, period time.Duration, emit func(wire.Writer)) {
	w.needIncarnation(key.Incarnation)
	q := w.queue(key.Queue)
	if q.name != key.Sender {
		fail(status.Aborted, "the sender is %s, not %s", q.name, key.Sender)
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	p, changed := q.outbox.claim(key)
	for ; p == nil; p, changed = q.outbox.claim(key) {
		select {
		case <-changed:
		case <-ticker.C:
			emit(nil)
		case <-q.Done():
			fail(status.Aborted, "the client left %s before it sent the tensor", key.Sender)
		case <-ctx.Done():
			fail(status.Cancelled, "the receiver has left")
		}
	}
	defer q.discard(p)
	var frame wire.Writer
	if p.fault == nil {
		q.streamElements(p.buffer, 0, p.length, 0, &frame, func() {
			emit(frame)
			frame = frame[:0]
		})
	}
	frame.Uint(wire.Finished, 0)
	frame.Fault(p.fault)
	emit(frame)
}

func (q *queue) receive(key wire.Key, address string, timeout time.Duration, out wire.Operand) {
	arrived := false
	q.produce("To", false, []wire.Operand{out}, func() {
		q.checkOutput(out, out.Spec)
		q.create(out.ID, out.Spec)
		b := q.table(out.ID)[out.ID]
		accept := func(frame wire.Reader) {
			for len(frame) > 0 {
				if reply, _ := frame.Uint(), frame.Uint(); reply == wire.Elements {
					dtype := frame.DType()
					data, n := frame.Elements(dtype)
					q.fill(b, dtype, b.filled, data, n)
					continue
				}
				if fault := frame.Fault(); fault != nil {
					panic(inherited{fault})
				}
				arrived = b.filled == b.length
			}
		}
		if key.Incarnation == q.worker.incarnation {
			q.worker.deliver(q.stream.Context(), key, time.Hour, func(frame wire.Writer) { accept(wire.Reader(frame)) })
		} else {
			q.fetchOrFail(key, address, timeout, accept)
		}
		if !arrived {
			fail(status.DataLoss, "%s did not send a whole %v", key.Sender, out.Spec)
		}
	})
	if !arrived {
		q.flush() // so that the client soon drops the tensor on the sender
	}
}

// fetchOrFail gives its fault the ID of the sending queue. A client that has already reported the loss of
// that queue can then acknowledge the fault before it arrives, and the user gets one error, not two.
func (q *queue) fetchOrFail(key wire.Key, address string, timeout time.Duration, accept func(wire.Reader)) {
	fault := q.unreachable[key.Queue]
	if fault == nil {
		err := q.fetchFromPeer(key, address, timeout, accept)
		if err == nil {
			return
		}
		fault = &wire.Fault{ID: key.Queue, Err: *status.Errorf(status.CodeOf(err), "To",
			"%s cannot receive from %.200s at %.200s: %.300v", q.name, key.Sender, address, err)}
		if len(q.unreachable) < maxPeers {
			q.unreachable[key.Queue] = fault
		}
	}
	q.notifyFault(fault)
	panic(inherited{fault})
}

// fetchFromPeer fetches a tensor from another worker, and gives up if that falls silent.
func (q *queue) fetchFromPeer(key wire.Key, address string, timeout time.Duration, accept func(wire.Reader)) (err error) {
	peer := q.peers[address]
	if peer == nil {
		if len(q.peers) == maxPeers {
			return status.Errorf(status.ResourceExhausted, "", "a device receives from %d workers at most", maxPeers)
		}
		if peer, err = q.worker.security.Dial(address); err != nil {
			return err
		}
		q.peers[address] = peer
	}
	ctx, stop := context.WithCancel(q.stream.Context())
	defer stop()
	silence := time.AfterFunc(timeout, stop)
	defer silence.Stop()
	var request wire.Writer
	request.Key(key)
	request.Int(int(timeout / 8))
	s, err := peer.Open(ctx, link.Fetch, request)
	for err == nil {
		var frame wire.Reader
		if frame, err = s.Receive(); err == nil {
			silence.Stop()
			accept(frame)
			silence.Reset(timeout)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	peer.Close() // the next try starts afresh, with no back-off
	delete(q.peers, address)
	if ctx.Err() != nil {
		return status.Errorf(status.Unavailable, "", "it has not answered for %v", timeout)
	}
	return err
}

// reach says whether this worker can fetch from a peer, which the client may know by an address that is no use here.
func (w *Worker) reach(s *link.Stream, request wire.Reader) error {
	address, incarnation, timeout := request.Text(), request.Uint(), duration(&request)
	if incarnation == w.incarnation {
		return nil
	}
	peer, err := w.security.Dial(address)
	must(err)
	defer peer.Close()
	ctx, stop := context.WithTimeout(s.Context(), timeout)
	defer stop()
	var period wire.Writer
	period.Int(int(timeout))
	watch, err := peer.Open(ctx, link.Watch, period)
	must(err)
	greeting, err := watch.Receive()
	must(err)
	if greeting.Uint() != incarnation {
		fail(status.Aborted, "another worker is at %s", address)
	}
	return nil
}
