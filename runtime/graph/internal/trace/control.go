package trace

import (
	"slices"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Branch is a traced function of Cond or While.
type Branch struct {
	Graph *ir.Graph
	// Captured holds the tensors from outside that it takes after its own parameters.
	Captured []*eager.Tensor
}

// RecordBranch traces f as a graph of its own, inside the open trace.
func RecordBranch(f Function, parameters []ir.Output) Branch {
	parent := eager.OpenTracer().(*tracer)
	t := newTracer(parent.session, parent)
	if parent.mayDifferentiate() {
		t.outer = scope.Current().Handlers
	}
	graph := t.record(f, parameters)
	return Branch{graph, t.captured}
}

// controlLabel marks the gradient rule of a Control node.
const controlLabel = "Control"

// AddControl adds a Control node to the open trace, and returns its outputs.
//
// Tapes see it as one op. Its gradient is another such node, which runs this
// one again under a real tape, so derivatives of any order can be traced.
func AddControl(n *ir.Node, inputs []*eager.Tensor) []*eager.Tensor {
	t := eager.OpenTracer().(*tracer)
	n.Kind = ir.Control
	outputs := t.symbols(t.add(n, inputs))
	if !t.mayDifferentiate() {
		return outputs
	}
	count := len(outputs)
	rule := &rules.Rule{Label: controlLabel, User: true, Uses: rules.Inputs, Backward: func(r *rules.Node) {
		wanted := slices.Clone(r.Wanted[count:])
		if !slices.Contains(wanted, true) {
			return
		}
		grads := addGradient(n, raw.Inners(r.In[count:]), wanted, raw.Inners(r.OutGrads[:count]))
		for i := range wanted {
			if wanted[i] {
				r.InGrads[count+i], grads = raw.Public(grads[0]), grads[1:]
			}
		}
	}}
	return eager.ApplyWithGradient(backend.NewOp("IdentityN"), rule, slices.Concat(outputs, inputs)...)[:count:count]
}

// addGradient returns the gradients of a Control node's wanted inputs. A seed may be nil.
func addGradient(forward *ir.Node, inputs []*eager.Tensor, wanted []bool, seeds []*eager.Tensor) []*eager.Tensor {
	n := &ir.Node{Label: forward.Label + "Gradient", Functions: forward.Functions}
	for i, x := range inputs {
		if wanted[i] {
			n.Outputs = append(n.Outputs, ir.OutputOf(x))
		}
	}
	var seeded []int
	inputs = slices.Clone(inputs)
	for i, seed := range seeds {
		if seed != nil {
			inputs, seeded = append(inputs, seed), append(seeded, i)
		}
	}
	again := func(xs []rules.T) []rules.T { return raw.Publics(forward.Visibly(raw.Inners(xs))) }
	n.Visibly = func(values []*eager.Tensor) []*eager.Tensor {
		all, seeds := raw.Publics(values), make([]rules.T, len(forward.Outputs))
		for i, output := range seeded {
			seeds[output] = all[len(wanted)+i]
		}
		return raw.Inners(rules.PullBack(again, all[:len(wanted)], wanted, seeds))
	}
	n.Call = func(values []*eager.Tensor) (grads []*eager.Tensor) {
		eager.Unhandled(func() { grads = n.Visibly(values) })
		for i, grad := range grads {
			grads[i] = grad.Alias()
		}
		return grads
	}
	return AddControl(n, inputs)
}

// Reissue does again what a node of another graph does, in the open trace or else at once.
// It serves the nodes that are more than a primitive, which no tape can follow any longer.
func Reissue(n *ir.Node, inputs []*eager.Tensor) []*eager.Tensor {
	t, _ := eager.OpenTracer().(*tracer)
	watched := slices.ContainsFunc(scope.Current().Handlers, func(h scope.Handler) bool {
		_, isSetting := h.(eager.Setting)
		return !isSetting && !h.Closed() && h != scope.Handler(t)
	})
	switch {
	case watched || t != nil && t.outer != nil:
		panic(status.Errorf(status.Unimplemented, n.Name(), "this node of a traced function cannot run under a tape; differentiate before tracing"))
	case t != nil:
		copied := *n
		if t.add(&copied, inputs); n.Kind == ir.NewVariable {
			return []*eager.Tensor{eager.NewSymbolicVariable(n.Outputs[0].Device, n.Outputs[0].Spec, &meaning{t, ir.Value{Node: &copied}})}
		}
		return t.symbols(&copied)
	case n.Kind != ir.Primitive:
		return n.Call(inputs)
	}
	outputs := make([]*eager.Tensor, len(n.Outputs))
	eager.Replay(n.Op, n.Device, n.KeepsOverwritten, inputs, outputs)
	return outputs
}
