package backend

func init() {
	// L2Norm is the Euclidean length along the last axis, in one pass and without overflow. Only the CPU has it.
	define(Def{Name: "L2Norm", Inputs: 1, Rule: func(s *Signature) {
		in := s.In[0]
		s.needKind(in.DType, Floats)
		s.needRank(in.Shape, 1)
		last := len(in.Shape) - 1
		s.Output(in.DType, in.Shape[:last:last])
	}})
}
