package scope

import (
	"context"
	"runtime/pprof"
	"slices"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
)

var (
	// marker tells a State from a label set that package pprof installed. It lies just
	// past the end of a State's labels, where the profiler does not look.
	marker = abi.Label{Key: strings.Clone("gonabla")}
	empty  = State{labels: marked(nil)}
	// errLabels is set under a Go whose labels cannot carry a State.
	errLabels = abi.VerifyLabels()
)

func marked(labels []abi.Label) abi.LabelSet {
	return abi.LabelSet{List: append(slices.Clip(labels), marker)[:len(labels)]}
}

func isState(labels *abi.LabelSet) bool {
	list, n := labels.List, len(labels.List)
	return n < cap(list) && unsafe.StringData(list[:n+1][n].Key) == unsafe.StringData(marker.Key)
}

// stateFor returns the state of a goroutine that has no labels, or only those of package pprof.
func stateFor(labels *abi.LabelSet) *State {
	handlers := fallbackHandlers()
	if labels == nil && handlers == nil || errLabels != nil {
		return &empty
	}
	state := &State{labels: empty.labels, Handlers: handlers}
	if labels != nil {
		state.labels = marked(labels.List) // so that opening a tape keeps the profiler's labels
	}
	Restore(state)
	return state
}

// SetLabels is pprof.SetGoroutineLabels, except that the goroutine keeps its state.
func SetLabels(ctx context.Context) {
	var labels []abi.Label
	pprof.ForLabels(ctx, func(key, value string) bool {
		labels = append(labels, abi.Label{Key: key, Value: value})
		return true
	})
	Change(func(s *State) { s.labels = marked(labels) })
}
