package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/firstnan"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/packed"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display/tapegraph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// gradient is the backward pass. The targets start with the seeds as their
// gradients, or with ones where a seed is nil or missing. The caller has the one
// reference to each result.
func (t *recorder) gradient(op string, targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	raw.Need(op, targets...)
	raw.Need(op, sources...)
	needSeen(op, t.began, targets...)
	needSeen(op, t.began, sources...)
	for i, source := range sources {
		if packed.Components(raw.Inner(source)) != nil {
			raw.Failf(op, "source %d is a packed variable; ask for the gradients of the variables that it packs", i)
		}
	}
	p := t.beginPass(op, targets, seeds, sources)
	p.needNoneOrphaned(op, sources)
	p.noteOutsiders(sources)
	if remains := p.remains; p.norms != nil {
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			remains.norms = p.norms
		}()
	}
	var grads []*tensor.Tensor
	autocast.With(false, func() { // the rules' ops keep the dtypes of the forward pass
		firstnan.InRules(func() { grads = p.run(op, seeds) })
	})
	for _, grad := range grads {
		rules.Unmixed(grad)
	}
	if p.last && t.private { // no outline shares the record
		p.recycle()
	}
	alloc.ExpectGarbage()
	return grads
}

// A pass is one backward pass over a record. Its slices are indexed by slot.
type pass struct {
	record
	targets, sources []int
	isSource         []bool
	// wanted marks what depends on a source. No other gradient is computed.
	wanted []bool
	// blocking has the slots of the holes that lie between the targets and a source, if any gradient reaches them.
	blocking []int
	// grads holds the sums so far, each retained once.
	grads []*tensor.Tensor
	// slicings holds, by slot, the gradients of slices that are not yet in those sums.
	slicings map[int]*slicing
	node     rules.Node
	// last means that no other pass reads the record, which is freed on the way.
	last    bool
	remains *outline
	norms   []*tensor.Tensor // nil unless sizes are kept
}

func (t *recorder) beginPass(op string, targets, seeds, sources []*tensor.Tensor) *pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.consumed {
		panic(status.Errorf(status.FailedPrecondition, op, "the tape has already given its gradients; to ask again, use NewTape(Persistent())"))
	}
	p := new(pass)
	for _, target := range targets {
		p.targets = append(p.targets, t.enter(raw.Inner(target)))
	}
	for _, source := range sources {
		p.sources = append(p.sources, t.slotOf(raw.Inner(source)))
	}
	p.record = t.record
	t.noteSize()
	p.prepare()
	p.findBlockingHoles(sources)
	if t.persistent {
		t.lastTargets, t.lastSeeds = p.targets, seeds
		return p
	}
	if !t.private {
		t.remains = p.outline()
		if p.remains = t.remains; t.keepSizes || tapegraph.KeepSizes.Load() {
			p.norms = make([]*tensor.Tensor, len(p.slots))
		}
	}
	p.last = !t.pinned
	t.consumed, t.record, t.indexed = true, record{}, nil
	t.Close()
	return p
}

// prepare finds what depends on the sources.
func (p *pass) prepare() {
	p.isSource, p.grads = make([]bool, len(p.slots)), make([]*tensor.Tensor, len(p.slots))
	for _, slot := range p.sources {
		if slot != untracked {
			p.isSource[slot] = true
		}
	}
	p.wanted = slices.Clone(p.isSource)
	p.spreadWanted()
}

// spreadWanted marks as wanted the outputs of each node that has a wanted input.
func (p *pass) spreadWanted() {
	for i := range p.nodes {
		if n := &p.nodes[i]; slices.ContainsFunc(p.slots[n.start:n.split], p.wants) {
			for slot := n.split; slot < n.end; slot++ {
				p.wanted[slot] = true
			}
		}
	}
}

func (p *pass) wants(slot int) bool { return slot != untracked && p.wanted[slot] }

func (p *pass) run(op string, seeds []*tensor.Tensor) []*tensor.Tensor {
	scratch := arena.New()
	defer scratch.Close()
	for i, slot := range p.targets {
		switch {
		case !p.wants(slot):
		case i < len(seeds) && seeds[i] != nil:
			p.accumulate(slot, rules.Conform(seeds[i], p.tensors[slot]))
		default:
			p.accumulate(slot, tensor.OnesLike(p.tensors[slot]))
		}
	}
	p.slicings = p.findSlicings()
	for i := len(p.nodes) - 1; i >= 0; i-- {
		n := &p.nodes[i]
		if profile.Active() || scope.Current().TracesLines() {
			profile.Charging(n.position, true, func() { p.propagate(n) })
		} else {
			p.propagate(n)
		}
		scratch.Sweep()
		if p.last {
			raw.Release(p.held(n)...)
			clear(p.tensors[n.start:n.end])
		}
	}
	p.needWhole(op)
	for slot := range p.norms {
		p.measure(slot)
	}
	grads := make([]*tensor.Tensor, len(p.sources))
	for i, slot := range p.sources {
		if slot != untracked && p.grads[slot] != nil {
			grads[i] = p.grads[slot]
			raw.Inner(grads[i]).Retain()
		}
	}
	raw.Release(p.grads...)
	return grads
}

// propagate passes the gradients of a node's outputs on to its inputs.
func (p *pass) propagate(n *node) {
	p.joinSlices(n)
	slots, outGrads := p.slots[n.start:n.split], p.grads[n.split:n.end]
	if !slices.ContainsFunc(outGrads, present) || !slices.ContainsFunc(slots, p.wants) {
		return
	}
	needRule(n.op.Name(), n.rule)
	r := &p.node
	r.Op, r.In, r.Out, r.OutGrads = n.op, p.tensors[n.start:n.split], p.tensors[n.split:n.end], outGrads
	r.Wanted, r.InGrads = r.Wanted[:0], r.InGrads[:0]
	for _, slot := range slots {
		r.Wanted, r.InGrads = append(r.Wanted, p.wants(slot)), append(r.InGrads, nil)
	}
	r.Disposable = !p.isSource[n.split] && p.norms == nil && !firstnan.On()
	n.rule.Backward(r)
	for i, grad := range r.InGrads {
		if grad != nil && r.Wanted[i] {
			p.accumulate(slots[i], r.Gradient(i))
			if firstnan.On() {
				firstnan.Gradient(n.label(), n.position, wholeNode(r), n.rule.Uses, i, batching.Whole(p.grads[slots[i]]))
			}
		}
	}
	for i, grad := range outGrads {
		if p.measure(n.split + i); !p.isSource[n.split+i] {
			raw.Release(grad)
			outGrads[i] = nil
		}
	}
}

func present(x *tensor.Tensor) bool { return x != nil }

func needRule(op string, rule *rules.Rule) {
	if rule.Backward == nil {
		panic(status.Errorf(status.NotFound, op,
			"this op has no gradient rule; give it one with gradients.Register, or if its result is a constant, use gradients.NotDifferentiable or gradients.Stop"))
	}
}

func (p *pass) accumulate(slot int, grad *tensor.Tensor) {
	previous := p.grads[slot]
	if previous != nil && raw.Inner(previous).IsUnshared() && !firstnan.On() {
		raw.Inner(previous).Donate()
	}
	p.grads[slot] = rules.Sum(previous, grad)
	raw.Inner(p.grads[slot]).Retain()
	raw.Release(previous)
}
