package eager

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A symbol is the buffer of a tensor whose op has been recorded and not run.
//
// Under graph.Trace it never gets a value. Under graph.Compile it is pending, like a future:
// it gets its value when the recorded ops run. The tensor itself never changes, so
// tapes keep recognising it, and other goroutines may be using it meanwhile.
// Under gradients.Vmap it stands for each row of another tensor.
type symbol struct {
	// meaning is whatever the tracer needs to find the op. For a pending symbol, that is its scope.Trace and index.
	meaning any
	index   int
	parts   []*Tensor // the components, if they differ in shape
	value   atomic.Pointer[Tensor]
}

// An example is the meaning of a symbol under gradients.Vmap. It holds a reference to its batch.
type example interface{ Release() }

// NewSymbol returns a tensor that stands for a value in a graph.
func NewSymbol(device *devices.Device, layout backend.View, meaning any) *Tensor {
	both := &struct {
		Tensor
		symbol symbol
	}{symbol: symbol{meaning: meaning}}
	t := &both.Tensor
	t.spec, t.strides, t.offset = layout.Spec, layout.Strides, layout.Offset
	t.own.buffer, t.own.device, t.storage = &both.symbol, device, &t.own
	return t
}

// NewPending returns a symbol that the trace resolves when it is flushed, if it is still held.
func NewPending(device *devices.Device, layout backend.View, trace scope.Trace, index int) *Tensor {
	t := NewSymbol(device, layout, trace)
	t.own.buffer.(*symbol).index = index
	return t
}

func (t *Tensor) symbol() *symbol {
	switch {
	case t.variable != nil:
		return t.variable.symbol
	case t.storage == nil || t.storage.owner.Load() != nil: // a snapshot's buffer may be changing
		return nil
	}
	s, _ := t.storage.buffer.(*symbol)
	return s
}

// Symbol returns what a symbol stands for. It is nil for a tensor that has a value.
func (t *Tensor) Symbol() any {
	if s := t.symbol(); s != nil && s.value.Load() == nil {
		return s.meaning
	}
	return nil
}

// PendingIndex returns the index that NewPending was given.
func (t *Tensor) PendingIndex() int { return t.symbol().index }

// MadeBy reports whether the tensor is or was a pending symbol of the trace.
func (t *Tensor) MadeBy(trace scope.Trace) bool {
	s := t.symbol()
	return s != nil && s.meaning == any(trace)
}

// Held reports whether anything may still use the tensor. What user code has seen always is held.
func (t *Tensor) Held() bool { return t.storage == nil || t.storage.others.Load() >= 0 }

// Resolve gives a pending symbol its value, and with it the caller's reference to that.
func (t *Tensor) Resolve(value *Tensor) { t.symbol().value.Store(value) }

// Resolved returns the value of a symbol that has one, and any other tensor itself.
func (t *Tensor) Resolved() *Tensor {
	if s := t.symbol(); s != nil {
		if value := s.value.Load(); value != nil {
			return value
		}
	}
	return t
}

// free is called when the symbol's last reference is released.
func (s *symbol) free() {
	if value := s.value.Load(); value != nil {
		value.Release()
	} else if e, ok := s.meaning.(example); ok {
		e.Release()
	}
}

// lookUp returns the tensor that holds t's elements, or nil if there is none. It first runs
// the deferred ops that make t or, if t is a variable, that may read or write it.
func (t *Tensor) lookUp(state *scope.State) *Tensor {
	if t.variable != nil {
		if trace := state.Tracing(); trace != nil && !trace.Flush() {
			return nil
		}
		t.variable.Deferred.Await(nil, false)
	}
	s := t.symbol()
	if s == nil {
		return t
	}
	if trace, isPending := s.meaning.(scope.Trace); isPending && s.value.Load() == nil {
		trace.Flush()
	}
	return s.value.Load()
}

// value is lookUp that panics in the name of op. Whatever touches a buffer must go through it.
func (t *Tensor) value(op string, state *scope.State) *Tensor {
	value := t.lookUp(state)
	if value == nil {
		panic(NoValueError(op, t, state.Tracing() != nil))
	}
	return value
}

// Value returns the tensor that holds t's elements, and panics in the name of op if there is none.
func (t *Tensor) Value(op string) *Tensor { return t.value(op, scope.Current()) }

// HasValue reports whether the tensor can be read.
func (t *Tensor) HasValue() bool { return t.lookUp(scope.Current()) != nil }

// inputValues returns the call's inputs with values in place of symbols, or nil if there is no symbol.
func (c *Call) inputValues() (values []*Tensor) {
	for i, t := range c.Inputs {
		value := t.value(c.Op.Name(), c.State)
		if i < c.writes {
			value.variable.Deferred.Await(nil, true)
		}
		if value != t {
			if values == nil {
				values = slices.Clone(c.Inputs)
			}
			values[i] = value
		}
	}
	return values
}

// NoValueError is the error of using a tensor's value during a trace, or a symbol after its trace.
func NoValueError(op string, t *Tensor, tracing bool) error {
	where := ""
	if position := scope.Caller().String(); position != "" {
		where = " (" + position + ")"
	}
	refuse := func(format string) error { return status.Errorf(status.FailedPrecondition, op, format, t.spec, where) }
	if _, ok := t.Symbol().(example); ok {
		return refuse("this %v stands for each example of a Vmap, so it has no one value%s; choose with tensor.Where in place of a branch, or return it as a result")
	}
	if _, wasPending := t.Symbol().(scope.Trace); wasPending {
		return refuse("this %v was made in a compiled function, and has no value outside it%s; return it as a result, or call tensor.Sync at the function's end")
	}
	if tracing {
		return refuse("this %v has no value while its function is being traced%s; branch with graph.Cond, loop with graph.While, or return the tensor and read it outside")
	}
	return refuse("this %v was made in a traced function or branch, and has no value outside it%s; return it as a result")
}
