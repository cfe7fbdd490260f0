package backend

// An optimiser's op updates all its parameters at once. Its inputs are, for each
// parameter, the parameter, its slots and its Int64 count of steps, all of which
// it writes; then a gradient for each parameter; then the Float64 learning rate.
// A slot has the parameter's shape and widened dtype. The arithmetic is PyTorch's.
func init() {
	// The slots are the two moments.
	defineUpdate("AdamUpdate", 2, Attr{"beta1", 0.9}, Attr{"beta2", 0.999}, Attr{"epsilon", 1e-8}, Attr{"decay", 0.0}, Attr{"decoupled", false})
	defineUpdate("SGDUpdate", 0, Attr{"decay", 0.0})
	// The slot is the velocity.
	defineUpdate("MomentumUpdate", 1, Attr{"decay", 0.0}, Attr{"momentum", 0.0}, Attr{"nesterov", false})
	// The slots are the mean square and the velocity, which is left alone if there is no momentum.
	defineUpdate("RMSPropUpdate", 2, Attr{"decay", 0.0}, Attr{"momentum", 0.0}, Attr{"alpha", 0.99}, Attr{"epsilon", 1e-8})
}

func defineUpdate(name string, slots int, attrs ...Attr) {
	written := slots + 2
	params := func(inputs int) int { return (inputs - 1) / (written + 1) }
	define(Def{
		Name: name, Inputs: Variadic, Attrs: attrs,
		Writes: func(inputs int) int { return params(inputs) * written },
		Rule: func(s *Signature) {
			n := params(len(s.In))
			if n == 0 || len(s.In) != n*(written+1)+1 {
				s.Failf("takes %d inputs for each parameter and a rate, not %d in all", written+1, len(s.In))
			}
			for i := range n {
				group := s.In[i*written : (i+1)*written]
				param := group[0]
				s.needKind(param.DType, Inexact)
				for _, slot := range group[1 : 1+slots] {
					s.needSame(slot, Spec{param.DType.Widened(), param.Shape})
				}
				s.needSame(group[1+slots], Spec{DType: Int64})
				s.needSame(param, s.In[n*written+i])
			}
			s.needSame(s.In[len(s.In)-1], Spec{DType: Float64})
		},
	})
}
