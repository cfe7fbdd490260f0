package nn

// A model that holds itself would overflow the stack, which no Go program survives.

import (
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/raw"
)

// needNoCycle panics if s holds itself or one of the enclosing layers, through nothing but Sequentials.
func (s *SequentialLayer) needNoCycle(op string, enclosing []*SequentialLayer) {
	enclosing = append(enclosing, s)
	for i, layer := range s.Layers {
		switch inner, _ := layer.(*SequentialLayer); {
		case inner == nil:
		case slices.Contains(enclosing, inner):
			raw.Failf(op, "a Sequential holds itself, by way of a layer %d; put the model in a new Sequential, not in its own Layers", i)
		default:
			inner.needNoCycle(op, enclosing)
		}
	}
}

// maxNesting bounds the calls of Sequential's Forward within each other. Other layers can
// close a cycle too, but only running them shows that, since a recursion may be meant to end.
const maxNesting = 2000

// running counts those calls on all goroutines, so that a stack is looked at only when it may be too deep.
var running atomic.Int64

// needShallowStack panics if the calling goroutine is in more than maxNesting calls.
func needShallowStack() {
	callers := make([]uintptr, 64)
	for runtime.Callers(0, callers) == len(callers) {
		callers = make([]uintptr, 4*len(callers))
	}
	nesting, forward := 0, reflect.ValueOf((*SequentialLayer).Forward).Pointer()
	for _, pc := range callers {
		if pc != 0 && runtime.FuncForPC(pc).Entry() == forward {
			nesting++
		}
	}
	if nesting > maxNesting {
		raw.Failf("Sequential", "more than %d calls are nested, so the model seems to hold itself; see that no layer calls a model that it is part of", maxNesting)
	}
}
