package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/display/tapegraph"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type drawable = private.Field[tapegraph.Describer] //nolint:unused // by private.Of

// An outline is what remains of a record when its tensors are gone.
type outline struct {
	nodes   []node
	slots   []int
	entries []entry
	// norms holds the size of each slot's gradient as a scalar, if they were measured.
	norms []*tensor.Tensor
}

type entry struct {
	spec     backend.Spec
	name     string
	variable bool
}

func (r *record) outline() *outline {
	o := &outline{nodes: r.nodes, slots: r.slots, entries: make([]entry, len(r.tensors))}
	if slices.ContainsFunc(r.nodes, func(n node) bool { return n.rule.Label != "" }) {
		o.nodes = slices.Clone(r.nodes)
		for i, n := range o.nodes {
			if n.rule.Label != "" { // such a rule is a closure, which holds tensors
				o.nodes[i].rule = &rules.Rule{Label: n.rule.Label}
			}
		}
	}
	for i, x := range raw.Inners(r.tensors) {
		o.entries[i] = entry{spec: x.Spec()}
		if v := x.Variable(); v != nil {
			o.entries[i].name, o.entries[i].variable = v.Name(), true
		}
	}
	return o
}

// measure notes the size of a slot's finished gradient.
func (p *pass) measure(slot int) {
	if p.norms != nil && p.grads[slot] != nil && p.norms[slot] == nil {
		grad := batching.Whole(p.grads[slot])
		raw.Unhandled(func() {
			p.norms[slot] = raw.Scratch(func() *tensor.Tensor { return grad.Abs().As(grad.DType().Real().Widened()).L2Norm() })
		})
	}
}

// Describe implements [tapegraph.Describer].
func (t *recorder) Describe() *tapegraph.Graph {
	t.mu.Lock()
	if t.consumed {
		defer t.mu.Unlock()
		return t.remains.graph()
	}
	t.pinned = true
	p := &pass{record: t.record, targets: t.lastTargets}
	seeds := t.lastSeeds
	t.mu.Unlock()

	o := p.outline()
	for i := len(p.slots) - 1; i >= 0 && p.targets == nil; i-- {
		if p.slots[i] == i {
			p.targets = []int{i}
		}
	}
	p.prepare()
	p.wanted = slices.Repeat([]bool{true}, len(p.slots))
	o.norms = make([]*tensor.Tensor, len(p.slots))
	p.norms = o.norms
	// An op with no rule ends the pass, and leaves what lies before it unmeasured.
	_ = tensor.Try(func() { raw.Unhandled(func() { p.run("Show", seeds) }) })
	return o.graph()
}

func (o *outline) graph() *tapegraph.Graph {
	g := new(tapegraph.Graph)
	values := make([]int, len(o.entries)) // the Value of each entry
	for i, e := range o.entries {
		if slot := o.slots[i]; slot != untracked && slot != i {
			values[i] = values[slot]
			continue
		}
		e.spec.Shape = slices.Clone(e.spec.Shape)
		v := tapegraph.Value{Spec: e.spec, Name: e.name, Variable: e.variable, Constant: o.slots[i] == untracked}
		if o.norms != nil && o.norms[i] != nil {
			v.Measured = tensor.Try(func() { v.Norm = o.norms[i].Item() }) == nil
		}
		values[i], g.Values = len(g.Values), append(g.Values, v)
	}
	for _, n := range o.nodes {
		g.Nodes = append(g.Nodes, tapegraph.Node{
			Op: n.op, Label: n.label(), Position: n.position,
			Inputs: slices.Clone(values[n.start:n.split]), Outputs: slices.Clone(values[n.split:n.end]),
		})
	}
	return g
}
