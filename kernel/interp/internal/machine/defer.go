package machine

import (
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// A deferredCall is that of a defer or go statement.
type deferredCall struct {
	signature *Signature
	function  unsafe.Pointer
	block     unsafe.Pointer // holds the arguments
}

// newCall takes a function value and then its arguments.
func newCall(signature *Signature, operands []reflect.Value) deferredCall {
	call := deferredCall{signature, operands[0].UnsafePointer(), signature.newBlock()}
	store(call.block, signature.arguments, operands[1:])
	return call
}

func (d deferredCall) run() { d.signature.invoke(d.function, d.block) }

// start makes the call on a new goroutine.
func (d deferredCall) start() {
	notNil(d.function)
	go runThread(d.run, nil)
}

// panicking is one panic on its way up the interpreted stack.
type panicking struct {
	value     any
	trace     []Location
	recovered bool
}

// Defer returns a helper that takes a frame, a function value and its arguments.
func Defer(helper reflect.Type, signature *Signature) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		f := (*Frame)(operands[0].UnsafePointer())
		f.deferred = append(f.deferred, newCall(signature, operands[1:]))
		return nil
	})
}

// Panic is the built-in function.
func Panic(value rtype.Interface) { panic(value.Any()) }

// Recover is the built-in function.
func Recover(frame unsafe.Pointer) rtype.Interface {
	p := (*Frame)(frame).recoverable
	if p == nil || p.recovered {
		return rtype.Interface{}
	}
	p.recovered = true
	return rtype.Split(p.value)
}

// catch runs body, and reports whether it left a new panic in the frame.
//
// Each frame catches a panic and raises it afresh from a shorter stack. Left to
// yaegi, which panics again from its deferred calls, unwinding is quadratic.
func (f *Frame) catch(body func()) (panicked bool) {
	defer func() { panicked = f.notePanic(recover()) }()
	body()
	return false
}

// notePanic records what recover has returned, and reports whether it is a panic.
func (f *Frame) notePanic(value any) bool {
	if value == nil {
		return false
	}
	f.panicking = &panicking{value: value}
	if top := f.thread.top; top.incoming != nil {
		f.panicking.trace, top.incoming = top.incoming.trace, nil
	} else {
		f.panicking.trace = f.thread.trace()
	}
	f.thread.top = f // past the frames of direct calls
	return true
}

// unwind runs a frame's deferred calls as it returns, panics or exits. It then
// passes on a panic that none of them has recovered.
func (f *Frame) unwind() {
	if f.panicking != nil {
		f.thread.setUnwinding(true)
	}
	for len(f.deferred) > 0 {
		call := f.deferred[len(f.deferred)-1]
		f.deferred = slices.Delete(f.deferred, len(f.deferred)-1, len(f.deferred))
		if call.function != nil && rtype.IsMade(call.function) {
			f.thread.offeredPanic = f.panicking
		}
		f.catch(call.run)
		f.thread.offeredPanic = nil
		if f.panicking != nil && f.panicking.recovered {
			f.panicking = nil
			f.thread.setUnwinding(false)
		}
	}
	if f.panicking == nil {
		return
	}
	f.finished = true
	if f.caller != nil {
		f.caller.incoming = f.panicking
	} else {
		f.thread.lastTrace = f.panicking.trace
	}
	panic(f.panicking.value)
}

// calledByYaegisLogger reports whether yaegi, and not the program, is calling a
// method. yaegi logs each panic that passes through it, which would run the Error
// method of the panic's value, side effects and all.
func calledByYaegisLogger() bool {
	_, thisFile, _, _ := runtime.Caller(0)
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if folder := path.Dir(frame.File); !strings.HasPrefix(frame.Function, "reflect.") && folder != path.Dir(thisFile) && path.Base(folder) != "abi" {
			return strings.HasSuffix(frame.Function, "yaegi/interp.runCfg.func1")
		}
	}
	return false
}
