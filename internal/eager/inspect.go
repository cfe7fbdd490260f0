package eager

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/scope"
)

// An Inspector stands between the last handler and the device, on every goroutine.
// It carries a call out with execute, and may read its inputs and outputs.
type Inspector func(c *Call, execute func(*Call))

var inspector atomic.Pointer[Inspector]

// SetInspector installs the inspector of the process. Nil removes it.
func SetInspector(inspect Inspector) {
	if inspect == nil {
		inspector.Store(nil)
		return
	}
	inspector.Store(&inspect)
}

// Inspecting reports whether the calling goroutine's results are being looked at, as
// they are in the search for the first NaN. Compiled code must then run op by op.
func Inspecting() bool {
	return inspector.Load() != nil && OpenTracer() == nil && !slices.ContainsFunc(scope.Current().Handlers, is[*unseenScope])
}

// An unseenScope hides ops from the inspector.
type unseenScope struct{ lasting }

var unseen = []scope.Handler{&unseenScope{}}

// A backwardScope marks the ops of gradient rules. The byte gives each its own address.
type backwardScope struct {
	lasting
	_ byte
}

// Backward runs f, which applies gradient rules. Their ops keep the dtypes of the
// forward pass under mixed precision. The inspector does not see them either, since
// a rule may make a NaN that it then discards.
func Backward(f func()) {
	WithPrecision(false, func() {
		if inspector.Load() == nil {
			f()
		} else {
			within(&backwardScope{}, f)
		}
	})
}

func is[H scope.Handler](h scope.Handler) bool {
	_, ok := h.(H)
	return ok
}

// finish carries out a call that has passed all its handlers, under the inspector if there is one.
func (c *Call) finish() {
	inspect := inspector.Load()
	if inspect == nil || slices.ContainsFunc(c.state.Handlers, is[*unseenScope]) || slices.ContainsFunc(c.state.Handlers, is[*backwardScope]) {
		c.execute()
		return
	}
	(*inspect)(c, (*Call).execute)
}
