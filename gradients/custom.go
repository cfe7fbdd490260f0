package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Custom returns f with a gradient of your own. The rule is given the input, the
// result and the result's gradient, and returns the input's. f need not be
// differentiable, and may leave tensors for plain Go.
func Custom(f func(*tensor.Tensor) *tensor.Tensor, rule func(x, y, grad *tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	needFunc("Custom", f != nil && rule != nil)
	return single(CustomN(several(f), func(c *Call) []*tensor.Tensor {
		return []*tensor.Tensor{rule(c.Inputs[0], c.Outputs[0], c.Grads[0])}
	}))
}

// CustomN is [Custom] for a function of several inputs and results. The rule gives
// gradients to the inputs alone, so asking for that of a variable or a watched
// tensor that f uses in another way is an error.
func CustomN(f func(...*tensor.Tensor) []*tensor.Tensor, rule Rule) func(...*tensor.Tensor) []*tensor.Tensor {
	const op = "Custom"
	needFunc(op, f != nil && rule != nil)
	return func(inputs ...*tensor.Tensor) []*tensor.Tensor {
		s := runSegment(op, f, inputs, false)
		return s.attach(op, func(n *rules.Node) {
			results, end := s.results, s.results+s.arguments
			if i := slices.Index(n.Wanted[end:], true); i >= 0 {
				panic(status.Errorf(status.FailedPrecondition, op,
					"the function uses a variable or watched tensor, %v, that is not among its inputs, so the rule cannot give its gradient; pass it to CustomN as an input, or through Stop",
					specOf(n.In[end+i])))
			}
			copy(n.InGrads[results:], rule.apply(op, n.Op, n.In[results:end], n.Out[:results], n.OutGrads[:results], n.Wanted[results:end]))
		})
	}
}

// IdentityN returns its inputs as new tensors, in one op. Each result passes its
// gradient to its own input alone.
func IdentityN(inputs ...*tensor.Tensor) []*tensor.Tensor {
	raw.Need("IdentityN", inputs...)
	return raw.ApplyAll(backend.NewOp("IdentityN"), inputs...)
}

func several(f func(*tensor.Tensor) *tensor.Tensor) func(...*tensor.Tensor) []*tensor.Tensor {
	return func(xs ...*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{f(xs[0])} }
}

func single(f func(...*tensor.Tensor) []*tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor { return f(x)[0] }
}

// A segment is a run of a function that is hidden from differentiation, and is then shown as one op.
type segment struct {
	// tensors holds the results, the arguments, and then what else the results
	// depend on among the tensors that are being followed.
	tensors            []*tensor.Tensor
	results, arguments int
	journal            *journal
}

// runSegment calls f where no tape or accumulator sees it.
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
	s := &segment{arguments: len(inputs), journal: newJournal(outer, replayable)}
	eager.WithHandlers(visible, func() {
		aliases := IdentityN(inputs...) // which nobody follows, so that only the other uses are found
		finder := newTape(settings{private: true, adopts: func(x *eager.Tensor) bool {
			return slices.ContainsFunc(hidden, func(d eager.Differentiator) bool { return d.Follows(x) })
		}})
		defer finder.Close()
		scope.Push(s.journal)
		defer s.journal.Close()
		results := callN(op, f, aliases)
		s.results, s.tensors = len(results), slices.Concat(results, inputs, finder.leavesOf(results))
	})
	return s
}

// attach returns the segment's results as the outputs of an op with the given
// rule, which runs as user code. The node's inputs are the segment's tensors.
func (s *segment) attach(label string, backward func(*rules.Node)) []*tensor.Tensor {
	rule := &rules.Rule{Label: label, User: true, Uses: rules.Inputs | rules.Outputs, Backward: func(n *rules.Node) {
		asUser(n, func() { backward(n) })
	}}
	outputs := raw.Publics(eager.ApplyWithGradient(backend.NewOp("IdentityN"), rule, raw.Inners(s.tensors)...))
	return slices.Clone(outputs[:s.results])
}

// leavesOf returns the tensors from outside the tape that the results depend on.
func (t *Tape) leavesOf(results []*tensor.Tensor) (leaves []*tensor.Tensor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, y := range raw.Inners(results) {
		t.enter(y)
	}
	reached := make([]bool, len(t.slots))
	reach := func(slot int) {
		if slot != untracked {
			reached[slot] = true
		}
	}
	for _, y := range raw.Inners(results) {
		reach(t.slotOf(y))
	}
	for _, n := range slices.Backward(t.nodes) {
		if slices.Contains(reached[n.split:n.end], true) {
			clear(reached[n.split:n.end])
			for _, slot := range t.slots[n.start:n.split] {
				reach(slot)
			}
		}
	}
	for slot, isLeaf := range reached {
		if isLeaf {
			leaves = append(leaves, t.tensors[slot])
		}
	}
	return leaves
}
