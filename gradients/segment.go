package gradients

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients/internal/transcript"
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A segment is one call of a function under Custom or Recompute. Tapes do not see its ops. They see
// one IdentityN op instead, which takes all the tensors below and carries the gradient rule.
type segment struct {
	// tensors holds the results, the arguments, and then what else the results
	// depend on among the tensors that are being followed.
	tensors            []*tensor.Tensor
	results, arguments int
	// program computes the results from the other tensors. It is nil for Custom.
	program *transcript.Program
	// hasHole means that the program lacks ops, which ran on a goroutine that it did not see.
	hasHole bool
	// recorded is when the program was, on the clock of package batching.
	recorded uint64
}

// runSegment calls f where no tape or accumulator sees it. To learn which outside
// tensors the results depend on, it runs f under a tape that records only their identities.
func runSegment(op string, f func(...*tensor.Tensor) []*tensor.Tensor, inputs []*tensor.Tensor, replayable bool) *segment {
	raw.Need(op, inputs...)
	inputs = valuesOf(inputs)
	outer := scope.Current().Handlers
	var hidden []eager.Differentiator
	visible := slices.DeleteFunc(slices.Clone(outer), func(h scope.Handler) bool {
		d, ok := h.(eager.Differentiator)
		if ok && !d.Closed() {
			hidden = append(hidden, d)
		}
		return ok
	})
	s := &segment{arguments: len(inputs), recorded: batching.Now()}
	scope.WithHandlers(visible, func() {
		aliases := IdentityN(inputs...) // which no outer tape follows, so that only the other uses are found
		finder := newRecorder(settings{private: true, adopts: func(x *eager.Tensor) bool {
			forms := raw.Inners(withBatches(raw.Public(x))) // a tape around a Vmap follows only batches
			return slices.ContainsFunc(hidden, func(d eager.Differentiator) bool { return slices.ContainsFunc(forms, d.Follows) })
		}})
		defer finder.Close()
		if len(hidden) > 0 {
			finder.watch(op, slices.DeleteFunc(slices.Clone(aliases), func(x *tensor.Tensor) bool { return !inexact(x) }))
		}
		var ops *transcript.Recorder
		if replayable {
			ops = transcript.Start()
			defer ops.Close()
		}
		reads := new(readHoister)
		reads.outer.Store(&outer)
		scope.Push(reads)
		defer reads.Close()

		results := callN(op, f, aliases)
		captured, hasHole := finder.leavesOf(results)
		captured = slices.DeleteFunc(captured, func(x *tensor.Tensor) bool { return slices.Contains(aliases, x) })
		if replayable {
			s.program, s.hasHole = ops.Finish(raw.Inners(slices.Concat(aliases, captured)), raw.Inners(results)), hasHole
		}
		if finder.Close(); len(hidden) > 0 {
			// If f has stored a tensor that it made, a gradient through that must be an error and not zero.
			results = IdentityN(results...)
			eager.Derive(nil, raw.Inners(withBatches(append(finder.outputs(), aliases...)...)), raw.Inners(withBatches(slices.Concat(inputs, captured)...)))
		}
		s.results, s.tensors = len(results), slices.Concat(results, inputs, captured)
	})
	return s
}

// attach returns the segment's results as the outputs of an op with the given
// rule, which runs as user code. The node's inputs are the segment's tensors.
func (s *segment) attach(label string, backward func(*rules.Node)) []*tensor.Tensor {
	rule := &rules.Rule{Label: label, User: true, Uses: rules.Inputs | rules.Outputs, Backward: func(n *rules.Node) {
		asUser(n, func() { backward(n) })
	}}
	if s.program == nil {
		rule.Results = s.results
	}
	tensors := s.tensors
	s.tensors = nil // a transcript or a traced function may keep the rule
	outputs := raw.Publics(eager.ApplyWithGradient(backend.NewOp("IdentityN"), rule, raw.Inners(tensors)...))
	return slices.Clone(outputs[:s.results])
}

// A readHoister is a handler that moves a segment's reads of variables outside it, where the tapes
// see them. So for Recompute(layer.Forward), the value of each weight is one more input of the segment.
type readHoister struct {
	// outer holds the handlers around the segment. It is nil once the segment has ended.
	outer atomic.Pointer[[]scope.Handler]
}

func (h *readHoister) Close()       { h.outer.Store(nil) }
func (h *readHoister) Closed() bool { return h.outer.Load() == nil }

var (
	readOp     = backend.NewOp("ReadVariable")
	identityOp = backend.NewOp("Identity")
)

func (h *readHoister) Intercept(c *eager.Call) {
	outer := h.outer.Load()
	if c.Op.Def() != readOp.Def() || outer == nil {
		c.Next()
		return
	}
	var value *eager.Tensor
	scope.WithHandlers(*outer, func() { value = eager.Apply(readOp, c.Inputs[0]) })
	c.Outside(func() { c.Outputs = append(c.Outputs[:0], eager.Apply(identityOp, value)) })
}

// outputs returns the results of all the recorded ops.
func (t *recorder) outputs() (outputs []*tensor.Tensor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.nodes {
		outputs = append(outputs, t.tensors[n.split:n.end]...)
	}
	return outputs
}

// leavesOf returns the tensors from outside the tape that the results depend on, and
// whether any of the way from them to the results went unrecorded.
func (t *recorder) leavesOf(results []*tensor.Tensor) (leaves []*tensor.Tensor, hasHole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slots := lists.Map(raw.Inners(results), t.enter)
	reached := make([]bool, len(t.slots))
	var reach func(slots []int)
	reach = func(slots []int) {
		for _, slot := range slots {
			if slot == untracked || reached[slot] {
				continue
			}
			reached[slot] = true
			if i := slices.IndexFunc(t.holes, func(h hole) bool { return h.slot == slot }); i >= 0 && len(t.holes[i].slots) > 0 {
				hasHole = true
				reach(t.holes[i].slots)
			}
		}
	}
	reach(slots)
	for _, n := range slices.Backward(t.nodes) {
		if slices.Contains(reached[n.split:n.end], true) {
			clear(reached[n.split:n.end])
			reach(t.slots[n.start:n.split])
		}
	}
	for slot, isLeaf := range reached {
		if isLeaf {
			leaves = append(leaves, t.tensors[slot])
		}
	}
	return leaves, hasHole
}
