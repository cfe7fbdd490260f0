package scope

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// cleanupTime is how long the deferred calls of a cancelled goroutine may run
// before they are cancelled too.
const cleanupTime = 100 * time.Millisecond

// A Task is the cancellable work of one cell, shared by the goroutines that the
// cell starts. A nil Task is never cancelled.
type Task struct {
	cancelled atomic.Bool
	done      chan struct{}
	once      sync.Once
}

// NewTask returns a task that is running.
func NewTask() *Task { return &Task{done: make(chan struct{})} }

// Cancel asks the task's goroutines to end.
func (t *Task) Cancel() {
	t.once.Do(func() {
		t.cancelled.Store(true)
		close(t.done)
	})
}

// Cancelled reports whether Cancel was called. Long ops poll it between tiles.
func (t *Task) Cancelled() bool { return t != nil && t.cancelled.Load() }

// Done returns a channel that Cancel closes.
func (t *Task) Done() <-chan struct{} {
	if t == nil {
		return nil
	}
	return t.done
}

// ExitIfCancelled ends the calling goroutine if its task is cancelled. It
// leaves by runtime.Goexit, so deferred calls run and no recover can stop it.
// Call it only where state is consistent, and never on a shared worker.
func ExitIfCancelled() {
	if Current().Task.Cancelled() {
		Exit()
	}
}

// Exit ends the calling goroutine, after AllowCleanup.
func Exit() {
	AllowCleanup()
	runtime.Goexit()
}

// AllowCleanup gives the deferred calls of an exiting goroutine a short task of
// their own, so that they can finish but cannot run for ever.
func AllowCleanup() {
	Change(func(s *State) { s.Task = NewTask() })
	time.AfterFunc(cleanupTime, Current().Task.Cancel)
}

// atomicSections is held for reading by every call of Atomically.
var atomicSections sync.RWMutex

// An Update is one call of Atomically. Only its own goroutine uses it.
type Update struct {
	// Task is the one whose cancellation is deferred. Until Begun is set, it may still end a wait.
	Task *Task
	// Begun is set, in a program with a parallel device, once a variable has changed.
	Begun bool
	// Ready holds the parallel devices that have been waited for.
	Ready []any
}

// Atomically runs f, an update that must be all or nothing, with cancellation
// held off. Calls must not nest.
func Atomically(f func()) {
	previous := Current()
	if previous.Task == nil {
		f()
		return
	}
	atomicSections.RLock()
	defer atomicSections.RUnlock()
	ExitIfCancelled()
	shielded := *previous
	shielded.Task, shielded.Update = nil, &Update{Task: previous.Task}
	Set(shielded)
	defer func() {
		cleanup := Current().Task // nil, unless Exit has given it one
		if Restore(previous); cleanup != nil {
			AllowCleanup()
		}
	}()
	f()
}

// AwaitAtomic waits for the calls of Atomically that are under way, so that an
// interrupted cell is not given up in the middle of one.
func AwaitAtomic() {
	atomicSections.Lock()
	defer atomicSections.Unlock()
}
