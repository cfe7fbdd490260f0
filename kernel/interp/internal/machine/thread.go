package machine

import (
	"fmt"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// maxStack bounds recursion. The runtime ends the process when a stack outgrows
// 512 MiB. A call takes about 4 KB of it in yaegi. In the fast tier it takes a
// frame of a few hundred bytes on the heap, which counts as stack.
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
	stack     *abi.Stack
	top       *Frame
	// idle has lists of frames that are free to be used again, by their Bytecode's id.
	// Its length is a power of two.
	idle []*Frame
	// checkedDepth is how many bytes of frames there may be before the next call of checkDepth.
	checkedDepth uintptr
	// offeredPanic is the panic that the next function called may recover.
	offeredPanic *panicking
	// receipt is where the last function to give one has put its results; see ReceiptStep.
	receipt uintptr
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
func currentThread() *thread { return threadOf(scope.Current()) }

func threadOf(state *scope.State) *thread {
	t, _ := state.Locator.(*thread)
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
		if code, line := f.code, f.line(); code != nil && code.Source != nil && line != 0 {
			return scope.Position{File: code.Source.Name, Line: line, Source: &code.Source.Text}
		}
	}
	return scope.Position{}
}

// push makes f the innermost frame. depth is the bytes of it and its callers.
func (t *thread) push(f *Frame, depth uintptr) {
	if f.depth = depth; depth > t.checkedDepth {
		t.checkDepth(depth)
	}
	t.top = f
}

// checkDepth ends the goroutine if its stack and its frames, which take depth bytes, have grown too large.
func (t *thread) checkDepth(depth uintptr) {
	used := t.stack.InUse()
	if used+depth > maxStack {
		abort(&Failure{Kind: Overflow, Message: fmt.Sprintf("stack overflow: nested calls have filled %d MiB", maxStack>>20)})
	}
	if used > deepStack {
		t.wentDeep = true
		reserveStack(used, &t.reservedStack)
	}
	if depth > t.checkedDepth {
		const checkEvery = 4 << 20
		if depth > checkEvery {
			reserveFrames(depth, checkEvery)
		}
		t.checkedDepth = depth + checkEvery
	}
}

// takeFrame returns a frame for b. Its constants are set, and its pointers are nil.
func (t *thread) takeFrame(b *Bytecode) *Frame {
	list := t.idleList(b)
	f := *list
	if f == nil || f.bytecode != b {
		return t.newFrame(b)
	}
	*list = f.caller
	return f
}

func (t *thread) idleList(b *Bytecode) **Frame { return &t.idle[int(b.id)&(len(t.idle)-1)] }

func (t *thread) newFrame(b *Bytecode) *Frame {
	const mostLists = 4096
	if *t.idleList(b) != nil && len(t.idle) < mostLists { // two functions would keep dropping each other's frames
		t.idle = make([]*Frame, 4*len(t.idle))
	}
	f := b.newFrame()
	f.bytecode, f.code, f.thread, f.self, f.idleList = b, b.code, t, f, t.idleList(b)
	*f.idleList = nil // it has only another function's frames on top
	return f
}

// release lets go of what a frame that has returned refers to, and keeps it for the next call.
func (f *Frame) release() {
	const mostKept = 32 << 20
	b := f.bytecode
	if b == nil || f.depth > mostKept {
		return
	}
	f.caller, f.resultsAddress, *f.idleList = *f.idleList, nil, f
	for i := range b.pointers {
		f.dropPointers(&b.pointers[i])
	}
	if b.dirtyWords > 0 {
		clearWords(f.block(), b.dirtyWords)
	}
}
