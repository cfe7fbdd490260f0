package backend

func init() {
	// FFT is the discrete Fourier transform of the last axis. The inverse has the
	// other sign in its exponent, and neither divides by the length.
	define(Def{Name: "FFT", Inputs: 1, Attrs: []Attr{{"inverse", false}}, Rule: func(s *Signature) {
		s.needKind(s.In[0].DType, Complexes)
		s.needRank(s.In[0].Shape, 1)
		sameAsInput(s)
	}})
}
