package onnxops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var gateFunctions = map[string]func(T) T{"sigmoid": T.Sigmoid, "tanh": T.Tanh, "relu": T.ReLU, "softplus": T.Softplus, "softsign": softsign}

var lstmFunctions = []string{"Sigmoid", "Tanh", "Tanh"}

// A cell is one direction of a recurrent layer.
type cell struct {
	*call
	direction int
	// hidden is the transpose of the weight for the hidden state, and hiddenBias may be nil.
	hidden, hiddenBias T
	width              int
	functions          []string
}

// A step returns the next states, of which the first is the hidden one. fromInput has the input's product and bias.
type step func(c *cell, fromInput T, state []T) []T

func defineRecurrentOps() {
	recurrent := func(name string, inputs, states int, f step, functions ...string) *op {
		return defineAll(name, 3, inputs, 1+states, func(c *call) []T { return recur(c, states, f, functions) }).with(attrs{
			"hidden_size": 0, "direction": oneOf{"forward", "reverse", "bidirectional"}, "layout": 0, "clip": 0.0, "activations": []string{},
		}).unless(func(n *Node) string {
			for _, function := range n.attr("activations").([]string) {
				if gateFunctions[strings.ToLower(function)] == nil {
					return fmt.Sprintf("the activation %q", function)
				}
			}
			if n.has("input_forget") && n.Flag("input_forget") {
				return "input_forget"
			}
			return ""
		})
	}
	recurrent("RNN", 6, 1, func(c *cell, fromInput T, state []T) []T {
		return []T{c.activate(0, fromInput.Add(state[0].MatMul(c.hidden)))}
	}, "Tanh")
	recurrent("GRU", 6, 1, gruStep, "Sigmoid", "Tanh").with(attrs{"linear_before_reset": 0})
	recurrent("LSTM", 8, 2, lstmStep, lstmFunctions...).with(attrs{"input_forget": 0})
}

func (c *cell) activate(function int, x T) T {
	if c.has("clip") && function < 2 { // an LSTM's third acts on its state, which is not clipped
		x = x.Clip(-c.Float("clip"), c.Float("clip"))
	}
	return gateFunctions[strings.ToLower(c.functions[function])](x)
}

// gates returns some of those that lie side by side on the last axis.
func (c *cell) gates(all T, from, to int) T { return all.Slice(-1, from*c.width, to*c.width) }

// inGateOrder returns a weight or a bias with the gates in the order of nn's layers. ONNX has an LSTM's output gate second, not last.
func (c *cell) inGateOrder(x T) T {
	if c.Op != "LSTM" {
		return x
	}
	return tensor.Concat(0, x.Slice(0, 0, c.width), x.Slice(0, 2*c.width, x.Dim(0)), x.Slice(0, c.width, 2*c.width))
}

// isPlainLSTM reports whether the cell has the usual activations, and no lengths, peepholes or clip.
func (c *cell) isPlainLSTM() bool {
	return c.Op == "LSTM" && c.in(4) == nil && c.in(7) == nil && !c.has("clip") &&
		slices.EqualFunc(c.functions[:len(lstmFunctions)], lstmFunctions, strings.EqualFold)
}

func gruStep(c *cell, fromInput T, state []T) []T {
	h := state[0]
	var both, fromHidden T
	if c.Flag("linear_before_reset") {
		all := h.MatMul(c.hidden)
		if c.hiddenBias != nil {
			all = all.Add(c.hiddenBias)
		}
		both = c.activate(0, c.gates(fromInput, 0, 2).Add(c.gates(all, 0, 2)))
		fromHidden = c.gates(both, 1, 2).Mul(c.gates(all, 2, 3))
	} else {
		both = c.activate(0, c.gates(fromInput, 0, 2).Add(h.MatMul(c.gates(c.hidden, 0, 2))))
		fromHidden = c.gates(both, 1, 2).Mul(h).MatMul(c.gates(c.hidden, 2, 3))
	}
	fresh := c.activate(1, c.gates(fromInput, 2, 3).Add(fromHidden))
	return []T{fresh.Add(c.gates(both, 0, 1).Mul(h.Sub(fresh)))}
}

