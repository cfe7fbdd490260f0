// Package trainstep keeps a checkpoint from being taken in the middle of a training step.
//
// A step writes variables in many ops: running statistics in the forward pass, then each
// device's parameters, then the count of steps. [Run] and [Between] are the two sides of a
// lock on sets of variables: steps run side by side, and Between waits for those that
// have any of its variables. Models that share no variable never wait for each other.
package trainstep

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/base/wake"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// steps is the state of the lock.
var steps struct {
	mu      sync.Mutex
	running []*Step
	pauses  []*pause
	// ended counts the steps that have ended.
	ended uint64
	// changed tells that a step or a pause has ended.
	changed wake.Signal
}

// A Step lasts from Begin to End. Its fields are guarded by steps.mu.
type Step struct {
	enclosing *Step
	variables []*eager.Tensor
	ended     bool
	// suspended counts the pauses that were asked for inside the step, which would never begin if they waited for it.
	suspended int
}

// A pause is one call of Between.
type pause struct {
	variables map[*eager.Variable]bool
	begun     bool
}

func (p *pause) holdsAny(variables []*eager.Tensor) bool {
	return slices.ContainsFunc(variables, func(t *eager.Tensor) bool { return t != nil && p.variables[t.Variable()] })
}

// enclosingStep returns the innermost step that a goroutine is in, or was started in, or nil.
func enclosingStep(state *scope.State) *Step {
	s, _ := state.Step.(*Step)
	for s != nil && s.ended {
		s = s.enclosing
	}
	return s
}

// Run runs f as one training step that may write the variables, among which other tensors
// and nil are ignored. Steps may nest, and run side by side. Do not call it under scope.Atomically.
func Run(variables []*eager.Tensor, f func()) {
	var s *Step
	if eager.OpenTracer() == nil {
		s = Begin()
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

// Begin begins a step that runs in pieces, whose variables are known only as it goes.
func Begin() *Step {
	state := *scope.Current()
	steps.mu.Lock()
	s := &Step{enclosing: enclosingStep(&state)}
	steps.mu.Unlock()
	state.Step = s
	scope.Set(state)
	return s
}

// Run runs a piece of the step that may write the variables, which the step then holds until it ends.
func (s *Step) Run(variables []*eager.Tensor, piece func()) {
	if len(variables) == 0 {
		piece()
		return
	}
	s.hold(variables)
	// A goroutine that the step has started can suspend s, but not a step of the piece's own.
	inner := &Step{enclosing: s}
	defer inner.End()
	inner.hold(variables)
	piece()
}

func (s *Step) hold(variables []*eager.Tensor) {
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
func (s *Step) End() {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	if s.ended = true; s.variables == nil {
		return
	}
	steps.ended++
	for _, t := range s.variables {
		if t != nil && t.Variable() != nil {
			t.Variable().LastStep = steps.ended
		}
	}
	s.variables = nil
	steps.running = slices.DeleteFunc(steps.running, func(other *Step) bool { return other == s })
	steps.changed.Broadcast()
}

// Between runs f while no other goroutine is in a Step, or in Between, that has any
// of the variables. An interrupt ends the wait. f must call neither function.
func Between(variables []*eager.Tensor, f func()) {
	p := &pause{variables: make(map[*eager.Variable]bool, len(variables))}
	for _, t := range variables {
		if t != nil && t.Variable() != nil {
			p.variables[t.Variable()] = true
		}
	}
	steps.mu.Lock()
	own := enclosingStep(scope.Current())
	for s := own; s != nil; s = s.enclosing {
		s.suspended++
	}
	steps.pauses = append(steps.pauses, p)
	steps.changed.Broadcast()
	defer p.end(own)
	for slices.ContainsFunc(steps.running, func(s *Step) bool { return s.suspended == 0 && p.holdsAny(s.variables) }) ||
		slices.ContainsFunc(steps.pauses, func(other *pause) bool { return other.begun && other.holdsAny(variables) }) {
		awaitChange()
	}
	p.begun = true
	steps.mu.Unlock()
	f()
}

func (p *pause) end(own *Step) {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	for s := own; s != nil; s = s.enclosing {
		s.suspended--
	}
	steps.pauses = slices.DeleteFunc(steps.pauses, func(other *pause) bool { return other == p })
	steps.changed.Broadcast()
}

// awaitChange releases steps.mu while it waits. If the goroutine is cancelled, it ends with the mutex released.
func awaitChange() {
	changed := steps.changed.Next()
	steps.mu.Unlock()
	select {
	case <-changed:
	case <-scope.Current().Task.Done():
		scope.Exit()
	}
	steps.mu.Lock()
}

// Ended returns how many steps have ended in this process. It is a clock to compare Last with.
func Ended() uint64 {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	return steps.ended
}

// Last returns what Ended was just after the last step that had any of the variables, or 0.
func Last(variables []*eager.Tensor) (last uint64) {
	steps.mu.Lock()
	defer steps.mu.Unlock()
	for _, t := range variables {
		last = max(last, t.Variable().LastStep)
	}
	return last
}
