package machine

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// A Call is one call in bytecode, with the registers of its arguments and results.
type Call struct {
	// arguments copies the arguments into a Signature's block, and afterReceiver all but the first.
	arguments, afterReceiver transfer
	results                  Register
	// slot is set if the call is to a top-level function or method.
	slot *Slot
	// compiled reaches a function that is not interpreted.
	compiled convention
}

// NewCall returns a call of a function with a layout. Its results go to a Tuple.
func NewCall(layout reflect.Type, arguments []Register, results Register) *Call {
	c := &Call{compiled: newConvention(layout, arguments, results), results: results}
	for i, offset := range SignatureOf(layout).arguments {
		if c.arguments.add(layout.In(i), offset, arguments[i]); i > 0 {
			c.afterReceiver.add(layout.In(i), offset, arguments[i])
		}
	}
	return c
}

// Through says that the function of a call is always the forwarder of a slot.
func (c *Call) Through(slot *Slot) { c.slot = slot }

// begin starts the call from a frame. It returns the callee's frame and first instruction,
// for execute to go on with, or nil if it has made the whole call.
//
// This is the common case, of a callee that is bytecode and has an idle frame. It calls
// nothing, so that Go keeps its values in registers.
func (c *Call) begin(f *Frame, function unsafe.Pointer, task *scope.Task) (*Frame, *Instruction) {
	var b *Bytecode
	var captured []unsafe.Pointer
	if c.slot != nil {
		b = c.slot.direct.Load()
	} else if function != nil && abi.IsCallback(function) {
		callee := (*closure)(function)
		b, captured = callee.direct.Load(), callee.captured
	}
	t := f.thread
	if b == nil || t.offeredPanic != nil || c.arguments.large != nil || task.Cancelled() || pause.Load() != nil {
		return c.beginAnyCall(f, function, task)
	}
	list, depth := t.idleList(b), f.depth+b.frameSize
	next := *list
	if next == nil || next.bytecode != b || depth > t.checkedDepth {
		return c.beginAnyCall(f, function, task)
	}
	*list, next.caller, next.resultsAddress, next.depth, t.top = next.caller, f, f.address(c.results), depth, next
	c.arguments.runSmall(next.block(), unsafe.Pointer(f))
	next.bind(b, captured)
	return next, b.directEntry
}

func (c *Call) beginAnyCall(f *Frame, function unsafe.Pointer, task *scope.Task) (*Frame, *Instruction) {
	function, callee := resolve(function)
	if callee == nil {
		c.compiled.call(function, unsafe.Pointer(f))
		if f.incoming != nil || isWanted(task) {
			f.checkpoint()
		}
		return nil, nil
	}
	if isWanted(task) { // recursion may never jump back
		f.checkpoint()
	}
	t := f.thread
	var next *Frame
	if b := callee.code.Shortcut.target(t); b != nil && f.pointer(c.compiled.arguments[0]) != nil {
		next = t.takeFrame(b)
		callee.code.Shortcut.move(next.block(), f.pointer(c.compiled.arguments[0]))
		c.afterReceiver.run(unsafe.Add(next.block(), callee.code.Shortcut.shift), unsafe.Pointer(f))
	} else {
		callee.code.heat() // what a hot function calls is hot too
		next = callee.newFrame(t)
		c.arguments.run(next.block(), unsafe.Pointer(f))
	}
	next.resultsAddress = f.address(c.results)
	if b := next.bytecode; b != nil && b.Epilogue == 0 && t.offeredPanic == nil {
		next.caller = f
		t.push(next, f.depth+b.frameSize)
		return next, &b.Instructions[0]
	}
	next.run(task)
	next.release()
	return nil, nil
}

// A Shortcut does the work of the wrapper through which an interface calls a value
// method: it copies the receiver from behind its pointer into the method's frame.
type Shortcut struct {
	method *Slot
	move   mover
	// shift is how much further on the method has its other parameters than the wrapper.
	shift Register
	// in stores the wrapper's registers, with the pointer in the Frame's resultsAddress.
	in abi.Assignment
}

// NewShortcut returns the shortcut for a wrapper with a signature.
func NewShortcut(wrapper *Signature, method *Slot) *Shortcut {
	receiver := method.signature.layout.In(0)
	s := &Shortcut{method: method, move: moverOf(receiver), shift: Register(wordsIn(receiver)-1) * WordSize}
	offsets := slices.Clone(method.signature.arguments)
	offsets[0] = ResultsAddress - firstParameter
	s.in = newConvention(wrapper.layout, offsets, 0).in
	return s
}

// target returns the method's bytecode, if there is a shortcut and that can be called directly.
func (s *Shortcut) target(t *thread) *Bytecode {
	if s == nil || t.offeredPanic != nil {
		return nil
	}
	return s.method.direct.Load()
}

// later returns the call with its arguments as they are now.
func (c *Call) later(f *Frame, signature *Signature, function Register) deferredCall {
	call := deferredCall{signature, f.pointer(function), signature.newBlock()}
	c.arguments.run(call.block, unsafe.Pointer(f))
	return call
}

// DeferStep has the frame in a register make a call of a function when it returns.
func (c *Call) DeferStep(frame, function Register) Step {
	signature := SignatureOf(c.compiled.layout)
	return func(f *Frame) {
		owner := *at[*Frame](f, frame)
		owner.deferred = append(owner.deferred, c.later(f, signature, function))
	}
}

// GoStep makes a call of a function on a new goroutine.
func (c *Call) GoStep(function Register) Step {
	signature := SignatureOf(c.compiled.layout)
	return func(f *Frame) { c.later(f, signature, function).start() }
}
