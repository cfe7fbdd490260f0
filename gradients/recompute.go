package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Recompute returns f in a form that trades time for memory: a tape keeps only its
// input and its result, and the backward pass runs f's ops again for the rest.
//
// The gradients are those of f, by the variables and tensors that it captures too. f's Go
// code runs once. Its ops are replayed with the numbers, the random draws and the values of
// variables that they had then. A tensor that f makes from Go data is kept for the replay.
func Recompute(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	needFunc(recomputeOp, f != nil)
	return single(RecomputeN(several(f)))
}

const recomputeOp = "Recompute"

// An inspector is a handler, such as that of nn.Capture, that takes gradients by the tensors inside a function.
type inspector interface{ Inspects() }

// RecomputeN is [Recompute] for a function of several inputs and results.
func RecomputeN(f func(...*tensor.Tensor) []*tensor.Tensor) func(...*tensor.Tensor) []*tensor.Tensor {
	needFunc(recomputeOp, f != nil)
	return func(inputs ...*tensor.Tensor) []*tensor.Tensor {
		raw.Need(recomputeOp, inputs...)
		handlers := scope.Current().Handlers
		// With no tape there is nothing to save, and forward mode and inspectors need each op as it runs.
		if !slices.ContainsFunc(handlers, scope.Is[*recorder]) || slices.ContainsFunc(handlers, scope.Is[*forwardMode]) ||
			slices.ContainsFunc(handlers, scope.Is[inspector]) {
			return callN(recomputeOp, f, inputs)
		}
		s := runSegment(recomputeOp, f, inputs, true)
		return s.attach(recomputeOp, s.recompute)
	}
}

// recompute is the segment's gradient rule.
func (s *segment) recompute(n *rules.Node) {
	if s.hasHole {
		panic(holeError(recomputeOp))
	}
	sources := IdentityN(n.In[s.results:]...) // one tensor may be there twice
	defer raw.Release(sources...)
	tape := newRecorder(settings{private: true})
	defer tape.Close()
	for i, wanted := range n.Wanted[s.results:] {
		if wanted {
			tape.watch(recomputeOp, sources[i:i+1])
		}
	}
	var results, targets, seeds []*tensor.Tensor
	batching.Replay(s.recorded, func() { results = raw.Publics(s.program.Run(raw.Inners(sources))) })
	for i, grad := range n.OutGrads[:s.results] {
		if grad != nil {
			targets, seeds = append(targets, results[i]), append(seeds, grad)
		}
	}
	copy(n.InGrads[s.results:], tape.gradient(recomputeOp, targets, seeds, sources))
}
