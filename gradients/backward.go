package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// gradient is the backward pass. The targets start with the seeds as their
// gradients, or with ones where a seed is nil or missing. The caller is the one
// holder of each result.
func (t *Tape) gradient(op string, targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	raw.Need(op, targets...)
	raw.Need(op, sources...)
	p := t.beginPass(op, targets, sources)
	arena := eager.NewArena()
	defer arena.Close()
	for i, slot := range p.targets {
		switch {
		case slot == untracked || !p.wanted[slot]:
		case i < len(seeds) && seeds[i] != nil:
			p.accumulate(slot, rules.Conform(seeds[i], targets[i]))
		default:
			p.accumulate(slot, tensor.OnesLike(targets[i]))
		}
	}
	for _, n := range slices.Backward(p.nodes) {
		rule := rules.For(n.op.Def())
		p.propagate(n, rule)
		arena.Sweep()
		if !t.persistent {
			raw.Release(p.held(n, rule.Uses)...)
			clear(p.tensors[n.start:n.end])
		}
	}
	grads := make([]*tensor.Tensor, len(sources))
	for i, slot := range p.sources {
		if slot != untracked && p.grads[slot] != nil {
			grads[i] = p.grads[slot]
			raw.Inner(grads[i]).Retain()
		}
	}
	raw.Release(p.grads...)
	return grads
}

// A pass is one walk back through a record. Its slices are indexed by slot.
type pass struct {
	record
	targets, sources []int
	isSource         []bool
	// wanted marks what depends on a source. No other gradient is computed.
	wanted []bool
	// grads holds the sums so far, each retained once.
	grads []*tensor.Tensor
	node  rules.Node
}

func (t *Tape) beginPass(op string, targets, sources []*tensor.Tensor) *pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.consumed {
		panic(status.Errorf(status.FailedPrecondition, op, "the tape has already given its gradients; to ask again, use NewTape(Persistent())"))
	}
	p := new(pass)
	for _, target := range targets {
		if target.IsVariable() {
			t.track(raw.Inner(target))
		}
		p.targets = append(p.targets, t.slotOf(raw.Inner(target)))
	}
	p.record = t.record
	p.isSource, p.grads = make([]bool, len(p.slots)), make([]*tensor.Tensor, len(p.slots))
	for _, source := range sources {
		slot := t.slotOf(raw.Inner(source))
		if p.sources = append(p.sources, slot); slot != untracked {
			p.isSource[slot] = true
		}
	}
	p.wanted = slices.Clone(p.isSource)
	for _, n := range p.nodes {
		if slices.ContainsFunc(p.slots[n.start:n.split], p.wants) {
			for slot := n.split; slot < n.end; slot++ {
				p.wanted[slot] = true
			}
		}
	}
	if !t.persistent {
		t.consumed, t.record, t.indexed = true, record{}, nil
		t.Close()
	}
	return p
}

func (p *pass) wants(slot int) bool { return slot != untracked && p.wanted[slot] }

// propagate passes the gradients of a node's outputs on to its inputs.
func (p *pass) propagate(n node, rule rules.Rule) {
	slots, outGrads := p.slots[n.start:n.split], p.grads[n.split:n.end]
	if !slices.ContainsFunc(outGrads, func(g *tensor.Tensor) bool { return g != nil }) || !slices.ContainsFunc(slots, p.wants) {
		return
	}
	if rule.Backward == nil {
		panic(status.Errorf(status.NotFound, n.op.Name(), "this op has no gradient rule; if its result is a constant, pass it through gradients.Stop"))
	}
	r := &p.node
	r.Op, r.In, r.Out, r.OutGrads = n.op, p.tensors[n.start:n.split], p.tensors[n.split:n.end], outGrads
	r.Wanted, r.InGrads = r.Wanted[:0], r.InGrads[:0]
	for _, slot := range slots {
		r.Wanted, r.InGrads = append(r.Wanted, p.wants(slot)), append(r.InGrads, nil)
	}
	rule.Backward(r)
	for i, grad := range r.InGrads {
		if grad != nil && r.Wanted[i] {
			p.accumulate(slots[i], rules.Conform(grad, r.In[i]))
		}
	}
	for i, grad := range outGrads {
		if !p.isSource[n.split+i] {
			raw.Release(grad)
			outGrads[i] = nil
		}
	}
}

func (p *pass) accumulate(slot int, grad *tensor.Tensor) {
	previous := p.grads[slot]
	p.grads[slot] = rules.Sum(previous, grad)
	raw.Inner(p.grads[slot]).Retain()
	raw.Release(previous)
}
