package machine

// While the debugger is on, functions are compiled with probes: one before each statement, where
// a goroutine may stop, and one wherever a local variable gets a value. Other code has none.

import (
	"go/token"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// Locals describes the variables of a function that has probes.
type Locals struct{ Variables []LocalVariable }

// A LocalVariable is in scope from From to To.
type LocalVariable struct {
	Name     string
	From, To token.Pos
	Type     *typemap.Ref
	// Declared is its type in a form that the session can compile expressions with, or nil.
	Declared any
}

// A Site is a statement of a function that has probes.
type Site struct {
	Source   *syntax.Source
	Line     int
	Position token.Pos
	// Breakpoint is the debugger's, to remember whether there is one here.
	Breakpoint atomic.Int64
}

// A record is what a call's probes have seen.
type record struct {
	locals *Locals
	site   *Site
	// addresses has where each variable is, or a copy of it, or nil for one that is still zero.
	addresses []unsafe.Pointer
}

// A Debugger is told of what happens in interpreted code, on the goroutine where it happens.
type Debugger interface {
	// Reached comes before a statement. isNewLine is false after another on the same line.
	Reached(at Activation, site *Site, isNewLine bool)
	// Failed comes when a panic has ended a goroutine.
	Failed(*Failure)
}

var debugger atomic.Pointer[Debugger]

// Attach makes d the process's debugger. With nil there is none.
func Attach(d Debugger) {
	if d == nil {
		debugger.Store(nil)
	} else {
		debugger.Store(&d)
	}
}

// Enter is the probe that starts a function.
func (l *Locals) Enter(f *Frame) {
	f.record = &record{locals: l, addresses: make([]unsafe.Pointer, len(l.Variables))}
}

// Reach is the probe before a statement.
func (s *Site) Reach(f *Frame) {
	r := f.record
	last := r.site
	wentBack := last != nil && s.Position <= last.Position
	if r.site = s; wentBack { // a loop declares its variables afresh
		for i, v := range r.locals.Variables {
			if v.From > s.Position {
				r.addresses[i] = nil
			}
		}
	}
	if d := debugger.Load(); d != nil {
		(*d).Reached(Activation{f}, s, last == nil || wentBack || last.Line != s.Line)
	}
}

// A Watch is the probe for variable i. It is given the variable's address or, if that has none, its value.
type Watch struct {
	Index     int
	Layout    reflect.Type
	IsAddress bool
}

func (w Watch) note(f *Frame, operand unsafe.Pointer) {
	address, t := &f.record.addresses[w.Index], rtype.Descriptor(w.Layout)
	if w.IsAddress {
		*address = *(*unsafe.Pointer)(operand)
		return
	}
	if *address == nil {
		*address = abi.New(t)
	}
	abi.Move(t, *address, operand)
}

// Step returns the probe for bytecode.
func (w Watch) Step(operand Register) Step { return func(f *Frame) { w.note(f, f.address(operand)) } }

// Helper returns the probe for yaegi. It takes a frame and the operand.
func (w Watch) Helper() reflect.Value {
	return reflect.MakeFunc(typemap.FuncOf([]reflect.Type{typemap.Pointer, w.Layout}, nil, false), func(operands []reflect.Value) []reflect.Value {
		w.note((*Frame)(operands[0].UnsafePointer()), rtype.Address(operands[1]))
		return nil
	})
}

// Helper returns a step as a helper for yaegi, which takes a frame.
func (s Step) Helper() func(unsafe.Pointer) { return func(f unsafe.Pointer) { s((*Frame)(f)) } }

// An Activation is a running call, as a debugger sees it on its own goroutine.
type Activation struct{ frame *Frame }

// Goroutine tells the call's goroutine from others.
func (c Activation) Goroutine() any { return c.frame.thread }

// Depth counts the call and those that led to it. The body of a range loop is a call
// of its own, which counts as the function around it.
func (c Activation) Depth() (depth int) {
	f := c.frame
	for name := f.code.Name; f.caller != nil && (f.code.IsLoopBody || f.code.Name != name); {
		f = f.caller
	}
	for ; f != nil; f = f.caller {
		depth++
	}
	return depth
}

// Stack lists the calls, innermost first.
func (c Activation) Stack() []Location { return withLocals(c.frame.thread.trace()) }

// A Local is a variable of one call.
type Local struct {
	Name    string
	Address unsafe.Pointer
	// Type is nil if the function has no probes. Declared is as in a LocalVariable.
	Type     reflect.Type
	Declared any
}

// withLocals gives each location its variables in place of its frame, which would keep the whole stack alive.
func withLocals(trace []Location) []Location {
	trace = slices.Clone(trace)
	for i, at := range trace {
		if trace[i].frame = nil; at.frame != nil {
			trace[i].Locals = at.frame.locals()
		}
	}
	return trace
}

// locals returns the variables that are in scope. Without probes, only the parameters are known.
func (f *Frame) locals() (locals []Local) {
	r := f.record
	if r == nil || r.site == nil {
		if f.code.Parameters == nil {
			return nil
		}
		locals = f.code.Parameters()
		for i := range locals {
			layout := rtype.Descriptor(f.code.Signature.layout.In(i))
			locals[i].Address = abi.New(layout)
			abi.Move(layout, locals[i].Address, unsafe.Add(f.block(), f.code.Signature.arguments[i]))
		}
		return slices.DeleteFunc(locals, func(l Local) bool { return l.Name == "" || l.Name == "_" })
	}
	for i, v := range r.locals.Variables {
		if r.site.Position < v.From || r.site.Position >= v.To {
			continue
		}
		local := Local{v.Name, r.addresses[i], v.Type.Type(), v.Declared}
		if local.Address == nil {
			local.Address = abi.New(rtype.Descriptor(local.Type))
		}
		locals = append(slices.DeleteFunc(locals, func(hidden Local) bool { return hidden.Name == v.Name }), local)
	}
	return locals
}
