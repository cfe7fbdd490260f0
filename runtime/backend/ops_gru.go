package backend

import "github.com/gonabla/gonabla/internal/core/dims"

// Only the CPU has these ops, and the layer uses them only there.
func init() {
	// GRUCell(fromInput, fromHidden, h) gives the next hidden state. The last axis of the first two
	// has what the input and h contribute to the reset, update and new gates.
	define(Def{Name: "GRUCell", Inputs: 3, Rule: func(s *Signature) {
		h := s.recurrentState(2, 3)
		s.Output(h.DType, h.Shape)
	}})
	// GRUCellGrad(fromInput, fromHidden, h, byNext) takes the gradient of that state, and gives those of the three inputs.
	define(Def{Name: "GRUCellGrad", Inputs: 4, Rule: func(s *Signature) {
		s.recurrentState(2, 3)
		for _, in := range s.In[:3] {
			s.Output(in.DType, in.Shape)
		}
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
