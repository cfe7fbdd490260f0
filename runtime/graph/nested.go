package graph

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// These are the ops whose attributes are functions. NodeDef describes those for users.
const (
	callOp, condOp, whileOp = "Call", ir.Cond, ir.While
	// A Gradient gives that of the sum of its function's results by its first input.
	gradientOp = "Gradient"
	// A PullBack is what a trace makes of the gradient of a Cond or a While; see ir.Flow.
	pullBackOp = ir.PullBack
)

// nestedAttrs lists each op's attributes. They are functions, but for a PullBack's lists of indices.
var nestedAttrs = map[string][]string{
	callOp: {"function"}, gradientOp: {"function"}, pullBackOp: {"function", "wanted", "seeded"},
	condOp: {"then", "otherwise"}, whileOp: {"condition", "body"},
}

// mostNesting bounds how deep functions lie within functions.
const mostNesting = 100

// resolveNested is resolve for the ops of nestedAttrs.
func (n *Node) resolveNested() {
	def, in := &n.def, specsOf(n.def.Inputs)
	if len(def.Attrs) != len(nestedAttrs[def.Op]) {
		failf(def.Op, "takes the attributes %q", nestedAttrs[def.Op])
	}
	function := func(name string, in []Spec) *Function {
		f, _ := def.Attrs[name].(*Function)
		if f == nil || f.body == nil {
			failf(def.Op, "attribute %s must be a *graph.Function", name)
		}
		f.needSpecs(in)
		n.functions = append(n.functions, f)
		return f
	}
	if len(in) == 0 && def.Op != callOp {
		failf(def.Op, "takes at least one input")
	}
	switch def.Op {
	case callOp:
		n.setCall(function("function", in))
	case gradientOp:
		n.outputs, n.call = in[:1], function("function", in).gradient
	case condOp:
		n.setCond(in[0], function("then", in[1:]), function("otherwise", in[1:]))
	case whileOp:
		n.setWhile(in, function("condition", in), function("body", in))
	case pullBackOp:
		wanted, _ := def.Attrs["wanted"].([]int)
		seeded, _ := def.Attrs["seeded"].([]int)
		n.setPullBack(in, function("function", in[:max(0, len(in)-2*len(seeded))]), wanted, seeded)
	}
}

func (n *Node) setCall(f *Function) {
	n.outputs, n.call = specsOf(f.outputs), func(xs []*tensor.Tensor) []*tensor.Tensor { return f.Call(xs...) }
}

func needCondition(op string, specs ...Spec) {
	if len(specs) != 1 || specs[0].DType != tensor.Bool || size(specs[0].Shape) != 1 {
		failf(op, "the condition must be one bool, not %v", specs)
	}
}

func compatible(a, b []Spec) bool {
	return slices.EqualFunc(a, b, func(a, b Spec) bool {
		_, ok := a.merge(b)
		return ok
	})
}

func (n *Node) setCond(condition Spec, then, otherwise *Function) {
	needCondition(condOp, condition)
	a, b := specsOf(then.outputs), specsOf(otherwise.outputs)
	if !compatible(a, b) {
		failf(condOp, "one function returns %v, and the other %v", a, b)
	}
	n.outputs = common(a, b)
	n.call = func(xs []*tensor.Tensor) []*tensor.Tensor {
		return CondN(xs[0], func() []*tensor.Tensor { return then.Call(xs[1:]...) }, func() []*tensor.Tensor { return otherwise.Call(xs[1:]...) })
	}
}

func (n *Node) setWhile(in []Spec, condition, body *Function) {
	needCondition(whileOp, specsOf(condition.outputs)...)
	count := len(body.outputs)
	if count == 0 || count > len(in) || !compatible(in[:count], specsOf(body.outputs)) {
		failf(whileOp, "the body returns %v, which must be like the first of the inputs %v", specsOf(body.outputs), in)
	}
	n.outputs = in[:count]
	n.call = func(xs []*tensor.Tensor) []*tensor.Tensor {
		return While(
			func(state ...*tensor.Tensor) *tensor.Tensor {
				return condition.Call(slices.Concat(state, xs[count:])...)[0]
			},
			func(state ...*tensor.Tensor) []*tensor.Tensor { return body.Call(slices.Concat(state, xs[count:])...) },
			xs[:count]...)
	}
}

func (n *Node) setPullBack(in []Spec, f *Function, wanted, seeded []int) {
	floatsAt := func(outputs []Output, indices []int) (specs []Spec) {
		for i, index := range indices {
			if index < 0 || index >= len(outputs) || i > 0 && index <= indices[i-1] || !outputs[index].Spec().DType.Is(backend.Inexact) {
				failf(pullBackOp, "%v are not the indices of floats, in order", indices)
			}
			specs = append(specs, outputs[index].Spec())
		}
		return append(specs, slices.Repeat([]Spec{{DType: tensor.Bool}}, len(indices))...)
	}
	if seeds := floatsAt(f.outputs, seeded); !compatible(in[len(f.inputs):], seeds) {
		failf(pullBackOp, "the last inputs must be %v", seeds)
	}
	n.outputs = floatsAt(f.inputs, wanted)
	n.call = func(xs []*tensor.Tensor) []*tensor.Tensor {
		needGradients(pullBackOp)
		return raw.Publics(trace.PullBack(f.callInner, len(f.outputs), &ir.Flow{Wanted: wanted, Seeded: seeded}, raw.Inners(xs)))
	}
}

// controlAttrs returns the attributes of a Control node of a trace, which has inputs of the given specs.
func controlAttrs(n *ir.Node, in []Spec) map[string]any {
	if forward := n.Flow.Forward; forward != nil {
		in = in[:len(in)-2*len(n.Flow.Seeded)]
		f := newFunction("forward", in)
		f.outputs = f.body.add(NodeDef{Op: forward.Label, Inputs: f.inputs, Attrs: controlAttrs(forward, in)}).Outputs()
		return map[string]any{"function": f, "wanted": n.Flow.Wanted, "seeded": n.Flow.Seeded}
	}
	attrs, skipped := map[string]any{}, 0
	if n.Label == condOp {
		skipped = 1
	}
	for i, name := range nestedAttrs[n.Label] {
		f := newFunction(name, in[skipped:])
		var parameters []Output
		for _, input := range n.Flow.Takes[i] {
			parameters = append(parameters, f.inputs[input-skipped])
		}
		f.fill(n.Functions[i], parameters)
		attrs[name] = f
	}
	return attrs
}
