package backend

// An elementwise op has one attribute, "dtype". Its operands broadcast, may have
// any dtypes, and are converted to that one, or to Float32 if it is a 16-bit
// float, in which case only the result is rounded.
type elementwise struct {
	// kinds are the families that the dtype may be of.
	kinds Kind
	// result gives the dtype of the result, if it is not the op's.
	result func(DType) DType
	// formula defines the op by simpler ones, in Go's syntax, over the operands x,
	// y and z. Ops with no formula are the ones that each backend must implement.
	formula string
}

const (
	ordered   = Bools | Reals
	nonString = Bools | Numbers
)

func toBool(DType) DType { return Bool }

func init() {
	each := func(inputs int, e elementwise, names ...string) {
		for _, name := range names {
			defineElementwise(name, inputs, e)
		}
	}
	each(1, elementwise{kinds: AllKinds}, "Cast")
	each(1, elementwise{kinds: Numbers}, "Neg", "Sign")
	each(1, elementwise{kinds: Numbers, result: DType.Real}, "Abs")
	each(1, elementwise{kinds: Inexact}, "Sqrt", "Exp", "Expm1", "Log", "Log1p", "Sin", "Cos", "Tan",
		"Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh")
	each(1, elementwise{kinds: Floats}, "Erf", "Erfc", "ErfInv", "LogGamma", "Floor", "Ceil", "Round", "Trunc")
	each(1, elementwise{kinds: Complexes}, "Conj")
	each(1, elementwise{kinds: Complexes, result: DType.Real}, "Real", "Imag")
	each(1, elementwise{kinds: Bools}, "Not")
	each(2, elementwise{kinds: Bools}, "And", "Or")
	each(2, elementwise{kinds: AllKinds}, "Add")
	each(2, elementwise{kinds: nonString}, "Mul")
	each(2, elementwise{kinds: Numbers}, "Sub", "Pow")
	each(2, elementwise{kinds: Inexact}, "Div")
	each(2, elementwise{kinds: Reals}, "FloorDiv", "Mod")
	each(2, elementwise{kinds: Floats}, "Atan2", "Hypot")
	each(2, elementwise{kinds: Floats}, "Polygamma") // derivative number Floor(y) of the digamma function
	each(2, elementwise{kinds: Bools | Integers}, "BitAnd", "BitOr", "BitXor")
	each(2, elementwise{kinds: Floats, result: complexOf}, "Complex")
	each(2, elementwise{kinds: ordered}, "Maximum", "Minimum")
	each(2, elementwise{kinds: AllKinds, result: toBool}, "Equal")
	each(2, elementwise{kinds: ordered | Strings, result: toBool}, "Less", "LessEqual")
	each(3, elementwise{kinds: AllKinds}, "Where") // its first operand stays Bool

	derive("Square", 1, Numbers, "x * x")
	derive("Rsqrt", 1, Inexact, "1 / Sqrt(x)")
	derive("DivNoNaN", 2, Inexact, "Where(y == 0, 0, x / y)")
	derive("XLogY", 2, Floats, "Where(x == 0 && y == y, 0, x * Log(y))")
	derive("Sigmoid", 1, Floats, "Exp(Minimum(x, 0)) / (1 + Exp(-Abs(x)))")
	derive("Softplus", 1, Floats, "Maximum(x, 0) + Log1p(Exp(-Abs(x)))")
	derive("ReLU", 1, Reals, "Maximum(x, 0)")
	derive("GELU", 1, Floats, "Maximum(x, -30) * "+geluGate) // the gate is 0 there, and -Inf times 0 is NaN
	derive("ExactGELU", 1, Floats, "Maximum(x, -30) * (0.5 + 0.5*Erf(x*0.7071067811865476))")
	derive("SiLU", 1, Floats, "x * Sigmoid(x)")
	derive("LeakyReLU", 2, Floats, "Where(0 < x, x, x * y)")
	const raised = "Where(x < y || y != y, y, x)" // a bound of NaN gives NaN, as an x of NaN does
	derive("Clip", 3, ordered|Strings, "Where(z < "+raised+" || z != z, z, "+raised+")")
	// The test for equality keeps two like infinities from being subtracted.
	derive("LogAddExp", 2, Floats, "Maximum(x, y) + Log1p(Exp(-Abs(Where(x == y, 0, x - y))))")

	// In these, x is the gradient of the result, and y the result (for GELU, the input).
	derive("ReLUGrad", 2, Floats, "Where(y <= 0, 0, x)")
	derive("LeakyReLUGrad", 3, Floats, "Where(0 < y, x, x * z)") // y is the input, and z the slope
	derive("TanhGrad", 2, Inexact, "x * (1 - y*y)")
	derive("SigmoidGrad", 2, Floats, "x * y * (1 - y)")
	derive("GELUGrad", 2, Floats, "x * GELUSlope(Minimum(Maximum(y, -30), 30))") // level beyond 30, where its terms would overflow
	derive("GELUSlope", 1, Floats, geluGate+" + SigmoidGrad(x * (1.5957691216057308 + 0.21406444881780076*x*x), "+geluGate+")")

	predicate := func(name string, inputs int, kinds Kind, formula string) {
		defineElementwise(name, inputs, elementwise{kinds, toBool, formula})
	}
	predicate("NotEqual", 2, AllKinds, "!(x == y)")
	predicate("Greater", 2, ordered|Strings, "y < x")
	predicate("GreaterEqual", 2, ordered|Strings, "y <= x")
	predicate("IsNaN", 1, nonString, "x != x")
	predicate("IsFinite", 1, nonString, "x*0 == 0")
	predicate("IsInf", 1, nonString, "x == x && !IsFinite(x)")

	define(Def{Name: "Fused", Inputs: Variadic, Attrs: []Attr{{"program", Program{}}}, Rule: fusedRule})
}

