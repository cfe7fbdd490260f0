package machine

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// maxStack bounds recursion. The runtime ends the process when a stack outgrows
// 512 MiB. An interpreted call takes about 4 KB, and compiled calls between them
// any amount.
const maxStack = 448 << 20

// The runtime gives new goroutines the average stack that its last collection saw.
// After one of deepStack, a few thousand would take gigabytes, so the end of its
// thread starts another collection.
const deepStack = 4 << 20

// A thread is the interpreted call stack of one goroutine.
type thread struct {
	// goroutine is atomic because children, which inherit the thread with their
	// scope, read it to learn that it is not theirs.
	goroutine atomic.Uintptr
	top       *Frame
	// offeredPanic is the panic that the next function called may recover.
	offeredPanic *panicking
	// aborted is set by failures that, as in Go, run no deferred calls.
	aborted   bool
	unwinding bool
	wentDeep  bool
	// reservedStack is the size of stack that there was last found to be memory for.
	reservedStack uintptr
	// report is set on a cell's own goroutine.
	report func(*Failure)
	// lastTrace is where the goroutine was when it was told to exit, or where
	// the panic that left its outermost frame began.
	lastTrace []Location
}

// currentThread returns the calling goroutine's thread, or nil if no
// interpreted function is running on it.
func currentThread() *thread {
	t, _ := scope.Current().Locator.(*thread)
	if t == nil || !t.isCurrent() {
		return nil
	}
	return t
}

func (t *thread) isCurrent() bool { return t.goroutine.Load() == abi.Goroutine() }

// Position implements scope.Locator.
func (t *thread) Position() scope.Position {
	if !t.isCurrent() {
		return scope.Position{}
	}
	return t.innermost()
}

// Follow returns a function by which any goroutine can sample the line that the
// calling one runs. It must be called under Run.
func Follow() func() scope.Position { return currentThread().innermost }

// innermost may race with the thread. It reads single words of frames that the
// collector keeps, so the worst result is a line that ran a moment ago.
//
//go:norace
func (t *thread) innermost() scope.Position {
	for f := t.top; f != nil; f = f.caller {
		if code, line := f.code, f.line; code != nil && code.Source != nil && line != nil && *line != 0 {
			return scope.Position{File: code.Source.Name, Line: *line, Source: &code.Source.Text}
		}
	}
	return scope.Position{}
}

// A Frame is one running call of an interpreted function.
type Frame struct {
	// line points to the register that holds the line number.
	line *int

	code   *Code
	thread *thread
	caller *Frame

	deferred []deferredCall
	// results are the result variables, which deferred calls may change.
	results []unsafe.Pointer
	// panicking is the panic that is passing through this frame, and incoming
	// the one that left a callee and may be on its way here.
	panicking, incoming *panicking
	// recoverable is the panic that deferred this call.
	recoverable *panicking
	finished    bool
}

func (c *Code) call(captured, arguments []reflect.Value) []reflect.Value {
	t := currentThread()
	if t == nil {
		var results []reflect.Value
		runThread(func() { results = c.call(captured, arguments) }, nil)
		return results
	}
	scope.ExitIfCancelled()
	f := &Frame{code: c, thread: t, caller: t.top}
	if f.caller != nil {
		if c.IsErrorMethod && calledByYaegisLogger() {
			return zeroes(c.Results)
		}
		if used := abi.StackInUse(); used > deepStack {
			if t.wentDeep = true; used > maxStack {
				abort(&Failure{Kind: Overflow, Message: fmt.Sprintf("stack overflow: nested calls have filled %d MiB", maxStack>>20)})
			}
			reserveStack(used, &t.reservedStack)
		}
	}
	if !c.Wrapper {
		f.recoverable, t.offeredPanic = t.offeredPanic, nil
	}

	body := c.loadBody()
	in := arguments
	if len(captured) > 0 {
		in = slices.Concat(captured, arguments)
	}
	t.top = f
	defer f.leave()
	var results []reflect.Value
	if f.catch(func() { results = body(in) }) || len(f.deferred) > 0 {
		results = f.unwind()
	}
	f.finished = true
	scope.ExitIfCancelled()
	return results
}

// leave pops the frame. If it has not finished, its goroutine is exiting, and
// its deferred calls are still due.
func (f *Frame) leave() {
	t := f.thread
	if f.finished {
		t.top = f.caller
		return
	}
	defer func() { t.top = f.caller }()
	if t.lastTrace == nil {
		t.lastTrace = t.trace()
	}
	if len(f.deferred) > 0 && !t.aborted {
		if scope.Current().Task.Cancelled() {
			scope.AllowCleanup()
		}
		defer f.leave() // again, should a deferred call exit too
		f.unwind()
	}
}

// checkpoint runs at loop heads and after calls. Since a call that was
// abandoned ends here too, an interrupted cell never resumes.
func (f *Frame) checkpoint() {
	if f.incoming != nil { // compiled code has recovered it
		f.incoming = nil
		f.thread.setUnwinding(false)
	}
	scope.ExitIfCancelled()
}

func zeroes(types []reflect.Type) []reflect.Value {
	values := make([]reflect.Value, len(types))
	for i, t := range types {
		values[i] = reflect.Zero(t)
	}
	return values
}

// KeepResult records the address of result i of a function that defers.
func KeepResult(frame unsafe.Pointer, i int, address unsafe.Pointer) {
	f := (*Frame)(frame)
	if f.results == nil {
		f.results = make([]unsafe.Pointer, len(f.code.Results))
	}
	f.results[i] = address
}

func (f *Frame) finalResults() []reflect.Value {
	results := zeroes(f.code.Results)
	for i, address := range f.results {
		if address != nil {
			results[i] = rtype.At(f.code.Results[i], address)
		}
	}
	return results
}
