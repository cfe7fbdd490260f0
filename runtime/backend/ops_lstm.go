package backend

import "github.com/gonabla/gonabla/internal/core/dims"

// Only the CPU has these ops, and the layer uses them only there.
func init() {
	// LSTMCell(gates, c) gives the next hidden and cell states. The last axis of gates has the
	// input, forget, cell and output gates, before their activations.
	define(Def{Name: "LSTMCell", Inputs: 2, Rule: func(s *Signature) {
		c := s.recurrentState(1, 4)
		s.Output(c.DType, c.Shape)
		s.Output(c.DType, c.Shape)
	}})
	// LSTMCellGrad(gates, c, byH, byC) takes the gradients of those states, and gives those of gates and c.
	define(Def{Name: "LSTMCellGrad", Inputs: 4, Rule: func(s *Signature) {
		c := s.recurrentState(1, 4)
		s.Output(c.DType, s.In[0].Shape)
		s.Output(c.DType, c.Shape)
	}})
}

// recurrentState checks that the first inputs hold so many gates each, and the rest are states that go with them.
func (s *Signature) recurrentState(first, gates int) Spec {
	state := s.In[first]
	s.needKind(state.DType, Floats)
	s.needRank(state.Shape, 1)
	last := len(state.Shape) - 1
	for _, in := range s.In[:first] {
		s.needSame(in, Spec{DType: state.DType, Shape: state.Shape.with(last, dims.Mul(gates, state.Shape[last]))})
	}
	for _, other := range s.In[first+1:] {
		s.needSame(other, state)
	}
	return state
}
