package backend

func init() {
	attrs := []Attr{{"epsilon", 1e-5}, {"center", true}}
	// Normalize(x, weight) or Normalize(x, weight, bias) works along the last axis:
	// it subtracts the mean if center is set, divides by √(mean square + epsilon),
	// multiplies by the weight and adds the bias. A large mean costs no accuracy.
	define(Def{Name: "Normalize", Inputs: Variadic, Attrs: attrs, Rule: func(s *Signature) {
		s.needInputs(2, 3)
		s.needRowFactors(s.In[0], s.In[1:]...)
		sameAsInput(s)
	}})
	// NormalizeGrad(x, weight, g) gives the gradients of x and of the weight, where g is the result's.
	define(Def{Name: "NormalizeGrad", Inputs: 3, Attrs: attrs, Rule: func(s *Signature) {
		s.needRowFactors(s.In[0], s.In[1])
		s.needSame(s.In[0], s.In[2])
		sameAsInput(s)
		s.Output(s.In[1].DType, s.In[1].Shape)
	}})
}

// needRowFactors rejects factors that are not vectors like the rows of x.
func (s *Signature) needRowFactors(x Spec, factors ...Spec) {
	s.needKind(x.DType, Floats)
	s.needRank(x.Shape, 1)
	for _, factor := range factors {
		if factor.DType != x.DType || !factor.Shape.Equal(x.Shape[len(x.Shape)-1:]) {
			s.Failf("the input is %v, but its weight or bias is %v; the dtype and the last axis must match", x, factor)
		}
	}
}
