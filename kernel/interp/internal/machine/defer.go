package machine

import (
	"path"
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

type deferredCall struct {
	signature reflect.Type
	function  unsafe.Pointer
	arguments []reflect.Value
}

// newCall takes a function value and then its arguments.
func newCall(signature reflect.Type, operands []reflect.Value) deferredCall {
	return deferredCall{signature, operands[0].UnsafePointer(), operands[1:]}
}

func (d deferredCall) run() { rtype.FuncAt(d.signature, notNil(d.function)).Call(d.arguments) }

// panicking is one panic on its way up the interpreted stack.
type panicking struct {
	value     any
	trace     []Location
	recovered bool
}

// Defer returns a helper that takes a frame, a function value and its arguments.
func Defer(helper, signature reflect.Type) reflect.Value {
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
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		panicked = true
		f.panicking = &panicking{value: value}
		if f.incoming != nil {
			f.panicking.trace, f.incoming = f.incoming.trace, nil
		} else {
			f.panicking.trace = f.thread.trace()
		}
	}()
	body()
	return false
}

// unwind runs a frame's deferred calls as it returns, panics or exits. It returns
// the results as they have left them, unless there is a panic to pass on.
func (f *Frame) unwind() []reflect.Value {
	if f.panicking != nil {
		f.thread.setUnwinding(true)
	}
	for len(f.deferred) > 0 {
		call := f.deferred[len(f.deferred)-1]
		f.deferred = f.deferred[:len(f.deferred)-1]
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
		return f.finalResults()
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
	var callers [12]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "reflect.") && path.Dir(frame.File) != path.Dir(thisFile) {
			return strings.HasSuffix(frame.Function, "yaegi/interp.runCfg.func1")
		}
	}
	return false
}
