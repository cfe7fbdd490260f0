package trace

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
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
	rule := &rules.Rule{Label: rules.ControlLabel, User: true, Uses: rules.Inputs, Backward: func(r *rules.Node) {
		addPullBack(n, r.In[count:], r.Wanted[count:], r.OutGrads[:count], r.InGrads[count:])
	}}
	return eager.ApplyWithGradient(backend.NewOp("IdentityN"), rule, slices.Concat(outputs, inputs)...)[:count:count]
}

// addPullBack sets grads to the optional gradients of a Control node's wanted inputs. A seed may be nil.
func addPullBack(forward *ir.Node, inputs []rules.T, wanted []bool, seeds, grads []rules.T) {
	flow := &ir.Flow{Forward: forward}
	n := &ir.Node{Label: ir.PullBack, Functions: forward.Functions, Flow: flow}
	var given, presences []rules.T
	isSeeded := make([]bool, len(seeds))
	for i, seed := range seeds {
		if seed != nil {
			flow.Seeded, given, presences = append(flow.Seeded, i), append(given, seed), append(presences, presenceOf(seed))
			isSeeded[i] = true
		}
	}
	for i, connected := range forward.Connected(isSeeded, len(inputs)) {
		if connected && wanted[i] && inputs[i].DType().Is(backend.Inexact) {
			flow.Wanted, n.Outputs = append(flow.Wanted, i), append(n.Outputs, ir.OutputOf(raw.Inner(inputs[i])))
		}
	}
	if len(flow.Wanted) == 0 || len(flow.Seeded) == 0 {
		return
	}
	n.Outputs = append(n.Outputs, slices.Repeat([]ir.Output{ir.OutputOf(raw.Inner(truth(true)))}, len(flow.Wanted))...)
	n.Visibly = func(values []*eager.Tensor) []*eager.Tensor {
		return PullBack(forward.Visibly, len(forward.Outputs), flow, values)
	}
	n.Call = func(values []*eager.Tensor) (results []*eager.Tensor) {
		eager.Unhandled(func() { results = n.Visibly(values) })
		for i, y := range results {
			results[i] = y.Alias()
		}
		return results
	}
	results := raw.Publics(AddControl(n, raw.Inners(slices.Concat(inputs, given, presences))))
	for i, input := range flow.Wanted {
		grads[input] = rules.SetPresence(results[i], results[len(flow.Wanted)+i])
	}
}

// PullBack does what a node of that name does, for a function with a count of results.
func PullBack(forward Function, results int, flow *ir.Flow, values []*eager.Tensor) []*eager.Tensor {
	count := len(values) - 2*len(flow.Seeded)
	inputs, given := raw.Publics(values[:count]), raw.Publics(values[count:])
	wanted, seeds := make([]bool, count), make([]rules.T, results)
	for _, input := range flow.Wanted {
		wanted[input] = true
	}
	for i, output := range flow.Seeded {
		if presence := given[len(flow.Seeded)+i]; IsOpen() {
			seeds[output] = rules.Optional(given[i], presence)
		} else if raw.Inner(presence).Read(ir.PullBack, nil).([]bool)[0] {
			seeds[output] = given[i]
		}
	}
	grads := rules.PullBack(func(xs []rules.T) []rules.T { return raw.Publics(forward(raw.Inners(xs))) }, inputs, wanted, seeds)
	for i, input := range flow.Wanted {
		grads = append(grads, presenceOf(grads[i]))
		grads[i] = rules.OrZeros(grads[i], inputs[input])
	}
	return raw.Inners(grads)
}

func presenceOf(grad rules.T) rules.T {
	if grad == nil || rules.Presence(grad) == nil {
		return truth(grad != nil)
	}
	return rules.Presence(grad)
}

// truth returns a Bool on the host, where reading it waits for no device.
func truth(value bool) rules.T {
	return raw.Public(eager.FromHost(ir.PullBack, eager.Host, backend.Spec{DType: backend.Bool}, []bool{value}))
}

// Reissue does again what a node of another graph does, in the open trace or else at once.
// It serves the nodes that are more than a primitive, which no tape can follow any longer.
func Reissue(n *ir.Node, inputs []*eager.Tensor) []*eager.Tensor {
	t, _ := eager.OpenTracer().(*tracer)
	switch {
	case slices.ContainsFunc(scope.Current().Handlers, mayFollow) || t != nil && t.outer != nil:
		panic(status.Errorf(status.Unimplemented, n.Name(), "this node of a traced function cannot run under a tape; differentiate before tracing"))
	case t != nil:
		copied := *n
		if t.add(&copied, inputs); n.Kind == ir.NewVariable {
			return []*eager.Tensor{t.symbols(&copied)[0].AsVariable()}
		}
		return t.symbols(&copied)
	case n.Kind == ir.Effect:
		if n.Bound == 0 { // a plan's effects belong to the compiled call that it is made for
			eager.EffectWhile(n.Label, n.Wanted, func(values []*eager.Tensor) { n.Call(values) }, inputs...)
		}
		return nil
	case n.Kind != ir.Primitive:
		return n.Call(inputs)
	}
	scope.Flush()
	outputs := make([]*eager.Tensor, len(n.Outputs))
	eager.Replay(n.Op, n.Device, n.KeepsOverwritten, inputs, outputs)
	return outputs
}
