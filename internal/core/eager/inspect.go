package eager

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// An Inspector stands between the last handler and the device.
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

// An inspectorScope is the inspector of one goroutine, and of those that it starts.
type inspectorScope struct {
	lasting
	inspect Inspector
}

// inspectorScopes counts those that are open.
var inspectorScopes atomic.Int64

// WithInspector runs f under an inspector of its own, and under no other handler.
func WithInspector(inspect Inspector, f func()) {
	inspectorScopes.Add(1)
	defer inspectorScopes.Add(-1)
	WithHandlers([]scope.Handler{&inspectorScope{inspect: inspect}}, f)
}

// inspectorOf returns the inspector that sees a goroutine's ops, or nil.
func inspectorOf(state *scope.State) Inspector {
	if inspectorScopes.Load() > 0 && len(state.Handlers) > 0 {
		if s, ok := state.Handlers[0].(*inspectorScope); ok {
			return s.inspect
		}
	}
	if inspect := inspector.Load(); inspect != nil && !slices.ContainsFunc(state.Handlers, is[*unseenScope]) {
		return *inspect
	}
	return nil
}

// Inspecting reports whether the calling goroutine's results are being looked at, as
// they are in the search for the first NaN. Compiled code must then run op by op.
func Inspecting() bool {
	return mayInspect() && OpenTracer() == nil && inspectorOf(scope.Current()) != nil
}

func mayInspect() bool { return inspector.Load() != nil || inspectorScopes.Load() > 0 }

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
		if !mayInspect() {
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
	if inspect := inspectorOf(c.state); inspect != nil && !slices.ContainsFunc(c.state.Handlers, is[*backwardScope]) {
		inspect(c, (*Call).execute)
	} else {
		c.execute()
	}
}

// ReadsAtOnce reports whether to read a result of the device waits for no queue and no transfer.
func (d *Device) ReadsAtOnce() bool { return d.immediate() }
