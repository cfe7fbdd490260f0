package graph

import (
	"maps"
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Run computes the fetches and runs the targets, and only what those need. Any output
// may be fed, in place of computing it. Its ops are ordinary ones, which tapes and traces see.
func (g *Graph) Run(feeds map[Output]*tensor.Tensor, fetches []Output, targets ...*Node) (results []*tensor.Tensor, err error) {
	const op = "Run"
	defer status.Catch(&err)
	fed := slices.Collect(maps.Keys(feeds))
	g.needOutputs(op, slices.Concat(fed, fetches))
	g.needNodes(op, targets)
	for o, x := range feeds {
		needFits(op, o, x)
	}
	return evaluate(g.needed(fed, fetches, targets), maps.Clone(feeds), fetches), nil
}

func needFits(op string, o Output, x *tensor.Tensor) {
	raw.Need(op, x)
	if _, ok := o.Spec().merge(knownSpec(raw.Inner(x).Spec())); !ok {
		failf(op, "%v is %v, but was given %v", o, o.Spec(), raw.Inner(x).Spec())
	}
}

// needed returns, in order, the nodes that outputs and targets depend on, short of the given outputs.
func (g *Graph) needed(given, outputs []Output, targets []*Node) (nodes []*Node) {
	marked, isGiven := make([]bool, len(g.nodes)), map[Output]bool{}
	for _, o := range given {
		isGiven[o] = true
	}
	mark := func(outputs []Output, nodes []*Node) {
		for _, o := range outputs {
			marked[o.Node.id] = marked[o.Node.id] || !isGiven[o]
		}
		for _, n := range nodes {
			marked[n.id] = marked[n.id] || n.def.Op != inputOp
		}
	}
	mark(outputs, targets)
	for id, n := range slices.Backward(g.nodes) {
		if !marked[id] {
			continue
		}
		if n.def.Op == inputOp {
			failf(inputOp, "%q is needed, but is not among the inputs that were given", n.Name())
		}
		nodes = append(nodes, n)
		mark(n.operands(), n.def.After)
	}
	slices.Reverse(nodes)
	return nodes
}

// operands returns the outputs that must be known before the node runs.
func (n *Node) operands() []Output {
	if other := n.def.ColocateWith; other != nil {
		return append(slices.Clip(n.def.Inputs), other.Output(0))
	}
	return n.def.Inputs
}

// evaluate runs nodes in turn. It takes over values, from which it drops what is no longer needed.
func evaluate(nodes []*Node, values map[Output]*tensor.Tensor, fetches []Output) []*tensor.Tensor {
	if values == nil {
		values = map[Output]*tensor.Tensor{}
	}
	uses := map[Output]int{}
	for _, n := range nodes {
		for _, o := range n.operands() {
			uses[o]++
		}
	}
	for _, o := range fetches {
		uses[o]++
	}
	take := func(outputs []Output) (tensors []*tensor.Tensor) {
		for _, o := range outputs {
			tensors = append(tensors, values[o])
			if uses[o]--; uses[o] == 0 {
				delete(values, o)
			}
		}
		return tensors
	}
	for _, n := range nodes {
		inputs, device := take(n.operands()), n.def.Device
		if n.def.ColocateWith != nil {
			inputs, device = inputs[:len(inputs)-1], inputs[len(inputs)-1].Device()
		}
		var outputs []*tensor.Tensor
		if device == "" {
			outputs = n.run(inputs)
		} else {
			eager.OnDevice(eager.Open(n.def.Op, string(device)), func() { outputs = n.run(inputs) })
		}
		for i, y := range outputs {
			if o := n.Output(i); values[o] == nil && uses[o] > 0 {
				values[o] = y
			}
		}
	}
	return raw.Publics(valuesOf("Run", take(fetches)))
}

func (n *Node) run(inputs []*tensor.Tensor) []*tensor.Tensor {
	switch {
	case n.traced != nil:
		return raw.Publics(trace.Reissue(n.traced, raw.Inners(inputs)))
	case n.def.Op == constantOp:
		return []*tensor.Tensor{n.def.Attrs["value"].(*tensor.Tensor)}
	case n.call != nil:
		return n.call(inputs)
	case n.def.Op == "ReadVariable": // which may have been fed a value
		return raw.Publics(valuesOf(n.def.Op, inputs))
	case n.gradient != nil:
		return raw.Publics(eager.ApplyWithGradient(n.primitive, n.gradient, raw.Inners(inputs)...))
	case len(inputs) == 1:
		return raw.ApplyAll(settled(n.primitive, raw.Shape(inputs[0])), inputs...)
	}
	return raw.ApplyAll(n.primitive, inputs...)
}

// gradient returns that of the sum of f's results by its first input.
func (f *Function) gradient(inputs []*tensor.Tensor) []*tensor.Tensor {
	needGradients(gradientOp)
	sums := func(xs []*tensor.Tensor) []*tensor.Tensor {
		results := f.Call(xs...)
		for i, y := range results {
			results[i] = y.Sum()
		}
		return results
	}
	wanted, seeds := make([]bool, len(inputs)), make([]*tensor.Tensor, len(f.outputs))
	wanted[0] = true
	for i, spec := range specsOf(f.outputs) {
		seeds[i] = tensor.Ones().As(spec.DType)
	}
	return []*tensor.Tensor{rules.OrZeros(rules.PullBack(sums, inputs, wanted, seeds)[0], inputs[0])}
}

func needGradients(op string) {
	if rules.PullBack == nil {
		panic(status.Errorf(status.FailedPrecondition, op, "the program must import package gradients"))
	}
}
