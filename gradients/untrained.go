package gradients

// These checks find the variables that a loss depends on, and that nothing would ever train.

import (
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// noteOutsiders tells the sources that an optimiser has which other trainable variables
// the targets depend on. At its next step, the optimiser decides whether that is a mistake.
func (p *pass) noteOutsiders(sources []*tensor.Tensor) {
	if !slices.ContainsFunc(sources, isOptimized) {
		return
	}
	var outsiders *[]eager.Outsider
	var reached, downstream []bool
	for _, slot := range p.variables {
		x := p.tensors[slot]
		if !x.Trainable() || p.isSource[slot] && isOptimized(x) {
			continue
		}
		if outsiders == nil {
			outsiders, reached, downstream = new([]eager.Outsider), p.reached(), p.downstream()
		}
		if v := raw.Inner(x).Variable(); reached[slot] {
			found := eager.Outsider{ID: v.ID(), Optimizer: v.Optimizer.Load()}
			if v.Random.Load() && downstream[slot] {
				found.Head = new(specOf(x))
			}
			*outsiders = append(*outsiders, found)
		}
	}
	for _, source := range sources {
		if isOptimized(source) {
			raw.Inner(source).Variable().Outsiders.Store(outsiders)
		}
	}
}

// downstream marks the slots that, apart from views and casts, go straight into an op with something that depends on a source.
func (p *pass) downstream() []bool {
	marked := make([]bool, len(p.slots))
	for _, n := range slices.Backward(p.nodes) {
		inputs := p.slots[n.start:n.split]
		if len(inputs) == 1 && marked[n.split] || len(inputs) > 1 && slices.ContainsFunc(inputs, p.wants) {
			for _, slot := range inputs {
				if slot != untracked {
					marked[slot] = true
				}
			}
		}
	}
	return marked
}

// reached marks the slots that the targets depend on.
func (p *pass) reached() []bool {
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
	return reached
}

func isOptimized(x *tensor.Tensor) bool {
	v := raw.Inner(x).Variable()
	return v != nil && v.Optimizer.Load() != 0
}

// needNoneOrphaned panics if a model is being trained without a variable that may be hidden in it, as one
// that the function of an nn.Func has captured is, and that no other list of parameters has either.
func (p *pass) needNoneOrphaned(op string, sources []*tensor.Tensor) {
	suspects, cause, cure := p.captured, "the function of an nn.Func uses", "name its layer, as in nn.Func(f).Holding(layer)"
	if i := slices.IndexFunc(sources, func(x *tensor.Tensor) bool { return opaqueField(x) != nil }); i >= 0 {
		suspects = slices.DeleteFunc(slices.Clone(p.variables), func(slot int) bool { return isParameter(p.tensors[slot]) })
		cause = "the model's field " + *opaqueField(sources[i]) + " may hide what the loss uses:"
		cure = "keep its layer in a plain field too, or pass it to nn.Params if it is another model's"
	}
	if len(suspects) == 0 || !slices.ContainsFunc(sources, isParameter) {
		return
	}
	reached := p.reached()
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
