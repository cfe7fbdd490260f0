package backend

import "slices"

// Only the CPU has these ops, and the layer uses them only there. The gates
// lie side by side on the last axis, in the order input, forget, cell and output.
func init() {
	// LSTM(fromInput, weight, h, c) runs whole sequences from the states h and c, which are [..., n]. At each step, the
	// gates are fromInput, which is [..., steps, 4n], plus the hidden state times the transpose of weight, which is [4n, n].
	// It gives each step's hidden state, its cell state, and its gates after their activations.
	define(Def{Name: "LSTM", Inputs: 4, Rule: func(s *Signature) {
		states := s.sequenceStates()
		s.needSame(s.In[3], s.In[2])
		s.Output(states.DType, states.Shape)
		s.Output(states.DType, states.Shape)
		s.Output(states.DType, s.In[0].Shape)
	}})
	// LSTMGrad(activations, weight, c, cs, byHs, byCs) takes the gradients of all those states, and gives those of fromInput, h and c.
	define(Def{Name: "LSTMGrad", Inputs: 6, Rule: func(s *Signature) {
		states := s.sequenceStates()
		for _, in := range s.In[3:] {
			s.needSame(in, states)
		}
		s.Output(states.DType, s.In[0].Shape)
		s.Output(states.DType, s.In[2].Shape)
		s.Output(states.DType, s.In[2].Shape)
	}})
}

// sequenceStates checks the gates, the weight and the first state, and returns the spec of one state for all steps.
func (s *Signature) sequenceStates() Spec {
	gates, state := s.In[0], s.In[2]
	s.needKind(state.DType, Floats)
	s.needRank(state.Shape, 1)
	s.needRank(gates.Shape, 2)
	last := len(state.Shape) - 1
	n, steps := state.Shape[last], gates.Shape[len(gates.Shape)-2]
	if s.needKnown("the steps and the width", steps, n); steps == 0 {
		s.Failf("there are no steps")
	}
	s.needSame(gates, Spec{DType: state.DType, Shape: slices.Concat(state.Shape[:last], Shape{steps, 4 * n})})
	s.needSame(s.In[1], Spec{DType: state.DType, Shape: Shape{4 * n, n}})
	return Spec{DType: state.DType, Shape: gates.Shape.with(last+1, n)}
}
