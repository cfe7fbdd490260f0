// Package scope is goroutine-local storage. It holds the state of a goroutine: the handlers that its tensor
// ops pass through, the task that can cancel it, and its place in a cell.
//
// The state rides in the goroutine's profiler label, so a new goroutine starts
// with its parent's, and reading it costs a few nanoseconds. A State is never
// changed once it is set: every change installs a copy.
package scope

import (
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// State is what a goroutine carries. The zero State has nothing open.
type State struct {
	labels abi.LabelSet // first, because the profiler reads a State as its own label set

	// Handlers are the open handlers, outermost first.
	Handlers []Handler
	// Outer is set while other Handlers stand in for a goroutine's own. It is the state that has those.
	Outer *State
	// Task cancels the goroutine. It is nil outside a cell.
	Task *Task
	// Locator knows the cell line that is running. It is nil outside a cell.
	Locator Locator
	// Trace is the function being traced, if any. It stays when Handlers are hidden.
	Trace Trace
	// Update is set inside Atomically.
	Update *Update
	// Step is the innermost *trainstep.Step, which may have ended.
	Step any
	// Charge is a *profile.Charge: the line that the profiler bills in place of the Locator's.
	Charge any
}

// Current returns the calling goroutine's state, which must not be modified.
func Current() *State {
	labels := abi.Labels()
	if labels != nil && isState(labels) {
		return (*State)(unsafe.Pointer(labels))
	}
	return stateFor(labels)
}

// Set makes state the calling goroutine's. A goroutine that outlives the work
// that started it, such as a pool's worker, begins with Set(State{}).
func Set(state State) {
	if state.labels.List == nil {
		state.labels = empty.labels
	}
	Restore(&state)
}

// Change gives the calling goroutine an edited copy of its state. To undo that, call it
// again and not Restore, since the goroutine's task changes if it is cancelled meanwhile.
func Change(edit func(*State)) {
	state := *Current()
	edit(&state)
	Restore(&state)
}

// Restore reinstates a state that Current returned, without allocating.
func Restore(state *State) {
	if errLabels == nil {
		abi.SetLabels(&state.labels)
	} else if len(state.Handlers) > 0 {
		panic(errLabels) // ops would pass by a tape or a device scope unseen
	}
}
