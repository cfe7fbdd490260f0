package onnxops

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func unary(name string, f func(x T) T) *op {
	return elementwise(name, 1, 1, func(c *call) T { return f(c.in(0)) })
}

func binaryOp(name string, f func(x T, y tensor.Operand) T) *op {
	return elementwise(name, 2, 2, func(c *call) T { return f(c.in(0), c.in(1)) })
}

// chained defines an op of any number of inputs.
func chained(name string, f func(x T, y tensor.Operand) T) *op {
	return elementwise(name, 1, variadic, func(c *call) T { return chain(c.inputs, f) })
}

func chain(operands []T, f func(x T, y tensor.Operand) T) T {
	result := operands[0]
	for _, x := range operands[1:] {
		result = f(result, x)
	}
	return result
}

// activation defines a function of floats that takes several steps, and rounds once.
func activation(name string, f func(c *call, x T) T) *op {
	return elementwise(name, 1, 1, func(c *call) T { return f(c, widened(c.in(0))).As(c.in(0).DType()) })
}

func defineElementwiseOps() {
	for name, f := range map[string]func(T) T{
		"Abs": T.Abs, "Acos": T.Acos, "Acosh": T.Acosh, "Asin": T.Asin, "Asinh": T.Asinh, "Atan": T.Atan, "Atanh": T.Atanh,
		"Ceil": T.Ceil, "Cos": T.Cos, "Cosh": T.Cosh, "Exp": T.Exp, "Floor": T.Floor, "Log": T.Log, "Neg": T.Neg, "Not": T.Not,
		"Reciprocal": T.Reciprocal, "Relu": T.ReLU, "Round": T.Round, "Sigmoid": T.Sigmoid, "Sign": T.Sign, "Sin": T.Sin,
		"Sinh": T.Sinh, "Softplus": T.Softplus, "Sqrt": T.Sqrt, "Tan": T.Tan, "Tanh": T.Tanh, "BitwiseNot": T.BitNot,
	} {
		unary(name, f)
	}
	unary("Erf", func(x T) T { return x.Erf().As(x.DType()) })
	for name, f := range map[string]func(T, tensor.Operand) T{
		"And": T.And, "Or": T.Or, "Xor": T.Xor, "BitwiseAnd": T.BitAnd, "BitwiseOr": T.BitOr, "BitwiseXor": T.BitXor,
	} {
		binaryOp(name, f)
	}
	binaryOp("Add", T.Add).onLengths = arithmetic(dims.Add)
	binaryOp("Sub", T.Sub).onLengths = arithmetic(dims.Sub)
	binaryOp("Mul", T.Mul).onLengths = arithmetic(dims.Mul)
	elementwise("Div", 2, 2, func(c *call) T { return divide(c.in(0), c.in(1)) }).onLengths = pairwise(func(a, b int) (int, bool) {
		if !dims.Less(-1, a) || !dims.Less(-1, b) || b == 0 { // ONNX rounds toward 0, and lengths down
			return 0, false
		}
		return dims.Div(a, b), true
	})
	elementwise("Mod", 2, 2, modulo).with(attrs{"fmod": 0})
	elementwise("Pow", 2, 2, power)
	elementwise("BitShift", 2, 2, shift).needs("direction", oneOf{"LEFT", "RIGHT"})
	chained("Max", T.Maximum).onLengths = arithmetic(dims.Max)
	chained("Min", T.Minimum).onLengths = arithmetic(dims.Min)
	chained("Sum", T.Add)
	elementwise("Mean", 1, variadic, func(c *call) T { return chain(c.inputs, T.Add).Div(len(c.inputs)) })
	elementwise("Clip", 1, 3, clip).with(attrs{"min": 0.0, "max": 0.0})

	for name, f := range map[string]func(T, tensor.Operand) T{
		"Less": T.Less, "LessOrEqual": T.LessEqual, "Greater": T.Greater, "GreaterOrEqual": T.GreaterEqual,
	} {
		binaryOp(name, f).gives(bools)
	}
	binaryOp("Equal", T.Equal).gives(bools).onLengths = pairwise(func(a, b int) (bool, bool) {
		return a == b, a == b || dims.Less(a, b) || dims.Less(b, a)
	})
	unary("IsNaN", T.IsNaN).gives(bools)
	elementwise("IsInf", 1, 1, func(c *call) T {
		x := c.in(0)
		return x.Equal(math.Inf(1)).And(c.Flag("detect_positive")).Or(x.Equal(math.Inf(-1)).And(c.Flag("detect_negative")))
	}).with(attrs{"detect_positive": 1, "detect_negative": 1}).gives(bools)
	elementwise("Where", 3, 3, func(c *call) T { return tensor.Where(c.in(0), c.in(1), c.in(2)) }).gives(like(1)).moves()

	narrowFloats := attrs{"saturate": 1, "round_mode": ""} // which matter only to the 8-bit floats
	cast := elementwise("Cast", 1, 1, func(c *call) T { return c.in(0).As(c.dtype()) }).needs("to", 0).with(narrowFloats).gives(named("to", like(1)))
	cast.onLengths = func(c *call) []T {
		if c.dtype() != tensor.Int64 {
			return nil
		}
		return c.inputs
	}
	define("CastLike", 2, 2, func(c *call) T { return c.in(0).As(c.dtype()) }).with(narrowFloats).gives(like(1))
	define("BitCast", 1, 1, bitCast).needs("to", 0).gives(named("to", like(1))).reads(0)
	defineActivations()
}

