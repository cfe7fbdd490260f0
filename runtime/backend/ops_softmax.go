package backend

func init() {
	// These work along the last axis, and shift by its maximum, so nothing overflows.
	for _, name := range []string{"Softmax", "LogSoftmax"} {
		define(Def{Name: name, Inputs: 1, Rule: func(s *Signature) {
			s.needKind(s.In[0].DType, Floats)
			s.needRank(s.In[0].Shape, 1)
			sameAsInput(s)
		}})
	}
	// CrossEntropy(logits, labels) gives each row's loss, and that loss's gradient by
	// the row: its softmax, less 1 at the label. A bad label is an OutOfRange error.
	define(Def{Name: "CrossEntropy", Inputs: 2, Rule: func(s *Signature) {
		logits, labels := s.In[0], s.In[1]
		s.needKind(logits.DType, Floats)
		s.needRank(logits.Shape, 1)
		if !labels.DType.Is(Integers) {
			s.Failf("labels must be integers, not %v; convert with As(tensor.Int64)", labels.DType)
		}
		if rows := logits.Shape[:len(logits.Shape)-1]; !rows.Equal(labels.Shape) {
			s.Failf("logits of shape %v need labels of shape %v, not %v", logits.Shape, rows, labels.Shape)
		}
		s.Output(logits.DType, labels.Shape)
		s.Output(logits.DType, logits.Shape)
	}})
}
