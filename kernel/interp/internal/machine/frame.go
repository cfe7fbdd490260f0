package machine

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// A Frame is one running call of an interpreted function. It is followed in memory
// by the block of its Signature and, in the fast tier, lies among its registers.
type Frame struct {
	code   *Code
	thread *thread
	caller *Frame
	// depth is the bytes of this frame's registers and its callers'.
	depth uintptr
	// resultsAddress is where the results go.
	resultsAddress unsafe.Pointer

	// These are set in the fast tier. running is the address of the current instruction, which
	// the bytecode keeps alive; as a pointer it would cost each instruction a write barrier.
	bytecode *Bytecode
	self     *Frame
	running  uintptr
	// idleList is where the frame waits between calls.
	idleList **Frame
	// interpreted is set in yaegi.
	interpreted *interpreted

	// record is set if the function has the debugger's probes.
	record *record

	deferred []deferredCall
	// panicking is the panic that is passing through this frame, and incoming
	// the one that left a callee and may be on its way here.
	panicking, incoming *panicking
	// recoverable is the panic that deferred this call.
	recoverable *panicking
	finished    bool
}

// interpreted is what a frame needs to run in yaegi.
type interpreted struct {
	body     body
	captured []unsafe.Pointer
	// line points to the function's variable for its line number.
	line *int
	// results are the result variables, which deferred calls may change.
	results []unsafe.Pointer
}

func (f *Frame) block() unsafe.Pointer { return f.address(firstParameter) }

// line returns the line that the frame is at, or 0. See [thread.innermost] for why it may race.
//
//go:norace
func (f *Frame) line() int {
	if in := *(**Instruction)(unsafe.Pointer(&f.running)); in != nil { // not by instruction, which the race detector watches
		return int(in.Line)
	}
	if state := f.interpreted; state != nil && state.line != nil {
		return *state.line
	}
	return 0
}

// bind gives a frame of the fast tier its captured variables.
func (f *Frame) bind(b *Bytecode, captured []unsafe.Pointer) {
	first := f.address(b.firstCaptured)
	for i, address := range captured {
		*(*unsafe.Pointer)(unsafe.Add(first, i*WordSize)) = address
	}
}

// run makes the call whose arguments are in the frame. Only a direct call from bytecode
// to bytecode that defers nothing does without it: a panic then passes over the callee's
// frame, and is caught by the nearest that was run.
func (f *Frame) run(task *scope.Task) {
	if task.Cancelled() {
		scope.ExitIfCancelled()
	}
	t, b := f.thread, f.bytecode
	f.caller, f.finished = t.top, false
	var depth uintptr
	if f.caller != nil {
		if depth = f.caller.depth; t.stack.InUse() > deepStack {
			t.checkDepth(depth)
		}
	}
	if b != nil {
		depth += b.frameSize
	}
	if t.offeredPanic != nil && !f.code.Wrapper {
		f.recoverable, t.offeredPanic = t.offeredPanic, nil
	}
	t.push(f, depth)
	if b == nil || b.Epilogue != 0 || f.recoverable != nil {
		f.runAndUnwind(task)
	} else if f.runPlain(task); !f.finished {
		f.passOnPanic()
	}
	if task.Cancelled() {
		scope.ExitIfCancelled()
	}
}

// runPlain runs bytecode that defers nothing, at the cost of one defer and not two.
// If the frame has then not finished, it has a panic.
func (f *Frame) runPlain(task *scope.Task) {
	defer func() {
		if f.finished {
			f.thread.top = f.caller
		} else if !f.notePanic(recover()) {
			f.leave()
		}
	}()
	execute(f, &f.bytecode.Instructions[0], task)
	f.finished = true
}

func (f *Frame) passOnPanic() {
	defer f.leave()
	f.unwind()
}

func (f *Frame) runAndUnwind(task *scope.Task) {
	defer f.leave()
	if b := f.bytecode; b == nil {
		if f.catch(f.runInYaegi) || len(f.deferred) > 0 {
			f.unwind()
			f.storeResults(f.finalResults())
		}
	} else if f.catch(func() { execute(f, &b.Instructions[0], task) }) || b.Epilogue != 0 {
		f.unwind()
		execute(f, &b.Instructions[b.Epilogue], task)
	}
	f.finished, f.recoverable, f.incoming = true, nil, nil // the frame may be used again
}

func (f *Frame) runInYaegi() {
	var in []reflect.Value
	for i, address := range f.interpreted.captured {
		if layout := f.code.Captured[i]; layout.Kind() == reflect.UnsafePointer {
			in = append(in, reflect.ValueOf(address))
		} else {
			in = append(in, rtype.At(layout, address))
		}
	}
	f.storeResults(f.interpreted.body(append(in, f.code.Signature.loadArguments(f.block())...)))
}

func (f *Frame) storeResults(results []reflect.Value) {
	signature := f.code.Signature
	for i, result := range results {
		rtype.At(result.Type(), unsafe.Add(f.resultsAddress, signature.results[i]-signature.resultsOffset)).Set(result)
	}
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
	t.top = f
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
	waitIfPaused()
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

// KeepResult records the address of result i of a function that defers, in yaegi.
func KeepResult(frame unsafe.Pointer, i int, address unsafe.Pointer) {
	f := (*Frame)(frame)
	if f.interpreted.results == nil {
		f.interpreted.results = make([]unsafe.Pointer, len(f.code.Signature.results))
	}
	f.interpreted.results[i] = address
}

func (f *Frame) finalResults() []reflect.Value {
	results := zeroes(slices.Collect(f.code.Signature.layout.Outs()))
	for i, address := range f.interpreted.results {
		if address != nil {
			results[i] = rtype.At(results[i].Type(), address)
		}
	}
	return results
}
