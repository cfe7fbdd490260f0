package lazy

import (
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// Settle implements deferral.Call. Another goroutine calls it, to use a variable that this call has yet to use.
func (r *Recorder) Settle() {
	state := scope.Current()
	if _, inPlan := state.Trace.(flushing); inPlan { // whose turn came when it was recorded
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Closed() || len(r.segment.nodes) == 0 {
		return
	}
	// The ops are not this goroutine's, so neither is their failure, and its interrupt must not stop them.
	scope.Change(func(s *scope.State) { s.Task = nil })
	defer scope.Restore(state)
	defer status.Catch(&r.failure)
	r.preempted = true
	r.flush()
}

// sharedVariable returns the variable that x is, if goroutines must take turns with it. They need not
// with a device's random generator, or all that train with dropout would wait for one another.
func sharedVariable(x *eager.Tensor) *eager.Variable {
	if x.Variable() == nil || x.Spec().DType == backend.Uint64 && x == rng.State(x.Device()) {
		return nil
	}
	return x.Resolved().Variable()
}
