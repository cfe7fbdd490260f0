package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A hole is a tensor that was computed while the tape was open, from what the tape
// follows, by ops that the tape did not see: on an older goroutine, or inside Custom.
// It is harmless unless a gradient reaches it and would have to go on to a source.
type hole struct {
	slot int
	// It was computed from these slots, and from the variables with these ids.
	slots     []int
	variables []uint64
}

func holeError(op string) error {
	return status.Errorf(status.FailedPrecondition, op,
		"the derivative would be incomplete, since it passes through a tensor whose ops were not recorded.\n"+
			"If they ran on a goroutine that is older than the tape, start the goroutine inside the function or after the tape.\n"+
			"If they ran in or after pprof.Do, call that outside the function, before the tape.\n"+
			"If the tensor was kept from inside Custom or Recompute, return it as a result, with CustomN or RecomputeN.\n"+
			"If it is meant to be a constant, pass it through gradients.Stop")
}

// findBlockingHoles notes the holes that depend on a source, and marks all that depends on those as wanted.
func (p *pass) findBlockingHoles(sources []*tensor.Tensor) {
	if len(p.holes) == 0 {
		return
	}
	isSource := variableIDs(sources)
	for count := -1; count < len(p.blocking); p.spreadWanted() {
		count = len(p.blocking)
		for _, h := range p.holes {
			dependsOnSource := slices.ContainsFunc(h.slots, p.wants) || slices.ContainsFunc(h.variables, func(id uint64) bool { return isSource[id] })
			if dependsOnSource && !slices.Contains(p.blocking, h.slot) {
				p.blocking, p.wanted[h.slot] = append(p.blocking, h.slot), true
			}
		}
	}
}

// variableIDs returns the set of the ids of those tensors that are variables.
func variableIDs(tensors []*tensor.Tensor) map[uint64]bool {
	ids := map[uint64]bool{}
	for _, x := range raw.Inners(tensors) {
		if v := x.Variable(); v != nil {
			ids[v.ID()] = true
		}
	}
	return ids
}

// needWhole panics if a gradient has ended in a hole.
func (p *pass) needWhole(op string) {
	if slices.ContainsFunc(p.blocking, func(slot int) bool { return p.grads[slot] != nil }) {
		panic(holeError(op))
	}
}
