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
	// single is the kind of the result, if there is just one.
	single reflect.Kind
	// compiled reaches a function that is not interpreted.
	compiled convention
}

// NewCall returns a call of a function with a layout. Its results go to a Tuple, and a single one is extended.
func NewCall(layout reflect.Type, arguments []Register, results Register) *Call {
	c := &Call{compiled: newConvention(layout, arguments, results), results: results}
	for i, offset := range SignatureOf(layout).arguments {
		if c.arguments.add(layout.In(i), offset, arguments[i]); i > 0 {
			c.afterReceiver.add(layout.In(i), offset, arguments[i])
		}
	}
	if layout.NumOut() == 1 {
		c.single = layout.Out(0).Kind()
	}
	return c
}

// OpToCall returns the Op that calls a function value.
func OpToCall(function unsafe.Pointer) Op {
	if abi.IsCallback(function) {
		return CallFunction
	}
	return CallCompiled
}

// begin starts the call from a frame. It returns the frame and the instruction for execute to go on
// with: the callee's first or, if it has made the whole call, the caller's next.
//
// This is the common case, of a callee that is bytecode and has an idle frame. It calls nothing,
// so that Go keeps its values in registers, and runs straight through, since each jump that is taken shows.
func (c *Call) begin(f *Frame, function unsafe.Pointer, task *scope.Task) (*Frame, *Instruction) {
	t := f.thread
	if function == nil || !abi.IsCallback(function) || t.offeredPanic != nil || pause.Load() != nil {
		return c.beginAnyCall(f, function, task)
	}
	if task.Cancelled() {
		return c.beginAnyCall(f, function, task)
	}
	callee := (*closure)(function)
	b := callee.direct.Load()
	if b == nil || c.arguments.large != nil {
		return c.beginByShortcut(f, callee, task)
	}
	next := *t.idleList(b)
	if !next.isReady(b, f) {
		return c.beginAnyCall(f, function, task)
	}
	next.enter(f, c.results)
	c.arguments.runSmall(next.block(), unsafe.Pointer(f))
	next.bind(b, callee.captured)
	return next, b.directEntry
}

// beginByShortcut is begin for a value method that is called through an interface.
func (c *Call) beginByShortcut(f *Frame, wrapper *closure, task *scope.Task) (*Frame, *Instruction) {
	if code := wrapper.code; code != nil && code.Shortcut != nil && c.afterReceiver.large == nil {
		s, receiver := code.Shortcut, f.pointer(c.compiled.arguments[0])
		if b := s.method.direct.Load(); b != nil && receiver != nil {
			if next := *f.thread.idleList(b); next.isReady(b, f) {
				next.enter(f, c.results)
				s.receiver.runSmall(next.block(), receiver)
				c.afterReceiver.runSmall(unsafe.Add(next.block(), s.shift), unsafe.Pointer(f))
				return next, b.directEntry
			}
		}
	}
	return c.beginAnyCall(f, unsafe.Pointer(wrapper), task)
}

// isReady reports whether f, the top of an idle list, can run b for a caller with no further check.
func (f *Frame) isReady(b *Bytecode, caller *Frame) bool {
	return f != nil && f.bytecode == b && caller.depth+b.frameSize <= caller.thread.checkedDepth
}

// enter takes f from its idle list, and makes it the innermost frame.
func (f *Frame) enter(caller *Frame, results Register) {
	f.depth = caller.depth + f.bytecode.frameSize
	*f.idleList, f.caller, f.resultsAddress, f.thread.top = f.caller, caller, caller.address(results), f
}

func (c *Call) beginAnyCall(f *Frame, function unsafe.Pointer, task *scope.Task) (*Frame, *Instruction) {
	function, callee := resolve(function)
	if callee == nil {
		c.runCompiled(f, function, task)
		return f, f.instruction().skip(1)
	}
	if isWanted(task) { // recursion may never jump back
		f.checkpoint()
	}
	callee.code.heat() // what a hot function calls is hot too
	t := f.thread
	next := callee.newFrame(t)
	c.arguments.run(next.block(), unsafe.Pointer(f))
	next.resultsAddress = f.address(c.results)
	if b := next.bytecode; b != nil && b.Epilogue == 0 && t.offeredPanic == nil {
		next.caller = f
		t.push(next, f.depth+b.frameSize)
		return next, &b.Instructions[0]
	}
	next.run(task)
	next.release()
	c.extendResult(f)
	return f, f.instruction().skip(1)
}

func (c *Call) runCompiled(f *Frame, function unsafe.Pointer, task *scope.Task) {
	c.compiled.call(function, unsafe.Pointer(f))
	if c.extendResult(f); f.incoming != nil || isWanted(task) {
		f.checkpoint()
	}
}

// extendResult gives a narrow result its upper bits, which only bytecode writes.
func (c *Call) extendResult(f *Frame) {
	switch c.single {
	case reflect.Bool, reflect.Uint8:
		extend[uint8](f, c.results)
	case reflect.Uint16:
		extend[uint16](f, c.results)
	case reflect.Uint32:
		extend[uint32](f, c.results)
	case reflect.Int8:
		extend[int8](f, c.results)
	case reflect.Int16:
		extend[int16](f, c.results)
	case reflect.Int32:
		extend[int32](f, c.results)
	default:
	}
}

func extend[T number](f *Frame, r Register) { *at[int64](f, r) = int64(*at[T](f, r)) }

// A Shortcut does the work of the wrapper through which an interface calls a value
// method: it copies the receiver from behind its pointer into the method's frame.
type Shortcut struct {
	method   *Slot
	receiver transfer
	// shift is how much further on the method has its other parameters than the wrapper.
	shift Register
	// in stores the wrapper's registers, with the pointer in the Frame's resultsAddress.
	in abi.Assignment
}

// NewShortcut returns the shortcut for a wrapper with a signature, or nil unless the receiver is a few whole words.
func NewShortcut(wrapper *Signature, method *Slot) *Shortcut {
	receiver := method.signature.layout.In(0)
	if receiver.Size()%WordSize != 0 || receiver.Size() > SmallValue {
		return nil
	}
	s := &Shortcut{method: method, shift: Register(wordsIn(receiver)-1) * WordSize}
	s.receiver.add(receiver, 0, 0)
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
