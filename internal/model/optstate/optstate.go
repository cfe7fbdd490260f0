// Package optstate is the part of an optim.Optimizer that checkpoints, replicas
// and viz.Watch use, and that users do not see. private.Of(opt) returns it.
package optstate

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// Master names the slot with the Float32 copy of a 16-bit parameter. It counts only where it
// rounds to the parameter, so zeros stand for a copy that has not been made.
const Master = "master"

// A State is an optimiser's own variables, and those who observe its steps.
type State struct {
	// Shared holds the variables "rate" and "steps". After writing to them, call Refresh.
	Shared map[string]*tensor.Tensor
	// Slots has an element for each parameter.
	Slots []*Slots
	// Rate and Steps are the host's copies of the shared variables, which spare a wait for the device. Rate has a float's bits.
	Rate  atomic.Uint64
	Steps atomic.Int64
	// Hyperparameters has the algorithm's name and its options, as numbers, strings and bools.
	Hyperparameters map[string]any
	// Restored is set once the state has been loaded from a checkpoint.
	Restored atomic.Bool
	// FoundNaN is set once observers have been told of a NaN, so that they hear only of the first.
	FoundNaN atomic.Bool

	mu        sync.Mutex
	observers []*Observer
}

// Slots are an optimiser's variables for one parameter: any master weights, then such as
// "mean" and "square", and last "steps". For a parameter that began frozen they are made only once
// they are needed, so that a frozen body costs no memory.
type Slots struct {
	Names []string
	// BeganFrozen is set if the parameter was frozen when the optimiser was made.
	BeganFrozen bool
	// New returns a variable of zeros for each name.
	New func() []*tensor.Tensor

	mu        sync.Mutex
	variables []*tensor.Tensor
}

// Peek returns the variables in the order of their names, or nil if they have not been made.
func (s *Slots) Peek() []*tensor.Tensor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.variables
}

// Get is Peek, but makes the variables if need be.
func (s *Slots) Get() []*tensor.Tensor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variables == nil {
		s.variables = s.New()
	}
	return s.variables
}

// Refresh brings the rest of the state up to date with its variables.
func (s *State) Refresh() {
	s.Rate.Store(math.Float64bits(s.Shared["rate"].Item()))
	s.Steps.Store(int64(s.Shared["steps"].Ints()[0]))
	s.FoundNaN.Store(false)
}

// A Step is one update. Its slices must not be modified, and Grads may be used
// only until After returns; tensors computed from them may be kept.
type Step struct {
	// Number counts the optimiser's updates, from 1.
	Number int
	Rate   float64
	// Params are the variables, and Grads their gradients, nil where there is none.
	Params, Grads []*tensor.Tensor
	// Loss is nil if the gradients came from Apply.
	Loss *tensor.Tensor
}

// An Observer is called on the training goroutine, where no tape sees its ops.
// Any of its functions may be nil.
type Observer struct {
	// Before sees the parameters with their old values, and After with their new ones.
	Before, After func(Step)
	// FirstNaN is called before the update whose gradients are the first not to be
	// finite, with the report of gradients.FindNaN on that step.
	FirstNaN func(step int, report error)
}

// Observe adds an observer, and returns the function that removes it.
func (s *State) Observe(o Observer) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers = append(slices.Clip(s.observers), &o)
	s.FoundNaN.Store(false)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.observers = slices.DeleteFunc(slices.Clone(s.observers), func(other *Observer) bool { return other == &o })
	}
}

// Observers returns the present observers, which must not be modified.
func (s *State) Observers() []*Observer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.observers
}
