package remote

import (
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/cluster/internal/worker"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Device is a device of a task. It stays valid when another worker takes over the task.
type Device struct {
	task        *Task
	name, local string
	queue       atomic.Pointer[queue] // the latest, which may be lost

	mu      sync.Mutex
	opening *future[*queue]
	openFor *Session
}

var _ devices.Remote = (*Device)(nil)

// Device returns the device that the task's worker calls local. It makes no call.
func (t *Task) Device(local string) *Device {
	return &Device{task: t, name: t.Name + "/device:" + local, local: local}
}

// Name implements [backend.Backend].
func (d *Device) Name() string { return d.name }

// Epoch identifies the queue that new buffers belong to. It is 0 if that is yet to be opened.
func (d *Device) Epoch() uint64 {
	if q := d.queue.Load(); q != nil && q.ctx.Err() == nil {
		return q.id
	}
	return 0
}

// open returns a queue that is not lost.
func (d *Device) open(cancel backend.Canceller) (*queue, error) {
	old := d.queue.Load()
	if old != nil && old.ctx.Err() == nil {
		return old, nil
	}
	s, err := d.task.connect(cancel)
	if err != nil {
		if old != nil && status.CodeOf(err) != status.Cancelled {
			old.markLossReported()
		}
		return nil, err
	}
	d.mu.Lock()
	if d.openFor != s {
		d.openFor, d.opening = s, startFuture(func() (*queue, error) {
			q, err := openQueue(s, d.name, d.local)
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.openFor == s && err == nil {
				d.queue.Store(q)
			} else if d.openFor == s {
				d.openFor = nil
			}
			return q, err
		})
	}
	opening := d.opening
	d.mu.Unlock()
	if err := s.await(opening.done, cancel); err != nil {
		return nil, err
	}
	return opening.result, opening.err
}

// Alloc implements [backend.Backend]. It tells the worker nothing, so a lack of room may be reported late.
func (d *Device) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	q, err := d.open(scope.Current().Task)
	if err != nil {
		return nil, err
	}
	if n > q.MemoryLimit/dtype.Size() {
		return nil, status.Errorf(status.ResourceExhausted, "", "it is larger than the worker's memory limit of %d MiB", q.MemoryLimit>>20)
	}
	return newBuffer(q, n, n*dtype.Size()), nil
}

// Free implements [backend.Backend].
func (d *Device) Free(freed backend.Buffer) {
	b := freed.(*buffer)
	b.cleanup.Stop()
	b.end()
	runtime.KeepAlive(b)
}

// queueOf returns the one queue that the views' buffers belong to.
func (d *Device) queueOf(cancel backend.Canceller, lists ...[]backend.View) (q *queue, err error) {
	for _, views := range lists {
		for i := range views {
			switch b, ok := views[i].Buffer.(*buffer); {
			case !ok || b.queue == q:
			case b.queue.ctx.Err() != nil:
				return nil, b.queue.abandonWait(b.queue.tensorErr(), cancel)
			case q != nil && q.ctx.Err() != nil:
				return nil, q.abandonWait(q.tensorErr(), cancel)
			case q != nil || b.queue.name != d.name:
				return nil, status.Errorf(status.InvalidArgument, "", "a buffer of %s was given to %s", b.queue.name, d.name)
			default:
				q = b.queue
			}
		}
	}
	if q == nil {
		return d.open(cancel)
	}
	return q, nil
}

func appendView(w *wire.Writer, v *backend.View) {
	if b, ok := v.Buffer.(*buffer); ok {
		w.Operand(b.id, v)
	} else {
		w.Operand(0, v)
	}
}

func appendViews(w *wire.Writer, views []backend.View) {
	w.Uint(uint64(len(views)))
	for i := range views {
		appendView(w, &views[i])
	}
}

func checkHostData(data any, spec backend.Spec) error {
	if !wire.Holds(data, spec) {
		return status.Errorf(status.InvalidArgument, "", "host data of type %T does not hold %v", data, spec)
	}
	return nil
}

// Write implements [backend.Backend].
func (d *Device) Write(dst backend.View, data any) error {
	b, cancel := dst.Buffer.(*buffer), scope.Current().Task
	defer runtime.KeepAlive(b)
	q, err := b.queue, checkHostData(data, dst.Spec)
	for sent := 0; err == nil; {
		if cancel.Cancelled() {
			return errInterrupted()
		}
		if err := q.lockWithRoom(cancel); err != nil {
			return err
		}
		start := len(q.pending)
		q.pending.Uint(wire.Write, b.id, uint64(dst.DType))
		q.pending.Int(b.length)
		q.pending.Int(dst.Offset + sent)
		sent = q.pending.Elements(data, sent)
		if err = q.unlockAndSend(start); sent == dst.Shape.Size() {
			break
		}
	}
	return err
}

