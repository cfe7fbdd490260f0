package eager

import (
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Tracer is the outermost handler while a function is traced or compiled. It records
// each op, and answers it with symbols: tensors that have a layout but no values yet.
type Tracer interface {
	Interceptor
	// Effect records a call of f, to be made with the values of the inputs. wanted may be nil.
	Effect(name string, wanted func() bool, f func([]*Tensor), inputs []*Tensor)
	// NewVariable records the making of a variable, or returns nil to have it made at once.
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
// nil. Under a tracer it is called when the ops run instead, in order with the other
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

// Literal returns the bits of a scalar that travels by value.
func (t *Tensor) Literal() (bits backend.Literal, ok bool) {
	if t.guard() != nil || len(t.spec.Shape) > 0 || !isLiteral(t.storage.buffer) {
		return bits, false
	}
	return *t.storage.buffer.(*backend.Literal), true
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