func defineActivations() {
	elementwise("LeakyRelu", 1, 1, func(c *call) T { return c.in(0).LeakyReLU(c.Float("alpha")) }).with(attrs{"alpha": 0.01})
	elementwise("PRelu", 2, 2, func(c *call) T { return tensor.Where(c.in(0).Less(0), c.in(0).Mul(c.in(1)), c.in(0)) })
	activation("Elu", func(c *call, x T) T { return x.ELU(c.Float("alpha")) }).with(attrs{"alpha": 1.0})
	activation("Selu", func(c *call, x T) T { return x.ELU(c.Float("alpha")).Mul(c.Float("gamma")) }).
		with(attrs{"alpha": 1.6732632423543772, "gamma": 1.0507009873554805})
	activation("Celu", func(c *call, x T) T {
		return x.ReLU().Add(x.Div(c.Float("alpha")).Expm1().Mul(c.Float("alpha")).Minimum(0))
	}).with(attrs{"alpha": 1.0})
	activation("Gelu", func(c *call, x T) T {
		if c.Text("approximate") == "tanh" {
			return x.GELU()
		}
		return x.ExactGELU()
	}).with(attrs{"approximate": oneOf{"none", "tanh"}})
	activation("HardSigmoid", func(c *call, x T) T { return x.Mul(c.Float("alpha")).Add(c.Float("beta")).Clip(0, 1) }).
		with(attrs{"alpha": 0.2, "beta": 0.5})
	activation("HardSwish", func(_ *call, x T) T { return x.Mul(x.Div(6).Add(0.5).Clip(0, 1)) })
	activation("Mish", func(_ *call, x T) T { return x.Mul(x.Softplus().Tanh()) })
	activation("Swish", func(c *call, x T) T { return x.Mul(x.Mul(c.Float("alpha")).Sigmoid()) }).with(attrs{"alpha": 1.0})
	activation("Softsign", func(_ *call, x T) T { return softsign(x) })
	activation("ThresholdedRelu", func(c *call, x T) T { return tensor.Where(x.Greater(c.Float("alpha")), x, 0) }).with(attrs{"alpha": 1.0})
	activation("Shrink", func(c *call, x T) T {
		bias, threshold := c.Float("bias"), c.Float("lambd")
		return tensor.Where(x.Less(-threshold), x.Add(bias), tensor.Where(x.Greater(threshold), x.Sub(bias), 0))
	}).with(attrs{"bias": 0.0, "lambd": 0.5})
}

func softsign(x T) T { return x.Div(x.Abs().Add(1)) }

// divide rounds a quotient of integers toward 0, as C does.
func divide(x, y T) T {
	if !x.DType().Is(backend.Integers) {
		return x.Div(y)
	}
	return x.FloorDiv(y).Add(wasRoundedAway(x, x.Mod(y)).As(x.DType()))
}

// wasRoundedAway reports where a division that rounds down differs from one that rounds toward 0.
func wasRoundedAway(dividend, remainder T) T {
	return remainder.NotEqual(0).And(remainder.Less(0).Xor(dividend.Less(0)))
}

func modulo(c *call) T {
	x, y := c.in(0), c.in(1)
	switch {
	case !c.Flag("fmod"):
		return x.Mod(y)
	case x.DType().Is(backend.Integers):
		remainder := x.Mod(y)
		return tensor.Where(wasRoundedAway(x, remainder), remainder.Sub(y), remainder)
	}
	remainder := x.Abs().Mod(y.Abs())
	return tensor.Where(x.Less(0), remainder.Neg(), remainder)
}

func power(c *call) T {
	x, y := c.in(0), c.in(1)
	if exponent, ok := c.constant(1); ok && exponent == 2 {
		return x.Square()
	} else if ok && exponent == 3 {
		return x.Square().Mul(x)
	}
	if x.DType().Is(backend.Integers) && y.DType().Is(backend.Floats) {
		return x.As(tensor.Float64).Pow(y.As(tensor.Float64)).As(x.DType())
	}
	wide := widened(x)
	return wide.Pow(y.As(wide.DType())).As(x.DType())
}

func shift(c *call) T {
	x, count := c.in(0), c.in(1)
	powers := make([]uint64, 8*x.DType().Size())
	for i := range powers {
		powers[i] = 1 << i
	}
	factor := beside(x, powers).As(x.DType()).Take(0, count.Minimum(len(powers)-1))
	if c.Text("direction") == "LEFT" {
		x = x.Mul(factor)
	} else {
		x = x.FloorDiv(factor)
	}
	return tensor.Where(count.Less(len(powers)), x, 0)
}

func clip(c *call) T {
	x := c.in(0)
	for i, limit := range []func(T, tensor.Operand) T{T.Maximum, T.Minimum} {
		if name := []string{"min", "max"}[i]; c.has(name) {
			x = limit(x, c.Float(name))
		} else if bound := c.in(1 + i); bound != nil {
			x = limit(x, bound.Reshape())
		}
	}
	return x
}

func bitCast(c *call) T {
	var bytes []byte
	x := c.in(0)
	if err := tensorbytes.View(x, func(data []byte) error {
		bytes = slices.Clone(data)
		return nil
	}); err != nil {
		panic(err)
	}
	return fromBytes(c.dtype(), x.Shape(), bytes).To(x.Device())
}
