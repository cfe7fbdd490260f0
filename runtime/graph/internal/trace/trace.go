// Package trace records a Go function's ops as a graph, together with the
// guards that say for how long the graph stands for the function.
package trace

import (
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// A Trace is the outcome of tracing a function.
type Trace struct {
	Graph  *ir.Graph
	Guards []scope.Guard
	// Obstacle, if it is not empty, says why the graph does not do what the function does.
	Obstacle string
}

// A Function maps symbols to tensors that are neither nil nor variables.
type Function func(parameters []*eager.Tensor) []*eager.Tensor

// Record traces f. Of the goroutine's handlers, only its device scopes apply.
func Record(f Function, parameters []ir.Output) *Trace {
	s := &session{trace: new(Trace), guarded: map[any]bool{}}
	trace := s.trace
	install := func(trace scope.Trace) {
		state := *scope.Current() // afresh, since its task changes if f is cancelled
		state.Trace = trace
		scope.Set(state)
	}
	defer install(scope.Current().Trace)
	defer s.close()
	install(s)
	trace.Graph = newTracer(s, nil).record(f, parameters)
	return trace
}

// Broken returns the first guard that does not hold, or nil.
func Broken(guards []scope.Guard) *scope.Guard {
	for i := range guards {
		if !guards[i].Holds() {
			return &guards[i]
		}
	}
	return nil
}

// A session is what the tracers of a function and of its branches share. It is a scope.Trace.
type session struct {
	closed  atomic.Bool
	mu      sync.Mutex
	trace   *Trace // nil once closed, since closures made during the session keep it alive
	guarded map[any]bool
}

func (s *session) Closed() bool { return s.closed.Load() }

func (s *session) Flush() bool { return false }

func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed.Store(true)
	s.trace, s.guarded = nil, nil
}

func (s *session) Depend(key any, observe func() scope.Guard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trace != nil && !s.guarded[key] {
		s.guarded[key] = true
		s.trace.Guards = append(s.trace.Guards, observe())
	}
}

func (s *session) obstruct(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trace != nil && s.trace.Obstacle == "" {
		s.trace.Obstacle = reason
	}
}
