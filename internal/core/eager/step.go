package eager

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// A training step writes variables in many ops: running statistics in the forward pass,
// then each device's parameters, then the count of steps. A checkpoint must not be taken
// between two of them. Step and BetweenSteps are the two sides of a lock for that. It is
// held by sets of variables, so that models that share none never wait for each other.

// steps is the state of that lock.
var steps struct {
	mu      sync.Mutex
	running []*OpenStep
	pauses  []*pause
	// ended counts the steps that have ended.
	ended uint64
	// changed is made by the first to wait, and closed when a step or a pause ends.
	changed chan struct{}
}

// An OpenStep is a step from BeginStep to End. Its fields are guarded by steps.mu.
type OpenStep struct {
	enclosing *OpenStep
	variables []*Tensor
	ended     bool
	// suspended counts the pauses that were asked for inside the step, which would never begin if they waited for it.
	suspended int
}

// A pause is one call of BetweenSteps.
type pause struct {
	variables map[*Variable]bool
	begun     bool
}

func (p *pause) holdsAny(variables []*Tensor) bool {
	return slices.ContainsFunc(variables, func(t *Tensor) bool { return t != nil && p.variables[t.variable] })
}

// enclosingStep returns the innermost step that a goroutine is in, or was started in, or nil.
func enclosingStep(state *scope.State) *OpenStep {
	s, _ := state.Step.(*OpenStep)
	for s != nil && s.ended {
		s = s.enclosing
	}
	return s
}

// Step runs f as one training step that may write the variables, among which other tensors
// and nil are ignored. Steps may nest, and run side by side. Do not call it under scope.Atomically.
func Step(variables []*Tensor, f func()) {
	var s *OpenStep
	if OpenTracer() == nil {
		s = BeginStep()
		defer s.End()
	} else { // the ops run later, in the step of the compiled call, or under graph.Trace never
		steps.mu.Lock()
		s = enclosingStep(scope.Current())
		steps.mu.Unlock()
	}
	if s != nil && len(variables) > 0 {
		s.hold(variables)
	}
	f()
}

// BeginStep begins a step that runs in pieces, whose variables are known only as it goes.
func BeginStep() *OpenStep {
	state := *scope.Current()
	steps.mu.Lock()
	s := &OpenStep{enclosing: enclosingStep(&state)}
	steps.mu.Unlock()
	state.Step = s
	scope.Set(state)
	return s
}

// Run runs a piece of the step that may write the variables, which the step then holds until it ends.
func (s *OpenStep) Run(variables []*Tensor, piece func()) {
	if len(variables) == 0 {
		piece()
		return
	}
	s.hold(variables)
	// A goroutine that the step has started can suspend s, but not a step of the piece's own.
	inner := &OpenStep{enclosing: s}
	defer inner.End()
	inner.hold(variables)
	piece()
}

func (s *OpenStep) hold(variables []*Tensor) {
	steps.mu.Lock()
	// A pause that has not begun may be waiting for what is held already, and then the step goes ahead of it.
	holding := false
	for outer := s; outer != nil; outer = outer.enclosing {
		holding = holding || outer.variables != nil
	}
	for slices.ContainsFunc(steps.pauses, func(p *pause) bool { return (p.begun || !holding) && p.holdsAny(variables) }) {
		awaitChange()
	}
	switch {
	case s.ended:
	case s.variables == nil:
		s.variables, steps.running = slices.Clip(variables), append(steps.running, s)
	default:
		s.variables = append(s.variables, variables...)
	}
	steps.mu.Unlock()
}

// End ends the step.
func (s *OpenStep) End() {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	if s.ended = true; s.variables == nil {
		return
	}
	steps.ended++
	for _, t := range s.variables {
		if t != nil && t.variable != nil {
			t.variable.lastStep = steps.ended
		}
	}
	s.variables = nil
	steps.running = slices.DeleteFunc(steps.running, func(other *OpenStep) bool { return other == s })
	announceChange()
}

// BetweenSteps runs f while no other goroutine is in a Step, or in BetweenSteps, that has any
// of the variables. An interrupt ends the wait. f must call neither function.
func BetweenSteps(variables []*Tensor, f func()) {
	p := &pause{variables: make(map[*Variable]bool, len(variables))}
	for _, t := range variables {
		if t != nil && t.variable != nil {
			p.variables[t.variable] = true
		}
	}
	steps.mu.Lock()
	own := enclosingStep(scope.Current())
	for s := own; s != nil; s = s.enclosing {
		s.suspended++
	}
	steps.pauses = append(steps.pauses, p)
	announceChange()
	defer p.end(own)
	for slices.ContainsFunc(steps.running, func(s *OpenStep) bool { return s.suspended == 0 && p.holdsAny(s.variables) }) ||
		slices.ContainsFunc(steps.pauses, func(other *pause) bool { return other.begun && other.holdsAny(variables) }) {
		awaitChange()
	}
	p.begun = true
	steps.mu.Unlock()
	f()
}

func (p *pause) end(own *OpenStep) {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	for s := own; s != nil; s = s.enclosing {
		s.suspended--
	}
	steps.pauses = slices.DeleteFunc(steps.pauses, func(other *pause) bool { return other == p })
	announceChange()
}

// awaitChange releases steps.mu while it waits. If the goroutine is cancelled, it ends with the mutex released.
func awaitChange() {
	if steps.changed == nil {
		steps.changed = make(chan struct{})
	}
	changed := steps.changed
	steps.mu.Unlock()
	select {
	case <-changed:
	case <-scope.Current().Task.Done():
		scope.Exit()
	}
	steps.mu.Lock()
}

func announceChange() {
	if steps.changed != nil {
		close(steps.changed)
		steps.changed = nil
	}
}

// StepsEnded returns how many steps have ended in this process. It is a clock to compare LastStep with.
func StepsEnded() uint64 {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	return steps.ended
}

// LastStep returns what StepsEnded was just after the last step that had any of the variables, or 0.
func LastStep(variables []*Tensor) (last uint64) {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	for _, t := range variables {
		last = max(last, t.variable.lastStep)
	}
	return last
}

// ID returns a number that no other variable of this process has.
func (v *Variable) ID() uint64 { return v.id }
