package backend

func init() {
	// AssignAt(variable, positions, values) overwrites the slices that Take would read along an
	// axis, and touches nothing else. The positions are a vector, and must be distinct.
	define(Def{Name: "AssignAt", Inputs: 3, Attrs: []Attr{axisAttr}, Writes: writesFirst, Rule: func(s *Signature) {
		variable, positions := s.In[0], s.In[1]
		axis := s.axis(variable.Shape)
		if s.needIndices(positions); len(positions.Shape) != 1 {
			s.Failf("the positions must be a vector, not of shape %v", positions.Shape)
		}
		s.needSame(s.In[2], Spec{variable.DType, variable.Shape.with(axis, positions.Shape[0])})
	}})
}
