// Package scope holds the state of a goroutine: the handlers that its tensor
// ops pass through, the task that can cancel it, and its place in a cell.
//
// The state rides in the goroutine's profiler label, so a new goroutine starts
// with its parent's, and reading it costs a few nanoseconds. A State is never
// changed once it is set: every change installs a copy.
package scope

import (
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

// A Handler sees the ops of the goroutines that it is open on. Tapes, traces
// and device scopes are handlers; the tensor package defines what else it asks
// of them.
type Handler interface {
	// Close ends the handler on every goroutine. It may be called twice.
	Close()
	// Closed reports whether the handler has ended. Goroutines that inherited
	// it still list it, and must skip it.
	Closed() bool
}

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
	// Step is the innermost call of eager.Step, which may have ended.
	Step any
	// Charge, while a profile is taken, stands in for the Locator.
	Charge *Charge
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

// Restore reinstates a state that Current returned, without allocating.
func Restore(state *State) {
	if errLabels == nil {
		abi.SetLabels(&state.labels)
	} else if len(state.Handlers) > 0 {
		panic(errLabels) // ops would pass by a tape or a device scope unseen
	}
}

// Has reports whether h is among the state's handlers, or those that it hides.
func (s *State) Has(h Handler) bool {
	for ; s != nil; s = s.Outer {
		if slices.Contains(s.Handlers, h) {
			return true
		}
	}
	return false
}

// Push opens h as the calling goroutine's innermost handler.
func Push(h Handler) {
	state := *Current()
	state.Handlers = append(open(state.Handlers), h)
	Set(state)
}

// Prune drops the closed handlers from the calling goroutine.
func Prune() {
	state := *Current()
	state.Handlers = open(state.Handlers)
	Set(state)
}

// open returns a fresh slice of the handlers that have not ended.
func open(handlers []Handler) []Handler {
	return slices.DeleteFunc(slices.Clone(handlers), Handler.Closed)
}
