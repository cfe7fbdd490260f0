package backend

import "github.com/gonabla/gonabla/internal/core/dims"

func init() {
	// ArgSort gives the first count positions of the last axis in sorted order.
	// Equal elements keep their order, and NaN is the greatest.
	define(Def{Name: "ArgSort", Inputs: 1, Attrs: []Attr{{"descending", false}, {"count", 0}}, Rule: func(s *Signature) {
		in, count := s.In[0], s.Op.Int("count")
		s.needKind(in.DType, ordered|Strings)
		s.needRank(in.Shape, 1)
		last := len(in.Shape) - 1
		if dims.Less(count, 0) || dims.Less(in.Shape[last], count) {
			s.Failf("cannot pick %d elements from an axis of length %d", count, in.Shape[last])
		}
		s.Output(Int64, in.Shape.with(last, count))
	}})
}
