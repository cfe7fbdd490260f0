// Package eager is the machinery under the public tensor package: what a tensor and a
// variable are made of, and dispatch, which takes each op through the list of stages in
// stages.go to a kernel. It knows no particular op, apart from the few that move values about.
//
// A parameter named op is the public function that the user called. Errors bear that name.
package eager

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/lineage"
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
	tag      lineage.Tag
	donated  *scope.State // the goroutine's, at the time of Donate
	own      storage      // what storage points to, unless the tensor is a view
}

// A storage is a buffer that a tensor shares with its views.
type storage struct {
	buffer backend.Buffer
	device *devices.Device
	// others is the reference count less one, so at -1 the buffer is freed. User code
	// never releases its references, which leaves the buffer to the garbage collector.
	others atomic.Int64
	// owner is set while the buffer is still a variable's. It is then read under that variable's lock.
	owner atomic.Pointer[Variable]
	// overwritten means that an op's output has taken the buffer over, so it is not this storage's to free.
	overwritten bool
}

// New returns a tensor that takes over a view's buffer, with a reference count of one.
func New(device *devices.Device, view backend.View) *Tensor {
	t := &Tensor{spec: view.Spec, strides: view.Strides, offset: view.Offset}
	t.own.buffer, t.own.device, t.storage = view.Buffer, device, &t.own
	return t
}

// NewLiteral returns a rank-0 tensor that takes no device memory.
func NewLiteral(device *devices.Device, dtype backend.DType, value backend.Literal) *Tensor {
	both := &struct {
		Tensor
		value backend.Literal
	}{value: value}
	t := &both.Tensor
	t.spec.DType, t.own.buffer, t.own.device, t.storage = dtype, &both.value, device, &t.own
	return t
}

// FromHost returns a tensor with a copy of data, a slice of the dtype's Go type.
func FromHost(op string, device *devices.Device, spec backend.Spec, data any) *Tensor {
	view := device.NewBuffer(op, spec)
	devices.Check(op, device.Write(view, data))
	return New(device, view)
}

// Spec returns the dtype and the shape, which must not be modified.
func (t *Tensor) Spec() backend.Spec { return t.spec }

// Layout returns the tensor's view, without its buffer.
func (t *Tensor) Layout() backend.View {
	return backend.View{Spec: t.spec, Offset: t.offset, Strides: t.strides}
}

// Device returns where the tensor is.
func (t *Tensor) Device() *devices.Device {
	if t.variable != nil {
		return t.variable.device.Load()
	}
	return t.storage.device
}

// Variable returns the tensor's mutable state, or nil if it is not a variable.
func (t *Tensor) Variable() *Variable { return t.variable }

// Retain adds a reference to the tensor's memory. A handler that keeps a tensor
// after its Intercept returns, or shows it to user code, must call it.
func (t *Tensor) Retain() {
	if t.storage != nil {
		t.storage.others.Add(1)
	}
}

// Release drops a reference: a Retain, or the one that the tensor was made with. The
// last one frees the memory, so only code that knows every use may call it.
func (t *Tensor) Release() {
	if t.donated != nil { // the op may have returned t, or a tape may have kept it
		t.donated = nil
	}
	if t.storage != nil {
		t.storage.release()
	}
}

// IsUnshared reports whether the caller's reference to the tensor's memory is the only one.
func (t *Tensor) IsUnshared() bool { return t.storage != nil && t.storage.others.Load() == 0 }

func (s *storage) release() {
	if s.others.Add(-1) != -1 || s.overwritten {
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

// View returns the tensor's layout and buffer. Its Owner, if it has one, must be locked.
func (t *Tensor) View() backend.View {
	s := t.storage
	if s == nil {
		s = t.variable.current
	}
	return backend.View{Spec: t.spec, Buffer: s.buffer, Offset: t.offset, Strides: t.strides}
}

// Owner returns the variable whose buffer the tensor shares, or nil. A write to that
// variable may change the buffer, so it is used only under the variable's lock.
func (t *Tensor) Owner() *Variable {
	if t.variable != nil {
		return t.variable
	}
	return t.storage.owner.Load()
}

// Borrow calls f with the tensor's View, while its Owner cannot be written. t must be a result of Value.
func (t *Tensor) Borrow(f func(backend.View)) {
	if v := t.Owner(); v != nil {
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	f(t.View())
}

// Read waits for the tensor's elements, and returns them as a slice of its
// dtype's Go type. No handler sees it. If part is not nil, it picks what to read.
func (t *Tensor) Read(op string, part func(backend.View) backend.View) (data any) {
	t = t.target(op).Value(op)
	t.NeedEven(op)
	t.Borrow(func(view backend.View) {
		if part != nil {
			view = part(view)
		}
		data = t.Device().Download(op, view)
	})
	return data
}

// Copy returns a dense copy of a tensor, which must be a result of Value. No handler sees it.
func (t *Tensor) Copy(op string) (copied *Tensor) {
	t.Borrow(func(view backend.View) { copied = New(t.Device(), t.Device().Clone(op, view)) })
	return copied
}

// Alias returns a new tensor with a reference to the memory of t, which is no variable.
func (t *Tensor) Alias() *Tensor { return t.AliasAs(t.Layout()) }

// AliasAs is Alias with another layout.
func (t *Tensor) AliasAs(layout backend.View) *Tensor {
	t.Retain()
	return &Tensor{spec: layout.Spec, strides: layout.Strides, offset: layout.Offset, storage: t.storage}
}

// IsAlias reports whether the tensor's memory was allocated for another.
func (t *Tensor) IsAlias() bool { return t.storage != &t.own }

// Literal returns the bits of a scalar that travels by value.
func (t *Tensor) Literal() (bits backend.Literal, ok bool) {
	if t.Owner() != nil || len(t.spec.Shape) > 0 || !devices.IsLiteral(t.storage.buffer) {
		return bits, false
	}
	return *t.storage.buffer.(*backend.Literal), true
}

// IsForeign reports whether the tensor lies in memory that its user owns, and so may change.
func (t *Tensor) IsForeign() bool {
	if t.Owner() != nil {
		return false
	}
	_, shared := t.storage.buffer.(interface{ Shared() })
	return shared
}

// CheckSpec panics unless a tensor can have the spec.
func CheckSpec(op string, spec backend.Spec) {
	s := backend.Signature{Op: readOp, In: []backend.Spec{spec}}
	if err := devices.Try(s.Infer); err != nil {
		panic(status.Errorf(status.InvalidArgument, op, "%s", err.(*status.Error).Message))
	}
}

// NilError is the error of an op that was given a nil tensor.
func NilError(op string) error { return status.Errorf(status.InvalidArgument, op, "a tensor is nil") }
