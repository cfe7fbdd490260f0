package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Recompute returns f in a form that trades time for memory: a tape keeps only its
// input and its result, and the backward pass calls f again for the rest.
//
// The gradients are those of f, by the variables and tensors that it captures too.
// The second call gets the random draws and the variables' values of the first, and
// updates no variable. All else that f depends on must stay as it was, and f must
// not draw random numbers on several goroutines.
func Recompute(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	needFunc(recomputeOp, f != nil)
	return single(RecomputeN(several(f)))
}

const recomputeOp = "Recompute"

// RecomputeN is [Recompute] for a function of several inputs and results.
func RecomputeN(f func(...*tensor.Tensor) []*tensor.Tensor) func(...*tensor.Tensor) []*tensor.Tensor {
	needFunc(recomputeOp, f != nil)
	return func(inputs ...*tensor.Tensor) []*tensor.Tensor {
		raw.Need(recomputeOp, inputs...)
		handlers := scope.Current().Handlers
		// With no tape there is nothing to save, and forward mode needs each op as it runs.
		if !slices.ContainsFunc(handlers, isOpen[*recorder]) || slices.ContainsFunc(handlers, isOpen[*pusher]) {
			return callN(recomputeOp, f, inputs)
		}
		settings := slices.DeleteFunc(slices.Clone(handlers), func(h scope.Handler) bool { return !isOpen[eager.Setting](h) })
		s := runSegment(recomputeOp, f, inputs, true)
		return s.attach(recomputeOp, func(n *rules.Node) {
			others := slices.DeleteFunc(slices.Clone(scope.Current().Handlers), isOpen[eager.Setting])
			eager.WithHandlers(append(others, settings...), func() { s.recompute(f, n) })
		})
	}
}

func isOpen[H any](h scope.Handler) bool {
	_, ok := h.(H)
	return ok && !h.Closed()
}

// recompute is the segment's gradient rule.
func (s *segment) recompute(f func(...*tensor.Tensor) []*tensor.Tensor, n *rules.Node) {
	end := s.results + s.arguments
	aliases, captured := IdentityN(n.In[s.results:end]...), n.In[end:]
	tape := newTape(settings{private: true})
	defer tape.Close()
	tape.watch(recomputeOp, captured)
	sources := slices.Concat(aliases, captured)
	for i, wanted := range n.Wanted[s.results:] {
		if wanted {
			tape.watch(recomputeOp, sources[i:i+1])
		}
	}
	replay := s.journal.replay()
	scope.Push(replay)
	defer replay.Close()
	results := callN(recomputeOp, f, aliases)
	replay.Close()

	if !slices.EqualFunc(results, n.Out[:s.results], func(a, b *tensor.Tensor) bool { return specOf(a).String() == specOf(b).String() }) {
		diverged("returned other shapes or dtypes")
	}
	leaves := tape.leavesOf(results)
	for _, x := range captured {
		if !slices.Contains(leaves, x) && !s.journal.snapshots[raw.Inner(x)] {
			diverged("no longer uses a tensor that it had captured")
		}
	}
	for _, draws := range replay.draws {
		if len(draws) > 0 {
			diverged("drew fewer random numbers")
		}
	}
	var targets, seeds []*tensor.Tensor
	for i, grad := range n.OutGrads[:s.results] {
		if grad != nil {
			targets, seeds = append(targets, results[i]), append(seeds, grad)
		}
	}
	copy(n.InGrads[s.results:], tape.gradient(recomputeOp, targets, seeds, sources))
}

func diverged(how string) {
	panic(status.Errorf(status.FailedPrecondition, recomputeOp,
		"called again for the backward pass, the function %s; it must do the same both times", how))
}
