// Package trace implements graph.Trace, Cond and While. It calls a Go function once, with symbols
// (tensors that have a shape and no value) for its arguments, and records each op as a node of a
// graph. Both sides of each Cond are recorded, and no op runs.
package trace

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// A Function maps symbols to tensors that are neither nil nor variables.
type Function func(parameters []*eager.Tensor) []*eager.Tensor

// Record traces f. Of the goroutine's handlers, only its settings apply. If it is
// not empty, unsupported says why the graph does not do what f does.
func Record(f Function, parameters []ir.Output) (g *ir.Graph, unsupported string) {
	return new(session).record(f, parameters)
}

// RecordForPlan is Record for a graph that only a compiled function will run, on the devices
// that it is traced for. So it may have the primitives that only those have.
func RecordForPlan(f Function, parameters []ir.Output) (g *ir.Graph, unsupported string) {
	return (&session{forPlan: true}).record(f, parameters)
}

func (s *session) record(f Function, parameters []ir.Output) (g *ir.Graph, unsupported string) {
	install := func(trace scope.Trace) { scope.Change(func(s *scope.State) { s.Trace = trace }) }
	defer install(scope.Current().Trace)
	defer s.closed.Store(true)
	install(s)
	g = newTracer(s, nil).record(f, parameters)
	if s.undifferentiable.Load() {
		unsupported = "under a tape, a function of Cond or While draws random numbers, updates a variable or has a custom gradient"
	}
	return g, unsupported
}

// IsOpen reports whether the calling goroutine's ops go into a trace.
func IsOpen() bool {
	_, ok := eager.OpenTracer().(*tracer)
	return ok
}

// A session is what the tracers of a function and of its branches share. It is a scope.Trace.
type session struct {
	closed, undifferentiable atomic.Bool
	forPlan                  bool
}

func (s *session) Closed() bool      { return s.closed.Load() }
func (s *session) Flush() bool       { return false }
func (s *session) NotesLines() bool  { return true }
func (s *session) BuildsGraph() bool { return !s.forPlan }
