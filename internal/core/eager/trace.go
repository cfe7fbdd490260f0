package eager

import (
	"github.com/gonabla/gonabla/internal/core/scope"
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

// Effect is a side effect on Go state, such as logging a loss. It calls f with the inputs, of which some may be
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