// Read implements [backend.Backend].
func (d *Device) Read(data any, src backend.View, cancel backend.Canceller) error {
	defer runtime.KeepAlive(src.Buffer)
	if err := checkHostData(data, src.Spec); err != nil {
		return err
	}
	q, err := d.queueOf(cancel, []backend.View{src})
	if err != nil {
		return err
	}
	return q.roundTrip(wire.Read, &call{data: reflect.ValueOf(data), dtype: src.DType}, cancel, func(w *wire.Writer) { appendView(w, &src) })
}

// Sync implements [backend.Backend]. It reports the loss of a worker only if no other call has.
func (d *Device) Sync(cancel backend.Canceller) error {
	q := d.queue.Load()
	if q == nil || q.ctx.Err() != nil && (q.lossReported.Load() || status.CodeOf(q.Err()) == status.Aborted) {
		return nil // nor is it an error that the user has removed or replaced the worker
	}
	return q.roundTrip(wire.Sync, new(call), cancel, func(*wire.Writer) {})
}

// AwaitRoom waits until an op could be queued. It leaves the report of a lost worker to that op.
func (d *Device) AwaitRoom(cancel backend.Canceller) error {
	q := d.queue.Load()
	if q == nil || q.ctx.Err() != nil {
		return nil
	}
	err := q.lockWithRoom(cancel)
	if err == nil {
		q.mu.Unlock()
	}
	return err
}

// Supports implements [backend.Backend]. What a worker's GPU lacks, the worker's CPU runs.
func (d *Device) Supports(op backend.Op, in []backend.Spec) bool { return worker.Runs(op, in) }

// lockForUpdate is lockWithRoom for a command that may write variables. The worker skips such commands
// until its fault is acknowledged, so this reports the fault instead.
func (q *queue) lockForUpdate(updates bool, cancel backend.Canceller) error {
	if err := q.lockWithRoom(cancel); err != nil {
		return err
	}
	if fault := q.fault; updates && fault != nil {
		q.mu.Unlock()
		return report(fault)
	}
	return nil
}

// Run implements [backend.Backend].
func (d *Device) Run(l *backend.Launch) error {
	defer runtime.KeepAlive(l) // no buffer may be freed before the op is queued
	q, err := d.queueOf(l.Cancel, l.In, l.Out)
	if err != nil {
		return err
	}
	waiter, owner, updates := l.Cancel, l.Cancel, l.Op.Def().Writes != nil
	if updates { // a queued update cannot be cancelled, but an interrupt may end the wait for room
		waiter, owner = scope.Current().Task, nil
	}
	if err := q.lockForUpdate(updates, waiter); err != nil {
		return err
	}
	start := len(q.pending)
	q.pending.Uint(wire.Run)
	q.pending.Op(l.Op)
	appendViews(&q.pending, l.In)
	appendViews(&q.pending, l.Out)
	q.count(start, 1, owner)
	return q.unlockAndSend(start)
}

// Receive queues the copy of a view that another remote device has, from worker to
// worker. It does nothing, and returns false, if the one cannot reach the other.
func (d *Device) Receive(dst, src backend.View) (bool, error) {
	defer runtime.KeepAlive(src.Buffer)
	defer runtime.KeepAlive(dst.Buffer)
	source, ok := src.Buffer.(*buffer)
	if !ok {
		return false, nil
	}
	from, to, cancel := source.queue, dst.Buffer.(*buffer).queue, scope.Current().Task
	if err := from.tensorErr(); err != nil {
		return false, from.abandonWait(err, cancel)
	}
	if ok, err := to.reaches(from.Session, cancel); !ok || err != nil {
		return false, err
	}

	if err := from.lockWithRoom(cancel); err != nil {
		return false, err
	}
	from.sent.Store(true)
	from.sends++
	key := wire.Key{Incarnation: from.Incarnation, Queue: from.id, Sender: from.name, Receiver: to.name, Tensor: from.sends}
	start := len(from.pending)
	from.pending.Uint(wire.Send, key.Tensor)
	from.pending.Text(key.Receiver)
	appendView(&from.pending, &src)
	from.count(start, 1, nil)
	_ = from.unlockAndSend(start) // one view is short

	if err := to.lockWithRoom(cancel); err != nil {
		from.postRelease(wire.DropSend, key.Tensor)
		return false, err
	}
	start = len(to.pending)
	to.pending.Uint(wire.Receive)
	to.pending.Key(key)
	to.pending.Text(from.Address())
	to.pending.Int(int(from.Timeout()))
	appendView(&to.pending, &dst)
	to.count(start, 1, nil)
	to.followUps = append(to.followUps, followUp{number: to.last, sender: from, tensor: key.Tensor})
	return true, to.unlockAndSend(start)
}
