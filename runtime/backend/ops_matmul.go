package backend

import "slices"

func init() {
	// MatMul multiplies the matrices in the last two axes. The other axes broadcast.
	define(Def{Name: "MatMul", Inputs: 2, Rule: func(s *Signature) {
		a, b := s.In[0], s.In[1]
		s.needKind(a.DType, Numbers)
		if a.DType != b.DType {
			s.Failf("%v and %v must have the same dtype", a, b)
		}
		s.needRank(a.Shape, 2)
		s.needRank(b.Shape, 2)
		i, j := len(a.Shape)-2, len(b.Shape)-2
		if a.Shape[i+1] != b.Shape[j] {
			s.Failf("shapes %v and %v do not match: %d columns against %d rows", a.Shape, b.Shape, a.Shape[i+1], b.Shape[j])
		}
		batch, ok := broadcast(a.Shape[:i], b.Shape[:j])
		if !ok {
			s.Failf("the leading axes of shapes %v and %v do not broadcast", a.Shape, b.Shape)
		}
		s.Output(a.DType, slices.Concat(batch, Shape{a.Shape[i], b.Shape[j+1]}))
	}})
}
