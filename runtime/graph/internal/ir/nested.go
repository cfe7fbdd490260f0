package ir

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
)

// The labels of Control nodes. Each function of a node takes all of its [Arguments].
const (
	// Cond calls its first function if its first input is true, and else its second.
	Cond = "Cond"
	// While calls its second function for as long as its first gives true. The results replace the first arguments.
	While = "While"
	// Gradient gives that of the sum of its function's results by its first input.
	Gradient = "Gradient"
	// PullBack is the backward pass of a Cond or a While, which is its function. After the arguments it takes
	// a gradient for each Seeded result, and then a Bool for each that says whether it is present (see
	// rules.Presence). It gives a gradient for each Wanted argument, and then a Bool for each.
	PullBack = "PullBack"
)

// NestedAttrs lists the attributes of the ops that take functions. Those come first.
var NestedAttrs = map[string][]string{
	CallOp: {"function"}, Gradient: {"function"}, PullBack: {"function", "wanted", "seeded"},
	Cond: {"then", "otherwise"}, While: {"condition", "body"},
}

// Arguments returns the part of a node's inputs, or of a list beside them, that its functions take.
func Arguments[T any](n *Node, inputs []T) []T {
	if n.Kind == Control && n.Label == Cond {
		return inputs[1:]
	}
	return inputs[:max(0, len(inputs)-2*len(n.Seeded))]
}

func resolveNested(def Def) *Node {
	n, names := &Node{Kind: Control, Label: def.Op}, NestedAttrs[def.Op]
	if len(def.Attrs) != len(names) {
		raw.Failf(def.Op, "takes the attributes %q", names)
	}
	switch {
	case def.Op == CallOp:
		n.Kind = Call
	case len(def.Inputs) == 0:
		raw.Failf(def.Op, "takes at least one input")
	case def.Op == PullBack:
		n.Wanted, _ = cloneAttr(def.Attrs["wanted"]).([]int)
		n.Seeded, _ = cloneAttr(def.Attrs["seeded"]).([]int)
		names = names[:1]
	}
	for _, name := range names {
		f, _ := def.Attrs[name].(*Graph)
		if f == nil || f.memos == nil {
			raw.Failf(def.Op, "attribute %s must be a *graph.Function", name)
		}
		n.Functions = append(n.Functions, f)
	}
	return n
}

// describeNested is the inverse of resolveNested. A call of a library's function has no attributes.
func (n *Node) describeNested(attrs map[string]any) {
	if names := NestedAttrs[n.Label]; names != nil {
		for i, f := range n.Functions {
			attrs[names[i]] = f
		}
	}
	if n.Label == PullBack {
		attrs["wanted"], attrs["seeded"] = slices.Clone(n.Wanted), slices.Clone(n.Seeded)
	}
}

// NeedSpecs panics unless the function can take arguments of those specs.
func (g *Graph) NeedSpecs(specs []Spec) {
	if len(specs) != len(g.Parameters) {
		raw.Failf(g.Name, "takes %d inputs, not %d", len(g.Parameters), len(specs))
	}
	for i, n := range g.Parameters {
		Value{Node: n}.NeedFits(g.Name, specs[i])
	}
}

// NeedFits panics in the name of op unless a tensor of that spec may be the value.
func (v Value) NeedFits(op string, spec Spec) {
	if _, ok := v.Spec().Merge(spec); !ok {
		raw.Failf(op, "%v is %v, but was given %v", v, v.Spec(), spec)
	}
}

func (n *Node) inferNested(in []Spec) []Spec {
	for _, f := range n.Functions {
		f.NeedSpecs(Arguments(n, in))
	}
	first, last := specsOf(n.Functions[0].Results), specsOf(n.Functions[len(n.Functions)-1].Results)
	switch n.Label {
	case Gradient:
		return in[:1]
	case Cond:
		needCondition(Cond, in[:1])
		if !compatible(first, last) {
			raw.Failf(Cond, "one function returns %v, and the other %v", first, last)
		}
		return common(first, last)
	case While:
		needCondition(While, first)
		if len(last) == 0 || len(last) > len(in) || !compatible(in[:len(last)], last) {
			raw.Failf(While, "the body returns %v, which must be like the first of the inputs %v", last, in)
		}
		return in[:len(last)]
	case PullBack:
		parameters := specsOf(Values(n.Functions[0].Parameters))
		if seeds := gradientSpecs(first, n.Seeded); !compatible(in[len(parameters):], seeds) {
			raw.Failf(PullBack, "the last inputs must be %v", seeds)
		}
		return gradientSpecs(parameters, n.Wanted)
	}
	return first
}

// gradientSpecs returns the specs at the indices, and then a Bool for each.
func gradientSpecs(all []Spec, indices []int) (specs []Spec) {
	for i, index := range indices {
		if index < 0 || index >= len(all) || i > 0 && index <= indices[i-1] || !all[index].DType.Is(backend.Inexact) {
			raw.Failf(PullBack, "%v are not the indices of floats, in order", indices)
		}
		specs = append(specs, all[index])
	}
	return append(specs, slices.Repeat([]Spec{{DType: backend.Bool}}, len(indices))...)
}

func needCondition(op string, specs []Spec) {
	if len(specs) != 1 || specs[0].DType != backend.Bool || size(specs[0].Shape) != 1 {
		raw.Failf(op, "the condition must be one bool, not %v", specs)
	}
}

func compatible(a, b []Spec) bool {
	return slices.EqualFunc(a, b, func(a, b Spec) bool {
		_, ok := a.Merge(b)
		return ok
	})
}
