package eager

import (
	"github.com/gonabla/gonabla/internal/profile"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Tracer is the outermost handler while a function is traced. It runs no op,
// and answers each with symbols: tensors that have a layout but no values.
type Tracer interface {
	Interceptor
	// Effect records a call of f, to be made with the values of the inputs. wanted may be nil.
	Effect(name string, wanted func() bool, f func([]*Tensor), inputs []*Tensor)
	// NewVariable records the making of a variable.
	NewVariable(op string, initial *Tensor) *Tensor
}

// OpenTracer returns the tracer among the calling goroutine's handlers, or nil.
func OpenTracer() Tracer {
	if handlers := scope.Current().Handlers; len(handlers) > 0 {
		if tracer, ok := handlers[0].(Tracer); ok && !tracer.Closed() {
			return tracer
		}
	}
	return nil
}

// Effect calls f, which changes Go state, with the inputs, of which some may be
// nil. In a trace it is called on each replay instead, in order with the other
// effects but perhaps after later ops, so it must use no variable but its inputs.
// It must retain the tensors that it keeps.
func Effect(name string, f func([]*Tensor), inputs ...*Tensor) { EffectWhile(name, nil, f, inputs...) }

// EffectWhile is Effect for an f that does nothing unless wanted holds. It is called
// in order with the ops, and may use any variable.
func EffectWhile(name string, wanted func() bool, f func([]*Tensor), inputs ...*Tensor) {
	if tracer := OpenTracer(); tracer != nil {
		tracer.Effect(name, wanted, f, inputs)
	} else {
		f(inputs)
	}
}

// A symbol is the buffer of a tensor that has no values.
type symbol struct {
	meaning any
	parts   []*Tensor // the components, if they differ in shape
}

// free is called when the symbol's last holder lets go.
func (s *symbol) free() {}

// NewSymbol returns a tensor that stands for a value in a trace.
func NewSymbol(device *Device, layout backend.View, meaning any) *Tensor {
	t := New(device, layout.Spec, &symbol{meaning: meaning})
	t.strides, t.offset = layout.Strides, layout.Offset
	t.own.others.Store(1 << 62) // there is nothing to free
	return t
}

// NewSymbolicVariable returns a variable that stands for one that each replay makes.
func NewSymbolicVariable(device *Device, spec backend.Spec, meaning any) *Tensor {
	t := adoptAsVariable(NewSymbol(device, backend.View{Spec: spec}, meaning))
	t.variable.meaning = meaning
	return t
}

// Symbol returns what a symbol stands for, and nil for any other tensor.
func (t *Tensor) Symbol() any {
	switch {
	case t.variable != nil:
		return t.variable.meaning
	case t.storage == nil || t.storage.owner.Load() != nil: // a snapshot's buffer may be changing
		return nil
	}
	if s, ok := t.storage.buffer.(*symbol); ok {
		return s.meaning
	}
	return nil
}

// Literal returns the bits of a scalar that travels by value.
func (t *Tensor) Literal() (bits backend.Literal, ok bool) {
	if t.guard() != nil || len(t.spec.Shape) > 0 || !isLiteral(t.storage.buffer) {
		return bits, false
	}
	return *t.storage.buffer.(*backend.Literal), true
}

// needValue refuses to read a symbol, or a variable that a trace would take for a constant.
func (t *Tensor) needValue(op string, state *scope.State) {
	if t.Symbol() != nil || t.variable != nil && state.Tracing() != nil {
		panic(NoValueError(op, t, state.Tracing() != nil))
	}
}

// NoValueError is the error of using a tensor's value during a trace, or a symbol after its trace.
func NoValueError(op string, t *Tensor, tracing bool) error {
	where := ""
	if position := scope.Caller().String(); position != "" {
		where = " (" + position + ")"
	}
	if tracing {
		return status.Errorf(status.FailedPrecondition, op,
			"this %v has no value while its function is being traced%s; branch with graph.Cond, loop with graph.While, or return the tensor and read it outside",
			t.spec, where)
	}
	return status.Errorf(status.FailedPrecondition, op,
		"this %v was made in a traced function or branch, and has no value outside it%s; return it as a result", t.spec, where)
}

// Alias returns a new tensor with the memory of t, which is no variable. The caller holds it.
func (t *Tensor) Alias() *Tensor {
	t.Retain()
	return &Tensor{spec: t.spec, strides: t.strides, offset: t.offset, storage: t.storage}
}

// Placement returns the device of the call's output i.
func (c *Call) Placement(i int) *Device {
	switch def := c.Op.Def(); {
	case def == packDef:
		return c.namedDevice()
	case def == unpackDef:
		return c.namedDevice().Components()[i]
	case def == transferDef:
		return Open("To", c.Op.Attr("device").(string))
	case def.View != nil || def == readOp.Def() || def == identityNDef:
		return c.Inputs[i].Device()
	}
	return c.placement()
}

// ScopeDevice returns the device of a handler that OnDevice opened, or nil for any other.
func ScopeDevice(h scope.Handler) *Device {
	if s, ok := h.(*deviceScope); ok {
		return s.device
	}
	return nil
}

// Replay runs a recorded call, which no handler sees, and fills outputs. If the op has
// fewer than that, they are followed by what the call overwrote, as for KeepOverwritten.
func Replay(op backend.Op, device *Device, keepOverwritten bool, inputs, outputs []*Tensor) {
	state := scope.Current()
	if state.Task.Cancelled() {
		scope.Exit()
	}
	if device == nil && !profile.Active() {
		if output := runSmall(op, inputs); output != nil {
			outputs[0] = output
			return
		}
	}
	c := calls.Get().(*Call)
	c.Op, c.state, c.Device, c.KeepOverwritten, c.writes = op, state, device, keepOverwritten, 0
	if writes := op.Def().Writes; writes != nil {
		c.writes = writes(len(inputs))
	}
	c.Inputs = append(c.Inputs, inputs...)
	c.execute()
	copy(outputs[copy(outputs, c.Outputs):], c.Overwritten)
	c.recycle()
}
