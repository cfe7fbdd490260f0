// Package observe lets a display follow the steps of an optimiser, without a
// hook in the optimiser's public API.
package observe

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/tensor"
)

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

// A List holds the observers of one optimiser. The zero List is empty.
type List struct {
	// Restored is set once the optimiser's state has been loaded from a checkpoint.
	Restored atomic.Bool

	mu        sync.Mutex
	observers []*Observer
}

// Of returns the list of an *optim.Optimizer. Package optim sets it.
var Of func(optimizer any) *List

// Steps returns how many updates an *optim.Optimizer has made. Package optim sets it.
var Steps func(optimizer any) int

// Add adds an observer, and returns the function that removes it.
func (l *List) Add(o Observer) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observers = append(slices.Clip(l.observers), &o)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.observers = slices.DeleteFunc(slices.Clone(l.observers), func(other *Observer) bool { return other == &o })
	}
}

// Observers returns the present observers, which must not be modified.
func (l *List) Observers() []*Observer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.observers
}
