// Package arena frees the intermediate results of composite ops and gradient rules at once,
// rather than leaving them to the garbage collector.
package arena

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// An Arena takes over the outputs of the ops that run under it, and releases them
// when it is swept. Code that opens one runs no user code and starts no goroutine
// under it, except inside [Suspend].
type Arena struct {
	tensors []*eager.Tensor
	closed  atomic.Bool
	// The goroutine's states, and room for a few tensors, spare each composite op some allocations.
	outside, inside *scope.State
	room            [4]*eager.Tensor
}

// New opens an arena on the calling goroutine.
func New() *Arena {
	a := &Arena{outside: scope.Current()}
	scope.Push(a)
	a.inside, a.tensors = scope.Current(), a.room[:0]
	return a
}

// Intercept implements [eager.Interceptor].
func (a *Arena) Intercept(c *eager.Call) {
	mine := c.Claim()
	c.Next()
	if mine {
		a.tensors = append(a.tensors, c.Outputs...)
	}
}

// Observe implements [eager.Observer].
func (a *Arena) Observe(_ backend.Op, _ [3]*eager.Tensor, output *eager.Tensor) {
	a.tensors = append(a.tensors, output)
}

// IgnoresInputs implements [eager.InputIgnorer].
func (*Arena) IgnoresInputs(*eager.Call) bool { return true }

// Drop releases t before the sweep, if the innermost arena has it.
func Drop(t *eager.Tensor) {
	a := scope.Innermost[*Arena](scope.Current().Handlers)
	if a == nil {
		return
	}
	if i := slices.Index(a.tensors, t); i >= 0 {
		a.tensors = slices.Delete(a.tensors, i, i+1)
		t.Release()
	}
}

// Sweep releases what has been made so far. A tensor survives if it was retained.
func (a *Arena) Sweep() {
	for _, t := range a.tensors {
		t.Release()
	}
	clear(a.tensors)
	a.tensors = a.tensors[:0]
}

// Close sweeps and ends the arena.
func (a *Arena) Close() {
	if a.closed.Swap(true) {
		return
	}
	a.Sweep()
	if scope.Current() == a.inside && len(a.inside.Handlers) > len(a.outside.Handlers) { // Push found none to prune
		scope.Restore(a.outside)
	} else {
		scope.Prune()
	}
	a.outside, a.inside, a.room = nil, nil, [4]*eager.Tensor{}
}

// Closed implements [scope.Handler].
func (a *Arena) Closed() bool { return a.closed.Load() }

// Scratch runs f, and frees at once all that it made but its result.
func Scratch(f func() *eager.Tensor) *eager.Tensor {
	enclosing := scope.Innermost[*Arena](scope.Current().Handlers)
	a := New()
	defer a.Close()
	result := f()
	if i := slices.Index(a.tensors, result); i >= 0 {
		a.tensors = slices.Delete(a.tensors, i, i+1)
		if enclosing != nil {
			enclosing.tensors = append(enclosing.tensors, result)
		}
	}
	return result
}

// Suspend runs user code: no enclosing arena takes what f makes. The tensors
// that f is given must be retained, and never released.
func Suspend(f func()) {
	scope.WithHandlers(slices.DeleteFunc(slices.Clone(scope.Current().Handlers), scope.Is[*Arena]), f)
}
