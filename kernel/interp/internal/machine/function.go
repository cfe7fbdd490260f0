package machine

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// Code is the body of one interpreted function.
type Code struct {
	// Name and Source place it in tracebacks. Source is nil for code that the
	// user did not write, which tracebacks leave out.
	Name   string
	Source *syntax.Source
	// Wrapper marks a function that only forwards its call, and so is invisible
	// to recover.
	Wrapper bool
	// IsErrorMethod marks a method named Error.
	IsErrorMethod bool
	Results       []reflect.Type

	// Compile returns yaegi's function, which takes the captured
	// variables and then the arguments. It is called when the code is to run and has no body.
	Compile func() (reflect.Value, error)

	body atomic.Pointer[body]
}

func refusal(reason string) body {
	return func([]reflect.Value) []reflect.Value {
		abort(&Failure{Kind: Refused, Message: reason})
		return nil
	}
}

// Value returns a function value that runs the code with the captured variables.
func (c *Code) Value(signature reflect.Type, captured []reflect.Value) reflect.Value {
	return reflect.MakeFunc(signature, func(arguments []reflect.Value) []reflect.Value { return c.call(captured, arguments) })
}

// A Slot is what calls of a top-level function go through, which is how a
// redefinition reaches older callers.
type Slot struct {
	definition atomic.Pointer[definition]
	forwarder  reflect.Value
}

type definition struct {
	// function points to the function value. If that is code's, calls take a short cut.
	function *unsafe.Pointer
	code     *Code
}

// NewSlot returns a slot that has no definition yet.
func NewSlot(signature reflect.Type) *Slot {
	s := new(Slot)
	s.forwarder = reflect.MakeFunc(signature, func(arguments []reflect.Value) []reflect.Value {
		d := s.definition.Load()
		if d.code != nil {
			return d.code.call(nil, arguments)
		}
		return rtype.FuncAt(signature, notNil(*d.function)).Call(arguments)
	})
	return s
}

// SetCode makes later calls run code.
func (s *Slot) SetCode(code *Code) {
	s.definition.Store(&definition{new(rtype.FuncPointer(code.Value(s.forwarder.Type(), nil))), code})
}

// SetVariable makes later calls go to the function in the variable at an address.
func (s *Slot) SetVariable(address unsafe.Pointer) {
	s.definition.Store(&definition{function: (*unsafe.Pointer)(address)})
}

// Forwarder returns a function that calls whatever the slot holds at the time.
func (s *Slot) Forwarder() reflect.Value { return s.forwarder }

// Current returns the function that the slot holds now. So old := f keeps the
// old function when f is redefined, as it would if f were a variable.
func (s *Slot) Current() unsafe.Pointer { return *s.definition.Load().function }

// MakeClosure returns a helper that binds captured variables to code.
func MakeClosure(helper, signature reflect.Type, code *Code) reflect.Value {
	return reflect.MakeFunc(helper, func(captured []reflect.Value) []reflect.Value {
		return pointerResult(rtype.FuncPointer(code.Value(signature, captured)))
	})
}

// Unavailable returns a stand-in for a compiled function that cannot be reached.
func Unavailable(signature reflect.Type, reason string) reflect.Value {
	return reflect.MakeFunc(signature, refusal(reason))
}

func pointerResult(p unsafe.Pointer) []reflect.Value { return []reflect.Value{reflect.ValueOf(p)} }
