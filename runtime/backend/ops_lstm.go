package backend

import "github.com/gonabla/gonabla/internal/core/dims"

// Only the CPU has these ops, and the layer uses them only there.
func init() {
	// LSTMCell(gates, c) gives the next hidden and cell states. The last axis of gates has the
	// input, forget, cell and output gates, before their activations.
	define(Def{Name: "LSTMCell", Inputs: 2, Rule: func(s *Signature) {
		c := s.lstmState()
		s.Output(c.DType, c.Shape)
		s.Output(c.DType, c.Shape)
	}})
	// LSTMCellGrad(gates, c, byH, byC) takes the gradients of those states, and gives those of gates and c.
	define(Def{Name: "LSTMCellGrad", Inputs: 4, Rule: func(s *Signature) {
		c := s.lstmState()
		s.Output(c.DType, s.In[0].Shape)
		s.Output(c.DType, c.Shape)
	}})
}

// lstmState checks that the inputs are gates, and then states that go with them.
func (s *Signature) lstmState() Spec {
	c := s.In[1]
	s.needKind(c.DType, Floats)
	s.needRank(c.Shape, 1)
	last := len(c.Shape) - 1
	s.needSame(s.In[0], Spec{DType: c.DType, Shape: c.Shape.with(last, dims.Mul(4, c.Shape[last]))})
	for _, other := range s.In[2:] {
		s.needSame(other, c)
	}
	return c
}
