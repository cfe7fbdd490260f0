package nn

import (
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An LSTMLayer is a long short-term memory. It maps sequences of shape
// [batch, time, in] to their hidden states, [batch, time, hidden].
type LSTMLayer struct {
	// Input and Hidden each feed the input, forget, cell and output gates, in that order.
	Input, Hidden *LinearLayer
}

// LSTM returns one such layer; [Sequential] stacks them. It takes the option [NoBias].
func LSTM(in, hidden int, options ...Option) *LSTMLayer {
	l := new(LSTMLayer)
	l.Input, l.Hidden = newGates("LSTM", 4, in, hidden, options)
	return l
}

// Forward implements [Layer], starting from a state of zeros.
func (l *LSTMLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	return compose("LSTM", func() *tensor.Tensor {
		y, _, _ := l.Run(x, nil, nil)
		return y
	})
}

// Run is Forward from a hidden state h and a cell state c, each [batch, hidden] or
// nil for zeros. It also returns the states after the last step.
func (l *LSTMLayer) Run(x, h, c *tensor.Tensor) (y, lastH, lastC *tensor.Tensor) {
	y, last := recur("LSTM", l.Input, l.Hidden, x, []*tensor.Tensor{h, c}, l.allAtOnce, func(fromInput, fromHidden *tensor.Tensor, state []*tensor.Tensor) {
		gates := fromInput.Add(fromHidden)
		gate := gatesOf(gates, state[0])
		state[1] = gate(1).Sigmoid().Mul(state[1]).Add(gate(0).Sigmoid().Mul(gate(2).Tanh()))
		state[0] = gate(3).Sigmoid().Mul(state[1].Tanh())
	})
	y, lastH = observeSequence(l, x, y, last[0])
	return y, lastH, last[1]
}

// allAtOnce is a recurrentSweep. It needs a plain hidden layer, whose calls no capture is waiting for.
func (l *LSTMLayer) allAtOnce(fromInput *tensor.Tensor, state []*tensor.Tensor) *tensor.Tensor {
	weight, bias := l.Hidden.Weight, l.Hidden.Bias
	if isCaptured() || l.Hidden.Scales != nil || l.Hidden.Adapter != nil || bias != nil && bias.DType() != weight.DType() {
		return nil
	}
	if autocast.Enabled() && autocast.Converts(weight.DType()) {
		weight = weight.As(tensor.BFloat16)
	}
	if !raw.HasRecurrentKernel(fromInput, weight, state[0], state[1]) || fromInput.Dim(1) == 0 {
		return nil
	}
	if bias != nil {
		fromInput = raw.Donated(fromInput).Add(bias.As(weight.DType()))
	}
	return raw.ScanLSTM(fromInput, weight, state)
}

// A GRULayer is a gated recurrent unit. It maps sequences of shape
// [batch, time, in] to their hidden states, [batch, time, hidden].
type GRULayer struct {
	// Input and Hidden each feed the reset, update and new gates, in that order.
	Input, Hidden *LinearLayer
}

// GRU returns one such layer; [Sequential] stacks them. It takes the option [NoBias].
func GRU(in, hidden int, options ...Option) *GRULayer {
	l := new(GRULayer)
	l.Input, l.Hidden = newGates("GRU", 3, in, hidden, options)
	return l
}

// Forward implements [Layer], starting from a state of zeros.
func (l *GRULayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	return compose("GRU", func() *tensor.Tensor {
		y, _ := l.Run(x, nil)
		return y
	})
}

// Run is Forward from a hidden state, which is [batch, hidden] or nil for zeros.
// It also returns the state after the last step.
func (l *GRULayer) Run(x, h *tensor.Tensor) (y, last *tensor.Tensor) {
	y, states := recur("GRU", l.Input, l.Hidden, x, []*tensor.Tensor{h}, nil, func(fromInput, fromHidden *tensor.Tensor, state []*tensor.Tensor) {
		if raw.HasRecurrentKernel(fromInput, fromHidden, state[0]) {
			state[0] = raw.Apply(backend.NewOp("GRUCell"), fromInput, fromHidden, state[0])
			return
		}
		input, hidden := gatesOf(fromInput, state[0]), gatesOf(fromHidden, state[0])
		reset, update := input(0).Add(hidden(0)).Sigmoid(), input(1).Add(hidden(1)).Sigmoid()
		fresh := input(2).Add(reset.Mul(hidden(2))).Tanh()
		state[0] = fresh.Add(update.Mul(state[0].Sub(fresh)))
	})
	return observeSequence(l, x, y, states[0])
}

// observeSequence is Observe for a recurrent layer. Under a capture, the last hidden
// state is cut from the output, so that the output's gradient counts its uses too.
func observeSequence(layer any, x, y, last *tensor.Tensor) (_, _ *tensor.Tensor) {
	if y = Observe(layer, x, y); isCaptured() && raw.Shape(y)[1] != 0 {
		last = y.Narrow(1, -1, 1).Squeeze(1)
	}
	return y, last
}

func newGates(op string, gates, in, hidden int, options []Option) (fromInput, fromHidden *LinearLayer) {
	s := settingsOf(op, options, "NoBias")
	needPositive(op, in, hidden)
	from := func(width int) *LinearLayer {
		l := &LinearLayer{Weight: uniformVariable(hidden, gates*hidden, width)}
		if !s.noBias {
			l.Bias = uniformVariable(hidden, gates*hidden)
		}
		return l
	}
	return from(in), from(hidden)
}

// gatesOf returns the function that picks one gate, as wide as the state, from all of them.
func gatesOf(all, state *tensor.Tensor) func(int) *tensor.Tensor {
	width := state.Dim(1)
	return func(i int) *tensor.Tensor { return all.Slice(1, i*width, (i+1)*width) }
}

// A recurrentStep replaces the states, of which the first is the hidden one.
type recurrentStep func(fromInput, fromHidden *tensor.Tensor, state []*tensor.Tensor)

// A recurrentSweep makes all the steps in one op and returns the hidden states, or returns nil if it cannot.
type recurrentSweep func(fromInput *tensor.Tensor, state []*tensor.Tensor) *tensor.Tensor

// recur runs any sweep, or else a step along a sequence, and returns all the hidden states and the last of each state.
func recur(op string, input, hidden *LinearLayer, x *tensor.Tensor, state []*tensor.Tensor, sweep recurrentSweep, step recurrentStep) (*tensor.Tensor, []*tensor.Tensor) {
	if input == nil || hidden == nil {
		raw.Failf(op, "the layer is incomplete; make one with nn.%s", op)
	}
	raw.Need(op, input.Weight, hidden.Weight)
	needWidth(op, x, input.Weight.Dim(1), "batch", "time", "width")
	// The results travel as one tensor, so that all else can be freed at once.
	packed := compose(op, func() *tensor.Tensor {
		fromInput, shape := input.Forward(x), tensor.Shape{raw.Shape(x)[0], hidden.Weight.Dim(1)}
		for i, given := range state {
			if given == nil {
				state[i] = tensor.Zeros().As(fromInput.DType()).To(fromInput.Device()).BroadcastTo(shape...)
			} else if !raw.Shape(given).Equal(shape) {
				raw.Failf(op, "a state has shape %v, but must be %v for an input of shape %v", raw.Shape(given), shape, raw.Shape(x))
			}
		}
		slabs := make([]*tensor.Tensor, 1)
		if sweep != nil {
			slabs[0] = sweep(fromInput, state)
		}
		if slabs[0] == nil {
			slabs = raw.Scan(fromInput, state, func(now *tensor.Tensor, state []*tensor.Tensor) { step(now, hidden.Forward(state[0]), state) })
		}
		for _, last := range state {
			slabs = append(slabs, last.Unsqueeze(1))
		}
		return tensor.Concat(1, slabs...)
	})
	for i := range state {
		state[i] = packed.Narrow(1, i-len(state), 1).Squeeze(1)
	}
	return packed.Slice(1, 0, -len(state)), state
}
