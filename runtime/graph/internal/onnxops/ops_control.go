package onnxops

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	goroutine "github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func defineControlOps() {
	graph := new(onnxpb.Graph)
	defineAll("If", 1, 1, variadic, branch).needs("then_branch", graph).needs("else_branch", graph).reads(0)
	defineAll("Loop", 0, variadic, variadic, loop).needs("body", graph).reads(0, 1)
	defineAll("Scan", 0, variadic, variadic, scan).needs("body", graph).needs("num_scan_inputs", 0).
		with(attrs{"scan_input_axes": list, "scan_output_axes": list, "scan_input_directions": list, "scan_output_directions": list}).
		unless(func(n *Node) string {
			if n.opset < 9 {
				return "a batch axis, as in opset 8"
			}
			if slices.Contains(n.Inputs, nil) {
				return "an input left out"
			}
			return ""
		})
}

func isTrue(x T) bool { return trace.IsTrue("", raw.Inner(x.As(tensor.Bool))) }

// branch runs one graph if the condition is known, and else has the trace record both.
func branch(c *call) []T {
	then, otherwise := c.bodies["then_branch"], c.bodies["else_branch"]
	if raw.Inner(c.in(0)).Symbol() == nil && c.Inputs[0].static || !trace.IsOpen() {
		if isTrue(c.in(0)) {
			return c.run(then)
		}
		return c.run(otherwise)
	}
	function := func(g *Graph) trace.Function {
		return func([]*eager.Tensor) []*eager.Tensor { return raw.Inners(c.run(g)) }
	}
	return raw.Publics(trace.Cond(raw.Inner(c.in(0)), function(then), function(otherwise)))
}

// loop has a trace record its body once, if that can be. If the body collects outputs, changes the
// shape of its state or needs to know the count, then it runs, or is recorded, once for each turn.
func loop(c *call) (results []T) {
	body, state := c.bodies["body"], c.from(2)
	if trace.IsOpen() && len(body.Outputs) == 1+len(state) && raw.Try(func() { results = recordLoop(c, body) }) == nil {
		return results
	}
	collected := make([][]T, len(body.Outputs)-1-len(state))
	running := c.in(1) == nil || isTrue(c.in(1))
	for turn, turns := 0, c.number(0, math.MaxInt); turn < turns && running; turn++ {
		outputs := c.run(body, append([]T{tensor.Of(turn), tensor.Of(true)}, state...)...)
		running, state = isTrue(outputs[0]), outputs[1:1+len(state)]
		for i := range collected {
			collected[i] = append(collected[i], outputs[1+len(state)+i])
		}
		goroutine.ExitIfCancelled()
	}
	results = slices.Clone(state)
	for i, parts := range collected {
		results = append(results, c.stacked(parts, 1+len(state)+i))
	}
	return results
}

func recordLoop(c *call, body *Graph) []T {
	turns, running := tensor.Of(math.MaxInt), tensor.Of(true)
	if c.in(0) != nil {
		turns = c.Inputs[0].AsData(c.in(0)).Reshape()
	}
	if c.in(1) != nil {
		running = c.in(1).Reshape()
	}
	test := func(state []*eager.Tensor) []*eager.Tensor {
		return raw.Inners([]T{raw.Public(state[0]).Less(turns).And(raw.Public(state[1]))})
	}
	advance := func(state []*eager.Tensor) []*eager.Tensor {
		outputs := c.run(body, raw.Publics(state)...)
		return raw.Inners(append([]T{raw.Public(state[0]).Add(1), outputs[0].Reshape()}, outputs[1:]...))
	}
	return raw.Publics(trace.While(test, advance, raw.Inners(append([]T{tensor.Of(0), running}, c.from(2)...))))[2:]
}

// stacked joins what each turn gave as an output of the body. With no turn, the file must say what shape that has.
func (c *call) stacked(parts []T, output int) T {
	if len(parts) > 0 {
		return tensor.Stack(0, parts...)
	}
	shape := []int{0}
	for _, d := range c.Attrs["body"].(*onnxpb.Graph).Outputs[output].Shape {
		shape = append(shape, max(0, d.Length))
	}
	return tensor.Zeros(shape...).As(c.bodies["body"].Outputs[output].Type.DType())
}

func scan(c *call) []T {
	body, scanned := c.bodies["body"], c.Int("num_scan_inputs")
	state := slices.Clone(c.from(0)[:c.explicit-scanned])
	axes, backward := c.perAxis("scan_input_axes", scanned, 0), c.perAxis("scan_input_directions", scanned, 0)
	sequences := make([][]T, scanned)
	for i, x := range c.from(len(state)) {
		if sequences[i] = unstack(x.MoveAxis(axes[i], 0)); backward[i] != 0 {
			slices.Reverse(sequences[i])
		}
		if len(sequences[i]) != len(sequences[0]) {
			failf("the sequences have the lengths %d and %d", len(sequences[0]), len(sequences[i]))
		}
	}
	collected := make([][]T, len(body.Outputs)-len(state))
	for turn := range sequences[0] {
		inputs := slices.Clone(state)
		for _, sequence := range sequences {
			inputs = append(inputs, sequence[turn])
		}
		outputs := c.run(body, inputs...)
		copy(state, outputs)
		for i := range collected {
			collected[i] = append(collected[i], outputs[len(state)+i])
		}
	}
	axes, backward = c.perAxis("scan_output_axes", len(collected), 0), c.perAxis("scan_output_directions", len(collected), 0)
	for i, parts := range collected {
		if backward[i] != 0 {
			slices.Reverse(parts)
		}
		state = append(state, c.stacked(parts, len(state)).MoveAxis(0, axes[i]))
	}
	return state
}
