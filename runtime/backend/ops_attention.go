package backend

// Attention weighs values by the softmax of the scores scale·q·kᵀ, which no kernel
// stores whole. The inputs are q [batch, heads, queries, width], k [batch, heads,
// keys, width] and v [batch, heads, keys, any]. An optional last input is a Bool
// mask [batch, heads, queries, keys], most often a broadcast view, that is true
// where a query sees a key. If causal is set, query i also sees no key after
// i + keys - queries.
func init() {
	attrs := []Attr{{"scale", 1.0}, {"causal", false}}
	// Attention(q, k, v) gives the result, and the Float64 log-sum-exp of each
	// query's scores. Both are 0 for a query that sees no score above -Inf.
	define(Def{Name: "Attention", Inputs: Variadic, Attrs: attrs, Rule: func(s *Signature) {
		result := s.attentionResult(3)
		s.Output(result.DType, result.Shape)
		s.Output(Float64, result.Shape[:3])
	}})
	// AttentionGrad(q, k, v, g, logSumExp, delta) gives the gradients of q, k and v:
	// scale·D·k, scale·Dᵀ·q and Pᵀ·g. P is exp(scores - logSumExp), or 0 where unseen,
	// and D is P times (g·vᵀ - delta). Delta is Float64: the sums of g times the result.
	define(Def{Name: "AttentionGrad", Inputs: Variadic, Attrs: attrs, Rule: func(s *Signature) {
		result := s.attentionResult(6)
		s.needSame(s.In[3], result)
		s.needSame(s.In[4], Spec{Float64, result.Shape[:3]})
		s.needSame(s.In[5], s.In[4])
		for _, in := range s.In[:3] {
			s.Output(in.DType, in.Shape)
		}
	}})
}

// attentionResult checks q, k, v and the mask, which follows the required inputs, and returns the result's spec.
func (s *Signature) attentionResult(required int) Spec {
	s.needInputs(required, required+1)
	s.needImages(s.In[:3]...)
	q, k, v := s.In[0].Shape, s.In[1].Shape, s.In[2].Shape
	if !q[:2].Equal(k[:2]) || q[3] != k[3] || !k[:3].Equal(v[:3]) {
		s.Failf("q %v, k %v and v %v do not match: each is [batch, heads, time, width], q and k share a width, and k and v a time", q, k, v)
	}
	if len(s.In) > required {
		s.needSame(s.In[required], Spec{Bool, q.with(3, k[2])})
	}
	return Spec{s.In[0].DType, q.with(3, v[3])}
}
