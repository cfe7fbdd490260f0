package onnxwrite

import (
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// alike has ONNX's names for the elementwise ops that it defines as we do.
var alike = map[string]string{
	"Maximum": "Max", "Minimum": "Min", "BitAnd": "BitwiseAnd", "BitOr": "BitwiseOr", "BitXor": "BitwiseXor",
}

// comparisons has those that give Bool.
var comparisons = map[string]string{
	"Equal": "Equal", "Less": "Less", "LessEqual": "LessOrEqual", "Greater": "Greater", "GreaterEqual": "GreaterOrEqual",
}

func init() {
	for _, op := range strings.Fields(`Neg Sign Abs Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
		Erf Floor Ceil Round Add Sub Mul Div Pow Sigmoid`) {
		alike[op] = op
	}
}

// isNative reports whether an op that has a formula is written as one node.
func isNative(op string, dtype tensor.DType) bool {
	return alike[op] != "" || comparisons[op] != "" || (op == "ReLU" || op == "GELU") && carrier(dtype) == tensor.Float32
}

// program writes a chain of elementwise ops. An op that ONNX lacks is written as its formula.
func (g *graph) program(p backend.Program, inputs []value) value {
	values := slices.Clone(inputs)
	for _, step := range p.Expand(isNative).Steps {
		if step.Op == "" {
			values = append(values, g.carried(g.number(step.Value, step.DType)))
			continue
		}
		var in []value
		for i, arg := range step.Args {
			switch x := values[arg]; {
			case step.Op == "Cast" || step.Op == "Where" && i == 0:
				in = append(in, x)
			case step.DType.Is(backend.Floats):
				in = append(in, g.cast(x, carrier(step.DType)))
			default:
				in = append(in, g.rounded(x, step.DType))
			}
		}
		values = append(values, g.rounded(g.elementwise(step.Op, in), step.Result()))
	}
	return values[len(values)-1]
}

func (g *graph) elementwise(op string, in []value) value {
	switch op {
	case "Cast":
		return in[0]
	case "Not", "And", "Or":
		return g.do(op, in...)
	case "Where":
		return g.where(in[0], g.numeric(in[1]), g.numeric(in[2]))
	}
	for i, x := range in {
		in[i] = g.numeric(x)
	}
	if name := alike[op]; name != "" {
		return g.do(name, in...)
	}
	if name := comparisons[op]; name != "" {
		return g.test(name, in...)
	}
	x, y := in[0], in[len(in)-1]
	number := func(v float64) value { return g.number(v, x.dtype) }
	switch op {
	case "ReLU":
		return g.do("Relu", x)
	case "GELU":
		return g.add("Gelu", attrs{"approximate": "tanh"}, x)
	case "Erfc":
		return g.do("Sub", number(1), g.do("Erf", x))
	case "Trunc":
		return g.where(g.test("Less", x, number(0)), g.do("Ceil", x), g.do("Floor", x))
	case "Expm1": // near 0, 2t/(1-t) for t = tanh(x/2) does not cancel
		t := g.do("Tanh", g.do("Mul", x, number(0.5)))
		near := g.do("Div", g.do("Add", t, t), g.do("Sub", number(1), t))
		return g.where(g.test("Less", g.do("Abs", x), number(0.5)), near, g.do("Sub", g.do("Exp", x), number(1)))
	case "Log1p": // near 0, x/(u-1) undoes the rounding of u = 1+x
		u := g.do("Add", x, number(1))
		log := g.do("Log", u)
		near := g.where(g.test("Equal", u, number(1)), x, g.do("Mul", log, g.do("Div", x, g.do("Sub", u, number(1)))))
		return g.where(g.test("Less", g.do("Abs", x), number(0.5)), near, log)
	case "Mod":
		return g.mod(x, y)
	case "FloorDiv":
		quotient := g.do("Div", g.do("Sub", x, g.mod(x, y)), y)
		if !x.dtype.Is(backend.Floats) {
			return quotient
		}
		return g.where(g.test("Equal", y, number(0)), g.do("Div", x, y), g.do("Round", quotient))
	}
	unsupportedf("%s has no counterpart", op)
	return value{}
}

// mod gives the remainder that has the sign of y. For floats, ONNX has only the one with the sign of x.
func (g *graph) mod(x, y value) value {
	if !x.dtype.Is(backend.Floats) {
		return g.do("Mod", x, y)
	}
	r := g.add("Mod", attrs{"fmod": 1}, x, y)
	opposite := g.test("Less", g.do("Mul", g.do("Sign", r), g.do("Sign", y)), g.number(0, x.dtype))
	return g.where(opposite, g.do("Add", r, y), r)
}
