package machine

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// A closure is what the value of an interpreted function points to. Compiled code calls
// it like any function value, and bytecode looks inside it.
type closure struct {
	abi.Callback
	// One of code and slot is set.
	code *Code
	slot *Slot
	// direct is that of the code or the slot.
	direct *directTarget
	// captured has the address of each captured variable. A bound receiver is boxed, unless it is a pointer.
	captured []unsafe.Pointer
}

// newClosure returns a closure with room for its captured variables.
func newClosure(signature *Signature, code *Code, captures int) *closure {
	var c *closure
	if captures > 0 && captures <= 4 { // one allocation
		both := new(struct {
			closure
			room [4]unsafe.Pointer
		})
		c, both.captured = &both.closure, both.room[:captures]
	} else {
		c = &closure{captured: make([]unsafe.Pointer, captures)}
	}
	c.Callback, c.code = abi.NewCallback(&signature.in, callFromRegisters), code
	if code != nil {
		c.direct = &code.direct
	}
	if !signature.fitsRegisters {
		c.Forward = rtype.FuncPointer(reflect.MakeFunc(signature.layout, c.callFromValues))
	}
	return c
}

func (c *closure) value(signature *Signature) reflect.Value {
	return rtype.FuncAt(signature.layout, unsafe.Pointer(c))
}

// resolve follows slots from a function value. It returns the function that they lead
// to and, if that is interpreted, its closure.
func resolve(function unsafe.Pointer) (unsafe.Pointer, *closure) {
	const mostHops = 1000
	for range mostHops {
		if !abi.IsCallback(notNil(function)) {
			return function, nil
		}
		c := (*closure)(function)
		if c.slot == nil {
			return function, c
		}
		function = c.slot.Current()
	}
	panic(runtimeError("the function is a variable that holds only its own name"))
}

// newFrame returns a frame for a call, in whichever tier the code is in now.
func (c *closure) newFrame(t *thread) (f *Frame) {
	if b, body := c.code.load(); b != nil {
		f = t.takeFrame(b)
		f.bind(b, c.captured)
	} else {
		f = (*Frame)(abi.New(c.code.Signature.frameType))
		f.code, f.thread, f.interpreted = c.code, t, &interpreted{body: body, captured: c.captured}
	}
	f.resultsAddress = unsafe.Add(f.block(), c.code.Signature.resultsOffset)
	return f
}

// callFromRegisters is how compiled code calls a closure.
func callFromRegisters(callback *abi.Callback, registers *abi.Registers) {
	c := (*closure)(unsafe.Pointer(callback))
	function, callee := resolve(unsafe.Pointer(c))
	state := scope.Current()
	t := threadOf(state)
	if t == nil || callee == nil {
		signature := c.signature()
		block := signature.newBlock()
		signature.in.Store(block, registers)
		signature.invoke(function, block)
		signature.out.Load(block, registers)
		return
	}
	if callee.code.IsErrorMethod && t.top != nil && t.top.interpreted != nil && calledByYaegisLogger() {
		*registers = abi.Registers{}
		return
	}
	f := callee.receive(t, registers)
	f.run(state.Task)
	f.code.Signature.out.Load(f.block(), registers)
	f.release()
}

// receive returns a frame that has the arguments from some registers.
func (c *closure) receive(t *thread, registers *abi.Registers) *Frame {
	if b := c.code.Shortcut.target(t); b != nil {
		s, f := c.code.Shortcut, t.takeFrame(b)
		if s.in.Store(f.block(), registers); f.resultsAddress != nil {
			s.receiver.runSmall(f.block(), f.resultsAddress)
			f.resultsAddress = unsafe.Add(f.block(), b.signature.resultsOffset)
			return f
		}
	}
	f := c.newFrame(t)
	c.code.Signature.in.Store(f.block(), registers)
	return f
}

// callFromValues is callFromRegisters for a signature that does not fit in registers.
func (c *closure) callFromValues(arguments []reflect.Value) (results []reflect.Value) {
	signature := c.signature()
	block := signature.newBlock()
	store(block, signature.arguments, arguments)
	signature.invoke(unsafe.Pointer(c), block)
	for i, offset := range signature.results {
		results = append(results, rtype.At(signature.layout.Out(i), unsafe.Add(block, offset)))
	}
	return results
}

func (c *closure) signature() *Signature {
	if c.slot != nil {
		return c.slot.signature
	}
	return c.code.Signature
}

// A Slot is what calls of a top-level function go through, which is how a
// redefinition reaches older callers.
type Slot struct {
	signature *Signature
	// function points to the function value.
	function  atomic.Pointer[unsafe.Pointer]
	forwarder *closure
	// code is the definition, unless that is a variable. It keeps direct the same as its own.
	code   *Code
	direct directTarget
}

// NewSlot returns a slot that has no definition yet.
func NewSlot(signature *Signature) *Slot {
	s := &Slot{signature: signature, forwarder: newClosure(signature, nil, 0)}
	s.forwarder.slot, s.forwarder.direct = s, &s.direct
	return s
}

// SetCode makes later calls run code.
func (s *Slot) SetCode(code *Code) { s.define(new(rtype.FuncPointer(code.Value())), code) }

// SetVariable makes later calls go to the function in the variable at an address.
func (s *Slot) SetVariable(address unsafe.Pointer) { s.define((*unsafe.Pointer)(address), nil) }

func (s *Slot) define(function *unsafe.Pointer, code *Code) {
	compiled.Lock()
	defer compiled.Unlock()
	if s.code != nil {
		s.code.slot = nil
	}
	s.function.Store(function)
	s.direct.Store(nil)
	if s.code = code; code != nil {
		code.slot = s
		s.direct.Store(code.direct.Load())
	}
}

// Forwarder returns a function that calls whatever the slot holds at the time.
func (s *Slot) Forwarder() reflect.Value { return s.forwarder.value(s.signature) }

// Current returns the function that the slot holds now. So old := f keeps the
// old function when f is redefined, as it would if f were a variable.
func (s *Slot) Current() unsafe.Pointer { return *s.function.Load() }

// MakeClosure returns a helper that binds captured variables to code.
func MakeClosure(helper reflect.Type, code *Code) reflect.Value {
	return reflect.MakeFunc(helper, func(captured []reflect.Value) []reflect.Value {
		c := newClosure(code.Signature, code, len(captured))
		for i, value := range captured {
			c.captured[i] = capture(value.Type(), rtype.Address(value))
		}
		return pointerResult(unsafe.Pointer(c))
	})
}

// ClosureStep is MakeClosure for bytecode.
func ClosureStep(result Register, code *Code, captured []Register) Step {
	return func(f *Frame) {
		code.heat()
		c := newClosure(code.Signature, code, len(captured))
		for i, r := range captured {
			c.captured[i] = capture(code.Captured[i], f.address(r))
		}
		*at[*closure](f, result) = c
	}
}

func capture(layout reflect.Type, value unsafe.Pointer) unsafe.Pointer {
	t := rtype.Descriptor(layout)
	if reflect.Kind(t.Kind) == reflect.UnsafePointer {
		return *(*unsafe.Pointer)(value)
	}
	box := abi.New(t)
	abi.Move(t, box, value)
	return box
}

// Unavailable returns a stand-in for a compiled function that cannot be reached.
func Unavailable(layout reflect.Type, reason string) reflect.Value {
	return reflect.MakeFunc(layout, refusal(reason))
}

func pointerResult(p unsafe.Pointer) []reflect.Value { return []reflect.Value{reflect.ValueOf(p)} }
