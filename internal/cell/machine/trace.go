package machine

import (
	"bytes"
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/internal/scope"
)

// A Mention is a variable that a function's body names. A trace that runs the
// function holds only while the variable's own bytes stay the same.
type Mention struct {
	Name   string
	Layout reflect.Type
	// Address is nil for a captured variable, whose address each closure has.
	Address unsafe.Pointer
}

// watch makes a trace depend on the variable at an address.
func (m Mention) watch(trace scope.Trace, address unsafe.Pointer) {
	trace.Depend(address, func() scope.Guard {
		// A typed copy keeps what the variable points to alive, so no address is used again.
		copied := reflect.New(m.Layout)
		copied.Elem().Set(reflect.NewAt(m.Layout, address).Elem())
		then := unsafe.Slice((*byte)(copied.UnsafePointer()), m.Layout.Size())
		now := unsafe.Slice((*byte)(address), m.Layout.Size())
		return scope.Guard{What: "the variable " + m.Name, Holds: func() bool { return bytes.Equal(then, now) }}
	})
}

// watchCaptured makes an open trace depend on a closure's variables. Those of a closure
// made during that trace are its own locals, or else are its maker's and watched already.
func (c *Code) watchCaptured(madeIn scope.Trace, captured []reflect.Value) {
	if trace := scope.Tracing(); trace != nil && trace != madeIn {
		for i, mention := range c.Captures {
			mention.watch(trace, captured[i].UnsafePointer())
		}
	}
}

// load returns the slot's definition, on which an open trace then depends.
func (s *Slot) load() *definition {
	d := s.definition.Load()
	if trace := scope.Tracing(); trace != nil {
		function := *d.function
		trace.Depend(s, func() scope.Guard {
			what := "a function"
			if d.code != nil {
				what = "the function " + d.code.Name
			}
			return scope.Guard{What: what, Holds: func() bool { return s.definition.Load() == d && *d.function == function }}
		})
	}
	return d
}
