package eager

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Differentiator is the handler of a tape, or of forward mode. It is registered with package lineage.
type Differentiator interface {
	scope.Handler
	// Follows reports whether the handler takes derivatives by x, or through it.
	Follows(x *Tensor) bool
	// Differentiable reports whether derivatives pass through a call. It is false for StopGradient.
	Differentiable(c *Call) bool
}

// Tag returns what tapes have noted on the tensor.
func (t *Tensor) Tag() *lineage.Tag { return &t.tag }

// Derive notes that ys were computed from other tensors and variables without dispatch, as in the replay
// of a graph. The state's tapes have seen that. It is nil if none has, as inside gradients.Custom.
func Derive(seenBy *scope.State, ys, from []*Tensor) {
	inherit(ys, lineageOf(from, lineage.Bypassed(nil, seenBy)))
}

// traceLineage works out the lineage of the call's outputs, if it bypasses any of the open differentiators.
func (c *Call) traceLineage() {
	var room [8]uint64
	if ids := lineage.Bypassed(room[:0], c.State); len(ids) > 0 {
		if d, ok := lineage.AnyTape().(Differentiator); ok && d.Differentiable(c) {
			c.lineage = lineageOf(c.Inputs, ids)
		}
	}
}

// mayBeMissed reports whether an op on the tensors might have a lineage to pass on.
func mayBeMissed(state *scope.State, tensors []*Tensor) bool {
	var room [8]uint64
	return lineage.AnyTape() != nil && len(lineage.Bypassed(room[:0], state)) > 0 &&
		slices.ContainsFunc(tensors, func(t *Tensor) bool { return t != nil && !t.tag.IsBlank() })
}

// lineageOf returns the lineage of what is computed from the inputs, unseen by the differentiators with the ids.
func lineageOf(inputs []*Tensor, ids []uint64) (l *lineage.Set) {
	for _, t := range inputs {
		switch {
		case len(ids) == 0 || !t.spec.DType.Is(backend.Inexact):
		case t.variable != nil:
			l = l.With(&t.tag, t.variable.id, ids)
		default:
			l = l.With(&t.tag, 0, ids)
		}
	}
	return l
}

func inherit(tensors []*Tensor, l *lineage.Set) {
	for _, t := range tensors {
		if t.spec.DType.Is(backend.Inexact) {
			t.tag.Inherit(l)
		}
	}
}
