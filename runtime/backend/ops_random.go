package backend

// The random ops read and advance their one input, a Uint64 variable that holds
// a key and a counter. Block i is the four 32-bit words of Philox-4x32-10 for
// that key and the counter plus i, and an op uses up whole blocks.
func init() {
	// A Float64 is the top 53 bits of two words, the low word first. Another float
	// is the top bits of one word, as many as its significand has.
	defineRandom("RandomUniform", []Attr{shapeAttr, dtypeAttr}, randomFloatRule)
	// A block gives two Float64 uniforms, and those two normals, by Box and Muller.
	defineRandom("RandomNormal", []Attr{shapeAttr, dtypeAttr}, randomFloatRule)
	// An integer is the top half of the product of high and two words.
	defineRandom("RandomInt", []Attr{shapeAttr, {"high", 0}}, func(s *Signature) {
		if high := s.Op.Int("high"); high <= 0 {
			s.Failf("there is no integer from 0 up to %d", high)
		}
		s.Output(Int64, s.Op.Ints("shape"))
	})
	// Position i in turn swaps with a random integer up to i.
	defineRandom("RandomPerm", []Attr{{"count", 0}}, func(s *Signature) {
		s.Output(Int64, Shape{s.Op.Int("count")})
	})
}

func defineRandom(name string, attrs []Attr, rule func(*Signature)) {
	define(Def{Name: name, Inputs: 1, Attrs: attrs, Writes: writesFirst, Rule: func(s *Signature) {
		s.needSame(s.In[0], Spec{Uint64, Shape{2}})
		rule(s)
	}})
}

func randomFloatRule(s *Signature) {
	s.needKind(s.Op.DType(), Floats)
	s.Output(s.Op.DType(), s.Op.Ints("shape"))
}
