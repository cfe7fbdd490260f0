package machine

import (
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/internal/cell/rtype"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/internal/watch"
)

func init() { watch.LockMap = lockMap }

// A Mention is a variable that a function's body names. A trace that runs the
// function holds only while the variable, and what it leads to, stay the same.
type Mention struct {
	Name string
	Form *watch.Form
	// Address is nil for a captured variable, whose address each closure has.
	Address unsafe.Pointer
	// IsReceiver marks what a method value captures, which is a value and not a variable.
	IsReceiver bool
}

// watch makes a trace depend on the variable at an address.
func (m Mention) watch(trace scope.Trace, address unsafe.Pointer) {
	type variable struct {
		address unsafe.Pointer
		form    *watch.Form
	}
	trace.Depend(variable{address, m.Form}, func() scope.Guard { return watch.Guard("the variable "+m.Name, address, m.Form) })
}

// watchCaptured makes an open trace depend on a closure's variables. Those of a closure
// made during that trace are its own locals, or else are its maker's and watched already.
func (c *Code) watchCaptured(madeIn scope.Trace, captured []reflect.Value) {
	trace := scope.Tracing()
	if trace == nil || trace == madeIn {
		return
	}
	for i, mention := range c.Captures {
		if !mention.IsReceiver {
			mention.watch(trace, captured[i].UnsafePointer())
			continue
		}
		trace.Depend(&captured[i], func() scope.Guard {
			return watch.Guard("the receiver of "+mention.Name, rtype.Address(captured[i]), mention.Form)
		})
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
