package backend

// These ops each do in one pass over the last axis what their methods otherwise compose of several.
// Only the CPU has them, and the methods use them only there.
func init() {
	// Neither overflows where its result does not.
	for _, name := range []string{"L2Norm", "LogSumExp"} {
		define(Def{Name: name, Inputs: 1, Rule: func(s *Signature) {
			in := s.In[0]
			s.needKind(in.DType, Floats)
			s.needRank(in.Shape, 1)
			last := len(in.Shape) - 1
			s.Output(in.DType, in.Shape[:last:last])
		}})
	}
	// Gather(x, indices) is Take from each row of x, by that row of indices.
	define(Def{Name: "Gather", Inputs: 2, Rule: func(s *Signature) {
		x, indices := s.In[0], s.In[1]
		s.needKind(x.DType, Reals)
		s.needRank(x.Shape, 1)
		s.needIndices(indices)
		if last := len(x.Shape) - 1; len(indices.Shape) != last+1 || !x.Shape[:last].Equal(indices.Shape[:last]) {
			s.Failf("shapes %v and %v may differ only in their last axis", x.Shape, indices.Shape)
		}
		s.Output(x.DType, indices.Shape)
	}})
}
