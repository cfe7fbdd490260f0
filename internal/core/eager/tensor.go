// Package eager is the machinery under the public tensor package: what a tensor
// is made of, the one dispatch point, devices, variables and the rules of memory.
// It knows no particular op, apart from the few that move values about.
package eager

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Tensor is a layout over a storage, or else a variable. The public
// tensor.Tensor has the same fields, so none of them may be exported.
type Tensor struct {
	spec     backend.Spec
	strides  []int
	offset   int
	storage  *storage // nil for a variable
	variable *Variable
	mark     Mark
	lineage  atomic.Pointer[lineage]
	own      storage // what storage points to, unless the tensor is a view
}

// A storage is a buffer that a tensor shares with its views.
type storage struct {
	buffer backend.Buffer
	device *Device
	// others counts the holders after the first. At -1 the buffer is freed. A
	// holder that never lets go, as user code does not, leaves it to the collector.
	others atomic.Int64
	// owner is set while the buffer is still a variable's. It is then read under that variable's lock.
	owner atomic.Pointer[Variable]
}

// A Mark lets one handler recognise a tensor that it saw made, without a map.
type Mark struct {
	// Owner identifies the handler. It is 0 if the tensor is not marked.
	Owner uint64
	Index int
}

// New returns a dense tensor that takes over a buffer of the device.
func New(device *Device, spec backend.Spec, buffer backend.Buffer) *Tensor {
	t := &Tensor{spec: spec}
	t.own.buffer, t.own.device, t.storage = buffer, device, &t.own
	return t
}

// NewLiteral returns a rank-0 tensor that takes no device memory.
func NewLiteral(device *Device, dtype backend.DType, value backend.Literal) *Tensor {
	both := &struct {
		Tensor
		value backend.Literal
	}{value: value}
	t := &both.Tensor
	t.spec.DType, t.own.buffer, t.own.device, t.storage = dtype, &both.value, device, &t.own
	return t
}

// FromHost returns a tensor with a copy of data, a slice of the dtype's Go type.
func FromHost(op string, device *Device, spec backend.Spec, data any) *Tensor {
	view := device.alloc(op, spec)
	check(op, device.Write(view, data))
	return New(device, spec, view.Buffer)
}

// Spec returns the dtype and the shape, which must not be modified.
func (t *Tensor) Spec() backend.Spec { return t.spec }

// Layout returns the tensor's view, without its buffer.
func (t *Tensor) Layout() backend.View {
	return backend.View{Spec: t.spec, Offset: t.offset, Strides: t.strides}
}

// Device returns where the tensor is.
func (t *Tensor) Device() *Device {
	if t.variable != nil {
		return t.variable.device.Load()
	}
	return t.storage.device
}

// Variable returns the tensor's mutable state, or nil if it is not a variable.
func (t *Tensor) Variable() *Variable { return t.variable }

// ReadFrom returns the variable whose present value the tensor is, or is a view of. It may be nil.
func (t *Tensor) ReadFrom() *Variable { return t.guard() }

// Mark returns the tensor's mark. It may be set only on the outputs of a call
// that is being intercepted, which no other goroutine has seen yet.
func (t *Tensor) Mark() *Mark { return &t.mark }

// Retain adds a holder of the tensor's memory. A handler that keeps a tensor
// after its Intercept returns, or shows it to user code, must call it.
func (t *Tensor) Retain() {
	if t.storage != nil {
		t.storage.others.Add(1)
	}
}

// Release drops a holder: a Retain, or the one that the tensor's maker has. The
// last one frees the memory, so only code that knows every use may call it.
func (t *Tensor) Release() {
	if t.storage != nil {
		t.storage.release()
	}
}

func (s *storage) release() {
	if s.others.Add(-1) != -1 {
		return
	}
	switch buffer := s.buffer.(type) {
	case *backend.Literal:
	case *symbol:
		buffer.free()
	default:
		s.device.Free(buffer)
	}
}

func isLiteral(buffer backend.Buffer) bool {
	_, ok := buffer.(*backend.Literal)
	return ok
}

// view returns the tensor's view. Its variable, if it has or is one, must be locked.
func (t *Tensor) view() backend.View {
	s := t.storage
	if s == nil {
		s = t.variable.current
	}
	return backend.View{Spec: t.spec, Buffer: s.buffer, Offset: t.offset, Strides: t.strides}
}

// guard returns the variable whose lock protects the tensor's buffer, if any.
func (t *Tensor) guard() *Variable {
	if t.variable != nil {
		return t.variable
	}
	return t.storage.owner.Load()
}

// Read waits for the tensor's elements, and returns them as a slice of its
// dtype's Go type. No handler sees it. If part is not nil, it picks what to read.
func (t *Tensor) Read(op string, part func(backend.View) backend.View) any {
	t = t.Unpacked(op)
	t = t.Value(op)
	t.NeedEven(op)
	if v := t.guard(); v != nil {
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	view := t.view()
	if part != nil {
		view = part(view)
	}
	return t.Device().read(op, view)
}

// check panics with a backend's error, under the op's name if it has none, or
// ends the goroutine if the error is its own cancellation.
func check(op string, err error) {
	if err == nil {
		return
	}
	failure, ok := err.(*status.Error)
	if !ok {
		failure = status.Errorf(status.CodeOf(err), op, "%w", err)
	}
	if failure.Code == status.Cancelled {
		scope.ExitIfCancelled()
	}
	if failure.Op == "" {
		named := *failure
		named.Op, failure = op, &named
	}
	panic(failure)
}