// geluGate is (1 + tanh(u)) / 2, written as sigmoid(2u), which does not cancel.
const geluGate = "Sigmoid(x * (1.5957691216057308 + 0.07135481627260025*x*x))"

// derive defines an elementwise op by a formula. It needs no kernel.
func derive(name string, inputs int, kinds Kind, formula string) {
	defineElementwise(name, inputs, elementwise{kinds: kinds, formula: formula})
}

var elementwiseAttrs = []Attr{dtypeAttr}

func defineElementwise(name string, inputs int, e elementwise) {
	define(Def{Name: name, Inputs: inputs, Attrs: elementwiseAttrs, Rule: elementwiseRule, elementwise: &e})
}

func elementwiseRule(s *Signature) {
	def, dtype := s.Op.def, s.Op.DType()
	s.needKind(dtype, def.elementwise.kinds)
	for i, in := range s.In {
		switch {
		case i == 0 && def.Name == "Where":
			if in.DType != Bool {
				s.Failf("the condition must be bool, not %v", in.DType)
			}
		case (in.DType == String) != (dtype == String):
			s.Failf("cannot convert %v to %v", in.DType, dtype)
		}
	}
	s.Output(def.resultDType(dtype), s.broadcastInputs())
}

func (d *Def) resultDType(dtype DType) DType {
	if result := d.elementwise.result; result != nil {
		return result(dtype)
	}
	return dtype
}

// Elementwise returns the kinds of dtype that an elementwise op works in, and 0
// for any other op.
func (d *Def) Elementwise() Kind {
	if d.elementwise == nil {
		return 0
	}
	return d.elementwise.kinds
}

// dtypeValues holds each dtype as a list of attributes.
var dtypeValues = func() (values [256]any) {
	for i := range values {
		values[i] = DType(i)
	}
	return values
}()

// In returns an elementwise op that works in dtype. Unlike NewOp, it does not allocate.
func (d *Def) In(dtype DType) Op { return Op{d, dtypeValues[dtype : int(dtype)+1]} }
