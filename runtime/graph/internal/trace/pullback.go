package trace

import (
	"slices"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// addControl adds a Control node to the open trace, and returns its outputs.
//
// Tapes see it as one op. Its gradient is a PullBack, another Control node, which runs
// this one again under a tape of its own. So derivatives of any order can be traced.
func addControl(n *ir.Node, inputs []*eager.Tensor) []*eager.Tensor {
	t := eager.OpenTracer().(*tracer)
	n.Kind = ir.Control
	outputs := t.symbols(t.add(n, inputs))
	markMixed(inputs, outputs)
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
	n := &ir.Node{Label: ir.PullBack, Functions: []*ir.Graph{functionOf(forward)}}
	var given, presences []rules.T
	isSeeded := make([]bool, len(seeds))
	for i, seed := range seeds {
		if seed != nil {
			n.Seeded, given, presences = append(n.Seeded, i), append(given, seed), append(presences, presenceOf(seed))
			isSeeded[i] = true
		}
	}
	for i, connected := range forward.Connected(isSeeded) {
		if connected && wanted[i] && inputs[i].DType().Is(backend.Inexact) {
			n.Wanted, n.Outputs = append(n.Wanted, i), append(n.Outputs, ir.OutputOf(raw.Inner(inputs[i])))
		}
	}
	if len(n.Wanted) == 0 || len(n.Seeded) == 0 {
		return
	}
	n.Outputs = append(n.Outputs, slices.Repeat([]ir.Output{ir.OutputOf(raw.Inner(truth(true)))}, len(n.Wanted))...)
	results := raw.Publics(addControl(n, raw.Inners(slices.Concat(inputs, given, presences))))
	for i, input := range n.Wanted {
		grads[input] = rules.SetPresence(results[i], results[len(n.Wanted)+i])
	}
}

// functionOf returns a function that is just a copy of the node.
func functionOf(n *ir.Node) *ir.Graph {
	f, copied := ir.NewFunction(""), *n
	for _, v := range n.Inputs {
		f.AddParameter(v.Output())
	}
	copied.Inputs = ir.Values(f.Parameters)
	f.Results = f.Add(&copied).Values()
	return f.Named("forward")
}

// PullBack does what the node n of that name does. forward calls its function.
func PullBack(n *ir.Node, forward Function, values []*eager.Tensor) []*eager.Tensor {
	inputs := raw.Publics(ir.Arguments(n, values))
	given, seeds := raw.Publics(values[len(inputs):]), make([]rules.T, len(n.Functions[0].Results))
	for i, output := range n.Seeded {
		if presence := given[len(n.Seeded)+i]; IsOpen() {
			seeds[output] = rules.Optional(given[i], presence)
		} else if IsTrue(ir.PullBack, raw.Inner(presence)) {
			seeds[output] = given[i]
		}
	}
	grads := differentiate(inputs, n.Wanted, func(xs []rules.T) (targets, given []rules.T) {
		for i, y := range forward(raw.Inners(xs)) {
			if seeds[i] != nil {
				targets, given = append(targets, raw.Public(y)), append(given, seeds[i])
			}
		}
		return targets, given
	})
	for i, input := range n.Wanted {
		grads = append(grads, presenceOf(grads[i]))
		grads[i] = rules.OrZeros(grads[i], inputs[input])
	}
	return raw.Inners(grads)
}

// Gradient does what a node of that name does.
func Gradient(f Function, values []*eager.Tensor) []*eager.Tensor {
	inputs := raw.Publics(values)
	grads := differentiate(inputs, []int{0}, func(xs []rules.T) (targets, seeds []rules.T) {
		return raw.Publics(f(raw.Inners(xs))), nil
	})
	return []*eager.Tensor{raw.Inner(rules.OrZeros(grads[0], inputs[0]))}
}

// differentiate calls f under a tape, and returns the gradients of the wanted inputs, with nil where there is none.
func differentiate(inputs []rules.T, wanted []int, f func([]rules.T) (targets, seeds []rules.T)) []rules.T {
	inputs = gradients.IdentityN(inputs...) // so that a tensor that is given twice has two gradients
	var sources []*tensor.Tensor
	for _, i := range wanted {
		sources = append(sources, inputs[i])
	}
	tape := gradients.NewTape()
	defer tape.Close()
	tape.Watch(sources...)
	targets, seeds := f(inputs)
	return tape.Gradients(targets, seeds, sources)
}

func presenceOf(grad rules.T) rules.T {
	if grad == nil || rules.Presence(grad) == nil {
		return truth(grad != nil)
	}
	return rules.Presence(grad)
}

// truth returns a Bool on the host, where reading it waits for no device.
func truth(value bool) rules.T {
	return raw.FromHost(ir.PullBack, devices.Host, backend.Spec{DType: backend.Bool}, []bool{value})
}
