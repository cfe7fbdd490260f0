package backend

func init() {
	// The dispatcher carries out these two itself. ReadVariable gives a variable's
	// present value, and comes before every op that takes a variable as a value.
	define(Def{Name: "ReadVariable", Inputs: 1, Rule: sameAsInput})
	define(Def{Name: "Transfer", Inputs: 1, Attrs: []Attr{{"device", ""}}, Rule: sameAsInput})
	// IdentityN returns its inputs as new tensors, to which a custom gradient can be attached.
	define(Def{Name: "IdentityN", Inputs: Variadic, Rule: func(s *Signature) { s.Out = append(s.Out, s.In...) }})

	define(Def{Name: "Assign", Inputs: 2, Writes: writesFirst, Rule: func(s *Signature) { s.needSame(s.In[0], s.In[1]) }})
	define(Def{Name: "AssignAdd", Inputs: 2, Writes: writesFirst, Rule: func(s *Signature) {
		s.needKind(s.In[0].DType, Numbers)
		s.needSame(s.In[0], s.In[1])
	}})
}