func lstmStep(c *cell, fromInput T, state []T) []T {
	const input, forget, candidate, output = 0, 1, 2, 3
	peepholeOf := [...]int{input: 0, output: 1, forget: 2}
	all := state[0].MatMul(c.hidden).Add(fromInput)
	gate := func(i int, memory T) T {
		x := c.gates(all, i, i+1)
		if peepholes := c.in(7); peepholes != nil {
			x = x.Add(c.gates(peepholes.At(c.direction), peepholeOf[i], peepholeOf[i]+1).Mul(memory))
		}
		return c.activate(0, x)
	}
	memory := gate(forget, state[1]).Mul(state[1]).Add(gate(input, state[1]).Mul(c.activate(1, c.gates(all, candidate, candidate+1))))
	return []T{gate(output, memory).Mul(c.activate(2, memory)), memory}
}

// recur runs a layer in each of its directions. Its inputs are X, W, R, B, the sequences' lengths and the first states.
func recur(c *call, states int, f step, functions []string) []T {
	directions := 1
	if c.Text("direction") == "bidirectional" {
		directions = 2
	}
	// All is worked out with the batch first, as layout 1 has it.
	batchFirst := func(x T) T {
		if c.Flag("layout") {
			return x
		}
		return x.Transpose(0, 1)
	}
	x, width := batchFirst(c.in(0)), c.in(2).Dim(-1)
	if x.Rank() != 3 || c.in(1).Dim(0) != directions {
		failf("an input of shape %v and weights of shape %v do not suit a %s layer", shapeOf(c.in(0)), shapeOf(c.in(1)), c.Text("direction"))
	}
	outputs := make([][]T, 1+states) // by direction
	for direction := range directions {
		cell := &cell{call: c, direction: direction, width: width, functions: functions}
		cell.hidden = cell.inGateOrder(c.in(2).At(direction)).T()
		if given := c.attr("activations").([]string); len(given) > 0 {
			cell.functions = given[direction*len(functions):]
		}
		state := make([]T, states)
		for i := range state {
			if given := c.in(5 + i); given != nil {
				state[i] = batchFirst(given).Slice(1, direction, direction+1).Squeeze(1)
			} else {
				state[i] = scalar(x, 0).BroadcastTo(shapeOf(x)[0], width)
			}
		}
		for i, output := range cell.sweep(x, state, f) {
			outputs[i] = append(outputs[i], output)
		}
	}
	results := []T{tensor.Stack(2, outputs[0]...)}
	if !c.Flag("layout") {
		results[0] = results[0].MoveAxis(0, 2)
	}
	for _, last := range outputs[1:] {
		results = append(results, batchFirst(tensor.Stack(1, last...)))
	}
	return results
}

// sweep returns all the hidden states of one direction, and then the last of each state.
func (c *cell) sweep(x T, state []T, f step) []T {
	fromInput := x.MatMul(c.inGateOrder(c.in(1).At(c.direction)).T())
	if c.in(3) != nil {
		biases := c.in(3).At(c.direction).Chunk(0, 2)
		if c.has("linear_before_reset") && c.Flag("linear_before_reset") {
			fromInput, c.hiddenBias = fromInput.Add(biases[0]), biases[1]
		} else {
			fromInput = fromInput.Add(c.inGateOrder(biases[0].Add(biases[1])))
		}
	}
	states, lengths, steps := len(state), c.in(4), shapeOf(x)[1]
	inOrder, time, tick := func(x T) T { return x }, 0, 1
	if c.direction == 1 || c.Text("direction") == "reverse" {
		inOrder, time, tick = func(x T) T { return x.Flip(1) }, dims.Sub(steps, 1), -1
	}
	if lengths != nil {
		lengths, state = lengths.As(tensor.Int64).Unsqueeze(1), append(state, raw.LengthTensor(time).To(x.Device()))
	}
	if c.isPlainLSTM() && raw.HasRecurrentKernel(fromInput, c.hidden, state[0], state[1]) && steps > 0 {
		y := raw.ScanLSTM(inOrder(fromInput), c.hidden.T(), state)
		return []T{inOrder(y), state[0], state[1]}
	}
	y := inOrder(tensor.Concat(1, raw.Scan(inOrder(fromInput), state, func(now T, state []T) {
		next := f(c, now, state)
		if lengths != nil { // past its end, a sequence keeps its state, and gives zeros
			for i := range next {
				next[i] = tensor.Where(lengths.Greater(state[states]), next[i], state[i])
			}
			state[states] = state[states].Add(tick)
		}
		copy(state, next)
	})...))
	if lengths != nil {
		y = tensor.Where(lengths.Greater(arange(x, steps)).Unsqueeze(2), y, 0)
	}
	return append([]T{y}, state[:states]...)
}
