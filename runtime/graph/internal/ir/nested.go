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
	// Scan calls its function for each position of axis 1 of the input that follows the state, with that position in the
	// input's place. The results replace the state. It gives the last state, and then the first of each, stacked along axis 1.
	Scan = "ScanLoop"
	// Gradient gives that of the sum of its function's results by its first input.
	Gradient = "Gradient"
	// PullBack is the backward pass of a Cond, a While or a Scan, which is its function. After the arguments it takes
	// a gradient for each Seeded result, and then a Bool for each that says whether it is present (see
	// rules.Presence). It gives a gradient for each Wanted argument, and then a Bool for each.
	PullBack = "PullBack"
)

// NestedAttrs lists the attributes of the ops that take functions. Those come first.
var NestedAttrs = map[string][]string{
	CallOp: {"function"}, Gradient: {"function"}, PullBack: {"function", "wanted", "seeded"},
	Cond: {"then", "otherwise"}, While: {"condition", "body"}, Scan: {"step"},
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
		n.Wanted, _ = raw.CloneAttr(def.Attrs["wanted"]).([]int)
		n.Seeded, _ = raw.CloneAttr(def.Attrs["seeded"]).([]int)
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

func (n *Node) inferNested(in []Spec) []Spec {
	if n.Kind == Control && n.Label == Scan {
		return inferScan(n.Functions[0], in)
	}
	first, last := n.Functions[0].resultsFor(Arguments(n, in)), n.Functions[len(n.Functions)-1].resultsFor(Arguments(n, in))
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
		parameters := Arguments(n, in)
		if seeds := gradientSpecs(first, n.Seeded); !compatible(in[len(parameters):], seeds) {
			raw.Failf(PullBack, "the last inputs must be %v", seeds)
		}
		return gradientSpecs(parameters, n.Wanted)
	}
	return first
}

// resultsFor returns the specs of the function's results for arguments of those specs.
func (g *Graph) resultsFor(specs []Spec) []Spec {
	lengths, results := g.Bind(specs, nil), specsOf(g.Results)
	for i, spec := range results {
		results[i] = lengths.Spec(spec)
	}
	return results
}

func inferScan(step *Graph, in []Spec) []Spec {
	count := len(step.Results)
	if count == 0 || count >= len(in) || len(in[0].Shape) < 1 || len(in[count].Shape) < 2 {
		raw.Failf(Scan, "the inputs %v must begin with a state of %d tensors, the first with an axis, and a sequence with two", in, count)
	}
	if next := step.resultsFor(slices.Concat(in[:count], []Spec{StepOf(in[count])}, in[count+1:])); !compatible(in[:count], next) {
		raw.Failf(Scan, "the step returns %v, which must be like the first of the inputs %v", next, in)
	}
	return append(in[:count:count], Stacked(in[0], in[count].Shape[1]))
}

// StepOf returns the spec of one position of a Scan's sequence.
func StepOf(sequence Spec) Spec {
	return Spec{DType: sequence.DType, Shape: slices.Concat(sequence.Shape[:1], sequence.Shape[2:])}
}

// Stacked is the inverse of StepOf, for so many positions.
func Stacked(step Spec, count int) Spec {
	return Spec{DType: step.DType, Shape: slices.Concat(step.Shape[:1], []int{count}, step.Shape[1:])}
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
