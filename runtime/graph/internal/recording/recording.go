// Package recording hands a device the kernel launches of a compiled function as one script, which
// a GPU replays as a CUDA graph and a worker on a single message.
package recording

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Routine is a fixed sequence of ops on one device.
type Routine struct {
	Device *devices.Device
	// Held are the constants and variables that it uses, among nils, and Written the variables that it updates.
	Held, Written []*eager.Tensor
	Parameters    []backend.Spec
	// Run calls eager.Replay for each op, with proxies in place of the device and of Held, and returns the results.
	Run func(device *devices.Device, held, arguments []*eager.Tensor) []*eager.Tensor
}

// A Recording is a routine that its device queues as a whole.
type Recording struct {
	backend.Recording
	device        *devices.Device
	held, written []*eager.Tensor
	buffers       []backend.Buffer // where the held tensors lay
	results       []backend.Spec
}

const recordOp = "Compile"

// Record prepares a routine, and changes no value. Its ops are dispatched to a
// device that only notes them, so views, snapshots and literals act as they always do.
func Record(routine Routine) (_ *Recording, err error) {
	defer status.Catch(&err)
	r := &Recording{device: routine.Device, written: routine.Written}
	r.held = slices.DeleteFunc(slices.Clone(routine.Held), func(t *eager.Tensor) bool { return t == nil })
	unlock := eager.Lock(recordOp, r.written, r.held)
	defer unlock()
	for _, t := range r.held {
		r.buffers = append(r.buffers, t.View().Buffer)
	}
	s := &scriptWriter{Backend: r.device.Backend}
	proxy := devices.New(s)
	var arguments []*eager.Tensor
	for _, spec := range routine.Parameters {
		view := proxy.NewBuffer(recordOp, spec)
		s.Arguments, arguments = append(s.Arguments, view), append(arguments, eager.New(proxy, view))
	}
	for _, t := range routine.Run(proxy, r.proxies(proxy, routine.Held), arguments) {
		if t.Device() != proxy || slices.Contains(t.Layout().Strides, 0) {
			refuseToRecord("a result is on another device, or is broadcast")
		}
		s.Results, r.results = append(s.Results, t.View()), append(r.results, t.Spec())
	}
	if len(s.Launches) <= len(s.Arguments)+len(s.Results)+1 && !r.device.IsRemote() { // a worker copies neither
		refuseToRecord("the copies in and out would cost more than is saved")
	}
	r.Recording, err = r.device.Backend.(backend.Recorder).Record(&s.Script)
	devices.Check(recordOp, err)
	return r, nil
}

func refuseToRecord(reason string) {
	panic(status.Errorf(status.Unimplemented, recordOp, "cannot record: %s", reason))
}

// proxies returns tensors of another device that have the buffers of the held ones.
func (r *Recording) proxies(proxy *devices.Device, held []*eager.Tensor) []*eager.Tensor {
	proxies, variables := make([]*eager.Tensor, len(held)), map[*eager.Variable]*eager.Tensor{}
	for i, t := range held {
		if t == nil {
			continue
		}
		view := t.View()
		switch {
		case t.Device() == devices.Host && devices.IsLiteral(view.Buffer):
			proxies[i] = t
		case t.Device() != r.device || view.DType == backend.String:
			refuseToRecord("it uses the host's memory, or another device's")
		case t.Variable() == nil:
			proxies[i] = eager.New(proxy, view)
		default:
			if variables[t.Variable()] == nil {
				variables[t.Variable()] = eager.New(proxy, view).AsVariable()
			}
			proxies[i] = variables[t.Variable()]
		}
	}
	return proxies
}

// Replay runs the routine, and returns new tensors that the caller holds. It
// does nothing, and returns false, if the recording no longer stands for the routine.
func (r *Recording) Replay(arguments []*eager.Tensor) (results []*eager.Tensor, ok bool) {
	unlock := eager.Lock(recordOp, r.written, r.held, arguments)
	defer unlock()
	for i, t := range r.held {
		if t.View().Buffer != r.buffers[i] {
			return nil, false
		}
	}
	in, out := make([]backend.View, len(arguments)), make([]backend.View, len(r.results))
	for i, t := range arguments {
		in[i] = t.View()
	}
	for i, spec := range r.results {
		out[i] = r.device.NewBuffer(recordOp, spec)
	}
	ok, err := r.Recording.Replay(in, out)
	devices.Check(recordOp, err)
	for _, view := range out {
		if ok {
			results = append(results, eager.New(r.device, view))
		} else {
			r.device.Free(view.Buffer)
		}
	}
	return results, ok
}

// A scriptWriter is a backend that writes a script for another.
type scriptWriter struct {
	backend.Backend
	backend.Script
}

func (*scriptWriter) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	if dtype == backend.String {
		refuseToRecord("strings stay on the host")
	}
	return &backend.Slot{DType: dtype, Len: n}, nil
}

func (*scriptWriter) Free(backend.Buffer) {}

func (s *scriptWriter) Supports(op backend.Op, in []backend.Spec) bool {
	if !s.Backend.Supports(op, in) {
		refuseToRecord(op.Name() + " goes through the CPU")
	}
	return true
}

func (s *scriptWriter) Run(l *backend.Launch) error {
	s.Launches = append(s.Launches, backend.Launch{Op: l.Op, In: slices.Clone(l.In), Out: slices.Clone(l.Out), Cancel: (*scope.Task)(nil)})
	return nil
}

func (*scriptWriter) Write(backend.View, any) error {
	return status.Errorf(status.Unimplemented, recordOp, "cannot record an upload")
}

func (*scriptWriter) Read(any, backend.View, backend.Canceller) error {
	return status.Errorf(status.Unimplemented, recordOp, "cannot record a read")
}
