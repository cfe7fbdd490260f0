package devices

import (
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A queue makes a CPU device asynchronous, for tensor.SetAsync: one worker runs its ops in order.
// The device's Run, Read, Free and Sync go through it while it is active.
type queue struct {
	// active is set while there is a depth, work or a failure to take account of.
	active atomic.Bool

	mu    sync.Mutex
	depth int     // the most ops that may be in flight; 0 runs them at once
	works []*work // the first is running
	// failure is an op's error that no Read or Sync has returned yet. While there is one,
	// variables are not written. If interrupted is set, it is dropped and not returned.
	failure     error
	interrupted bool
	// poisoned holds the error of each buffer that was never computed.
	poisoned map[weak.Pointer[byte]]error
}

// A work is one queued op.
type work struct {
	launch backend.Launch
	where  scope.Position
	task   *scope.Task
	frees  []backend.Buffer // what was freed before the next op was queued
	done   chan struct{}
}

// asyncDepth is the depth of CPU devices that are yet to be opened. mu guards it.
var asyncDepth int

// SetAsync sets how many ops each CPU device may have in flight.
func SetAsync(depth int) {
	mu.Lock()
	defer mu.Unlock()
	asyncDepth = depth
	for _, d := range opened {
		d.setDepth(depth)
	}
}

// IsAsync reports whether ops must go through the device's queue.
func (d *Device) IsAsync() bool { return d.queue.active.Load() }

func (d *Device) setDepth(depth int) {
	if d.IsCPU() {
		d.queue.mu.Lock()
		defer d.queue.unlock()
		d.queue.depth = depth
	}
}

func (q *queue) unlock() {
	q.active.Store(q.depth > 0 || len(q.works) > 0 || q.failure != nil || len(q.poisoned) > 0)
	q.mu.Unlock()
}

// await unlocks the queue until a work is done, or the wait is cancelled.
func (q *queue) await(w *work, cancel backend.Canceller) error {
	q.unlock()
	defer q.mu.Lock()
	select {
	case <-w.done:
		return nil
	case <-cancel.Done():
		return status.Errorf(status.Cancelled, "", "interrupted")
	}
}

// Run implements [backend.Backend].
func (d *Device) Run(l *backend.Launch) error {
	q := &d.queue
	if !q.active.Load() {
		return d.Backend.Run(l)
	}
	w := &work{launch: *l, where: scope.Caller(), task: scope.Current().Task, done: make(chan struct{})}
	w.launch.In, w.launch.Out = slices.Clone(l.In), slices.Clone(l.Out)
	q.mu.Lock()
	for len(q.works) >= max(q.depth, 1) {
		if err := q.await(q.works[0], w.task); err != nil {
			q.unlock()
			return err
		}
	}
	if q.depth == 0 {
		err := q.report(l.In...)
		q.unlock()
		if err != nil {
			return err
		}
		return d.Backend.Run(l)
	}
	if q.works = append(q.works, w); len(q.works) == 1 {
		go d.drain(w)
	}
	q.unlock()
	return nil
}

// drain is the worker. It ends when the queue is empty.
func (d *Device) drain(w *work) {
	scope.Set(scope.State{})
	for q := &d.queue; w != nil; {
		writes := w.launch.Op.Def().Writes != nil
		q.mu.Lock()
		if q.interrupted && w.task != nil && !w.task.Cancelled() { // a later cell has begun
			q.failure, q.interrupted = nil, false
		}
		err := q.poisonOf(w.launch.In)
		if writes && q.failure != nil {
			err = q.failure
		}
		q.unlock()
		inherited, interrupted := err != nil, false
		if !inherited {
			interrupted, err = w.run(d.Backend)
		}

		q.mu.Lock()
		if err != nil {
			q.poison(w.launch.Out, err)
			if q.failure == nil && (writes || !inherited) {
				q.failure, q.interrupted = err, interrupted
			}
		}
		for _, buffer := range w.frees {
			d.Backend.Free(buffer)
		}
		close(w.done)
		q.works[0], w = nil, nil
		if q.works = q.works[1:]; len(q.works) > 0 {
			w = q.works[0]
		}
		q.unlock()
	}
}

// run runs the op, and gives its error the op's name and the line that queued it.
func (w *work) run(b backend.Backend) (interrupted bool, err error) {
	op, origin := w.launch.Op.Name(), ""
	if w.where.Line != 0 {
		origin = " (queued at " + w.where.String() + ")"
	}
	defer func() { // on this goroutine, a kernel's fault would end the process
		if fault := recover(); fault != nil {
			err = status.Errorf(status.Internal, op, "%v%s", fault, origin)
		}
	}()
	if !w.launch.Cancel.Cancelled() {
		if err = b.Run(&w.launch); err == nil {
			return false, nil
		}
		if code := status.CodeOf(err); code != status.Cancelled {
			return false, status.Errorf(code, op, "%w%s", err, origin)
		}
	}
	return true, status.Errorf(status.Aborted, op, "an interrupt came before this was computed%s", origin)
}

func identity(buffer backend.Buffer) *byte { return (*byte)(reflect.ValueOf(buffer).UnsafePointer()) }

func (q *queue) poison(views []backend.View, err error) {
	if q.poisoned == nil {
		q.poisoned = map[weak.Pointer[byte]]error{}
	}
	for _, view := range views {
		buffer := identity(view.Buffer)
		q.poisoned[weak.Make(buffer)] = err
		runtime.AddCleanup(buffer, q.forget, weak.Make(buffer))
	}
}

func (q *queue) forget(buffer weak.Pointer[byte]) {
	q.mu.Lock()
	defer q.unlock()
	delete(q.poisoned, buffer)
}

func (q *queue) poisonOf(views []backend.View) error {
	for i := 0; i < len(views) && len(q.poisoned) > 0; i++ {
		if err := q.poisoned[weak.Make(identity(views[i].Buffer))]; err != nil {
			return err
		}
	}
	return nil
}

// report returns and clears the pending failure, or else returns the error
// that kept one of the views from being computed.
func (q *queue) report(views ...backend.View) error {
	failure, interrupted := q.failure, q.interrupted
	if interrupted && len(q.works) > 0 { // the interrupted cell's updates may still be queued
		return q.poisonOf(views)
	}
	q.failure, q.interrupted = nil, false
	if failure != nil && !interrupted {
		return failure
	}
	return q.poisonOf(views)
}

// settle waits for what is queued now, and then returns what report does.
func (q *queue) settle(cancel backend.Canceller, views ...backend.View) error {
	if !q.active.Load() {
		return nil
	}
	q.mu.Lock()
	defer q.unlock()
	if n := len(q.works); n > 0 {
		if err := q.await(q.works[n-1], cancel); err != nil {
			return err
		}
	}
	if cancel.Cancelled() { // the reader ends, whether or not the interrupt reached the work first
		return status.Errorf(status.Cancelled, "", "interrupted")
	}
	return q.report(views...)
}

// Read implements [backend.Backend].
func (d *Device) Read(data any, src backend.View, cancel backend.Canceller) error {
	if err := d.queue.settle(cancel, src); err != nil {
		return err
	}
	return d.Backend.Read(data, src, cancel)
}

// Sync implements [backend.Backend].
func (d *Device) Sync(cancel backend.Canceller) error {
	if err := d.queue.settle(cancel); err != nil {
		return err
	}
	return d.Backend.Sync(cancel)
}

// Free implements [backend.Backend].
func (d *Device) Free(buffer backend.Buffer) {
	if q := &d.queue; q.active.Load() {
		q.mu.Lock()
		defer q.unlock()
		if n := len(q.works); n > 0 {
			q.works[n-1].frees = append(q.works[n-1].frees, buffer)
			return
		}
	}
	d.Backend.Free(buffer)
}
