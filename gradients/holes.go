package gradients

import (
	"slices"
	"strings"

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
	isSource := map[uint64]bool{}
	for _, source := range raw.Inners(sources) {
		if v := source.Variable(); v != nil {
			isSource[v.ID()] = true
		}
	}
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

// needWhole panics if a gradient has ended in a hole.
func (p *pass) needWhole(op string) {
	if slices.ContainsFunc(p.blocking, func(slot int) bool { return p.grads[slot] != nil }) {
		panic(holeError(op))
	}
}

// needNoneOrphaned panics if a model is being trained without a variable that may be hidden in it, as one
// that the function of an nn.Func has captured is, and that no other list of parameters has either.
func (p *pass) needNoneOrphaned(op string, sources []*tensor.Tensor) {
	suspects, cause, cure := p.captured, "the function of an nn.Func uses", "name its layer, as in nn.Func(f).Holding(layer)"
	if i := slices.IndexFunc(sources, func(x *tensor.Tensor) bool { return opaqueField(x) != nil }); i >= 0 {
		suspects = nil
		for slot, x := range p.tensors {
			if p.slots[slot] == slot && x.IsVariable() && !isParameter(x) {
				suspects = append(suspects, slot)
			}
		}
		cause = "the model's field " + *opaqueField(sources[i]) + " may hide what the loss uses:"
		cure = "keep its layer in a plain field too, or pass it to nn.Params if it is another model's"
	}
	if len(suspects) == 0 || !slices.ContainsFunc(sources, isParameter) {
		return
	}
	reached := make([]bool, len(p.slots))
	reach := func(slots []int) {
		for _, slot := range slots {
			if slot != untracked {
				reached[slot] = true
			}
		}
	}
	reach(p.targets)
	for _, n := range slices.Backward(p.nodes) {
		if slices.Contains(reached[n.split:n.end], true) {
			reach(p.slots[n.start:n.split])
		}
	}
	for _, slot := range suspects {
		if v := p.tensors[slot]; reached[slot] && !p.isSource[slot] && v.Trainable() && !isParameter(v) {
			panic(status.Errorf(status.FailedPrecondition, op,
				"%s a variable, %s, that nn.Params cannot see, so it would never be trained or saved; %s, or freeze it with SetTrainable(false)",
				cause, strings.TrimSpace(v.Name()+" "+specOf(v).String()), cure))
		}
	}
}

func isParameter(x *tensor.Tensor) bool {
	v := raw.Inner(x).Variable()
	return v != nil && v.Listed.Load()
}

func opaqueField(x *tensor.Tensor) *string {
	if v := raw.Inner(x).Variable(); v != nil {
		return v.Opaque.Load()
	}
	return nil
}
