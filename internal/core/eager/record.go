package eager

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Routine is a fixed row of ops on one device.
type Routine struct {
	Device *Device
	// Held are the constants and variables that it uses, among nils, and Written the variables that it updates.
	Held, Written []*Tensor
	Parameters    []backend.Spec
	// Run calls Replay for each op, with doubles in place of the device and of Held, and returns the results.
	Run func(device *Device, held, arguments []*Tensor) []*Tensor
}

// A Recording is a routine that its device queues as a whole.
type Recording struct {
	backend.Recording
	device        *Device
	held, written []*Tensor
	buffers       []backend.Buffer // where the held tensors lay
	results       []backend.Spec
}

// CanRecord reports whether the device is a [backend.Recorder].
func (d *Device) CanRecord() bool {
	_, ok := d.Backend.(backend.Recorder)
	return ok
}

const recordOp = "Compile"

// Record prepares a routine, and changes no value. Its ops are dispatched to a
// device that only notes them, so views, snapshots and literals act as they always do.
func Record(routine Routine) (_ *Recording, err error) {
	defer status.Catch(&err)
	r := &Recording{device: routine.Device, written: routine.Written}
	r.held = slices.DeleteFunc(slices.Clone(routine.Held), func(t *Tensor) bool { return t == nil })
	defer r.acquire(nil).unlock()
	for _, t := range r.held {
		r.buffers = append(r.buffers, t.view().Buffer)
	}
	s := &scribe{Backend: r.device.Backend}
	double := &Device{Backend: s}
	var arguments []*Tensor
	for _, spec := range routine.Parameters {
		view := double.alloc(recordOp, spec)
		s.Arguments, arguments = append(s.Arguments, view), append(arguments, New(double, spec, view.Buffer))
	}
	for _, t := range routine.Run(double, r.doubles(double, routine.Held), arguments) {
		if t.Device() != double || slices.Contains(t.strides, 0) {
			refuseToRecord("a result is on another device, or is broadcast")
		}
		s.Results, r.results = append(s.Results, t.view()), append(r.results, t.spec)
	}
	if len(s.Launches) <= len(s.Arguments)+len(s.Results)+1 && !r.device.IsRemote() { // a worker copies neither
		refuseToRecord("the copies in and out would cost more than is saved")
	}
	r.Recording, err = r.device.Backend.(backend.Recorder).Record(&s.Script)
	check(recordOp, err)
	return r, nil
}

func refuseToRecord(reason string) {
	panic(status.Errorf(status.Unimplemented, recordOp, "cannot record: %s", reason))
}

// doubles returns tensors of another device that have the buffers of the held ones.
func (r *Recording) doubles(double *Device, held []*Tensor) []*Tensor {
	doubles, variables := make([]*Tensor, len(held)), map[*Variable]*Tensor{}
	for i, t := range held {
		if t == nil {
			continue
		}
		view := t.view()
		switch {
		case t.Device() == Host && isLiteral(view.Buffer):
			doubles[i] = t
		case t.Device() != r.device || view.DType == backend.String:
			refuseToRecord("it uses the host's memory, or another device's")
		case t.variable == nil:
			doubles[i] = New(double, t.spec, view.Buffer)
			doubles[i].strides, doubles[i].offset = t.strides, t.offset
		default:
			if variables[t.variable] == nil {
				variables[t.variable] = adoptAsVariable(New(double, t.spec, view.Buffer))
			}
			doubles[i] = variables[t.variable]
		}
	}
	return doubles
}

// acquire locks the variables that a replay touches, and moves the snapshots of
// those that it writes out of the way. The caller unlocks the result.
func (r *Recording) acquire(arguments []*Tensor) (locked *Call) {
	c := new(Call)
	for i, group := range [][]*Tensor{r.written, r.held, arguments} {
		for _, t := range group {
			if v := t.guard(); v != nil {
				c.locks = append(c.locks, lock{v, i == 0})
			}
		}
	}
	c.lock()
	defer func() {
		if locked == nil { // there was no room for a copy
			c.unlock()
		}
	}()
	for _, t := range r.written {
		t.detachSnapshots(recordOp)
	}
	return c
}

// Replay runs the routine, and returns new tensors that the caller holds. It
// does nothing, and returns false, if the recording no longer stands for the routine.
func (r *Recording) Replay(arguments []*Tensor) (results []*Tensor, ok bool) {
	defer r.acquire(arguments).unlock()
	for i, t := range r.held {
		if t.view().Buffer != r.buffers[i] {
			return nil, false
		}
	}
	in, out := make([]backend.View, len(arguments)), make([]backend.View, len(r.results))
	for i, t := range arguments {
		in[i] = t.view()
	}
	for i, spec := range r.results {
		out[i] = r.device.alloc(recordOp, spec)
	}
	ok, err := r.Recording.Replay(in, out)
	check(recordOp, err)
	for _, view := range out {
		if ok {
			results = append(results, New(r.device, view.Spec, view.Buffer))
		} else {
			r.device.Free(view.Buffer)
		}
	}
	return results, ok
}

// A scribe is a backend that writes a script for another.
type scribe struct {
	backend.Backend
	backend.Script
}

func (*scribe) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	if dtype == backend.String {
		refuseToRecord("strings stay on the host")
	}
	return &backend.Slot{DType: dtype, Len: n}, nil
}

func (*scribe) Free(backend.Buffer) {}

func (s *scribe) Supports(op backend.Op, in []backend.Spec) bool {
	if !s.Backend.Supports(op, in) {
		refuseToRecord(op.Name() + " goes through the CPU")
	}
	return true
}

func (s *scribe) Run(l *backend.Launch) error {
	s.Launches = append(s.Launches, backend.Launch{Op: l.Op, In: slices.Clone(l.In), Out: slices.Clone(l.Out), Cancel: (*scope.Task)(nil)})
	return nil
}

func (*scribe) Write(backend.View, any) error {
	return status.Errorf(status.Unimplemented, recordOp, "cannot record an upload")
}

func (*scribe) Read(any, backend.View, backend.Canceller) error {
	return status.Errorf(status.Unimplemented, recordOp, "cannot record a read")
}
