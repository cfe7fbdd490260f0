package rules

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	constant("its result is Bool", "Not", "And", "Or", "Equal", "NotEqual", "Less", "LessEqual",
		"Greater", "GreaterEqual", "IsNaN", "IsInf", "IsFinite")
	constant("its result is an integer", "BitAnd", "BitOr", "BitXor")
	set("Fused", Rule{Exemption: "chains are fused after they are differentiated"})
	defineArithmetic()
	defineFunctions()
	defineActivations()
	defineComplex()
}

// x and y return the operands of an elementwise op, at least as precise as the op.
func (n *Node) x() T { return n.operand(0) }
func (n *Node) y() T { return n.operand(1) }

func (n *Node) operand(i int) T {
	if dtype := n.Op.DType(); n.In[i].DType() != dtype.Widened() {
		return n.In[i].As(dtype)
	}
	return n.In[i]
}

// times and over multiply and divide a gradient by the conjugate of a derivative.
func times(g, slope T) T { return g.Mul(slope.Conj()) }
func over(g, slope T) T  { return g.Div(slope.Conj()) }

func oneMinus(x T) T      { return x.Neg().Add(1) }
func zero(_ *Node, g T) T { return tensor.ZerosLike(g) }

func defineArithmetic() {
	define("Cast", shapesOnly, pass)
	define("Neg", shapesOnly, func(n *Node, g T) T { return n.last(g).Neg() })
	define("Add", shapesOnly, pass, pass)
	define("Sub", shapesOnly, pass, func(n *Node, g T) T {
		if !n.Diagonal {
			g = Conform(g, n.In[1]) // which often leaves far less to negate
		}
		return g.Neg()
	})
	define("Mul", Inputs,
		func(n *Node, g T) T {
			if !n.Wanted[1] {
				g = n.last(g)
			}
			return times(g, n.y())
		},
		func(n *Node, g T) T { return times(n.last(g), n.x()) })
	define("Div", Inputs|Outputs,
		func(n *Node, g T) T { return over(g, n.y()) },
		func(n *Node, g T) T { return times(g, n.Out[0].Div(n.y())).Neg() })
	define("DivNoNaN", Inputs|Outputs,
		func(n *Node, g T) T { return g.DivNoNaN(n.y().Conj()) },
		func(n *Node, g T) T { return times(g, n.Out[0].DivNoNaN(n.y())).Neg() })
	define("FloorDiv", shapesOnly, zero, zero)
	define("Mod", Inputs, pass, func(n *Node, g T) T { return g.Mul(n.x().FloorDiv(n.y())).Neg() })
	for _, op := range []string{"Floor", "Ceil", "Round", "Trunc"} {
		define(op, shapesOnly, zero)
	}

	// A base of 0 is replaced by 1 where the limit is 0 and the formula would give NaN.
	baseExcept := func(n *Node, removable T) T { return tensor.Where(n.x().Equal(0).And(removable), 1, n.x()) }
	define("Pow", Inputs|Outputs,
		func(n *Node, g T) T { return times(g, baseExcept(n, n.y().Equal(0)).Pow(n.y().Sub(1)).Mul(n.y())) },
		func(n *Node, g T) T { return times(g, n.Out[0].Mul(baseExcept(n, n.y().Real().GreaterEqual(0)).Log())) })

	// Dividing twice by the radius spares its square, which would overflow or underflow.
	overArea := func(n *Node, side T) T {
		radius := n.x().Hypot(n.y())
		return side.DivNoNaN(radius).DivNoNaN(radius)
	}
	define("Hypot", Inputs|Outputs,
		func(n *Node, g T) T { return g.Mul(n.x().DivNoNaN(n.Out[0])) },
		func(n *Node, g T) T { return g.Mul(n.y().DivNoNaN(n.Out[0])) })
	define("XLogY", Inputs,
		func(n *Node, g T) T {
			return g.Mul(tensor.Where(n.x().Equal(0).And(n.y().LessEqual(0)), 1, n.y()).Log())
		},
		func(n *Node, g T) T {
			return g.Mul(n.x().Div(tensor.Where(n.x().Equal(0).And(n.y().Equal(0)), 1, n.y())))
		})
	define("Polygamma", Inputs, func(n *Node, g T) T { return g.Mul(raw.Elementwise("Polygamma", n.x(), n.y().Add(1))) }, zero)
	define("Atan2", Inputs,
		func(n *Node, g T) T { return g.Mul(overArea(n, n.y())) },
		func(n *Node, g T) T { return g.Mul(overArea(n, n.x())).Neg() })

	unlessLess := func(g, a, b T) T { return tensor.Where(a.Less(b), 0, tensor.Where(a.Equal(b), g.Mul(0.5), g)) }
	xLeads := func(n *Node, g T) T { return unlessLess(g, n.x(), n.y()) }
	yLeads := func(n *Node, g T) T { return unlessLess(g, n.y(), n.x()) }
	define("Maximum", Inputs, xLeads, yLeads)
	define("Minimum", Inputs, yLeads, xLeads)

	// At either bound the gradient goes to x. A bound is first rounded as the result is.
	bound := func(n *Node, i int) T { return n.In[i].As(n.Op.DType()) }
	below := func(n *Node) T { return n.x().Less(bound(n, 1)) }
	above := func(n *Node) T { return bound(n, 2).Less(n.x().Maximum(bound(n, 1))) }
	define("Clip", Inputs,
		func(n *Node, g T) T { return tensor.Where(below(n).Or(bound(n, 2).Less(n.x())), 0, g) },
		func(n *Node, g T) T { return tensor.Where(below(n).And(above(n).Not()), g, 0) },
		func(n *Node, g T) T { return tensor.Where(above(n), g, 0) })

	share := func(a, b T) T { return tensor.Where(a.Equal(b).And(a.IsInf()), 0, a.Sub(b)).Sigmoid() }
	define("LogAddExp", Inputs,
		func(n *Node, g T) T { return g.Mul(share(n.x(), n.y())) },
		func(n *Node, g T) T { return g.Mul(share(n.y(), n.x())) })

	define("Where", Inputs, nil,
		func(n *Node, g T) T { return tensor.Where(n.In[0], g, 0) },
		func(n *Node, g T) T { return tensor.Where(n.In[0], 0, g) })
}

// ofInput and ofOutput define the rule of a unary op, in terms of its input or of its output. It must use g only once.
func ofInput(op string, rule func(g, x T) T) {
	define(op, Inputs, func(n *Node, g T) T { return rule(n.last(g), n.x()) })
}

func ofOutput(op string, rule func(g, y T) T) {
	define(op, Outputs, func(n *Node, g T) T { return rule(n.last(g), n.Out[0]) })
}

func defineFunctions() {
	oneMinusSquare := func(x T) T { return oneMinus(x).Mul(x.Add(1)) } // 1 - x*x would cancel near 1
	ofInput("Abs", func(g, x T) T { return g.Mul(x.Sign()) })
	ofInput("Square", func(g, x T) T { return times(g, x.Mul(2)) })
	ofOutput("Sqrt", func(g, y T) T { return over(g, y.Mul(2)) })
	ofOutput("Rsqrt", func(g, y T) T { return times(g, y.Square().Mul(y).Mul(-0.5)) })
	ofOutput("Exp", times)
	ofInput("Expm1", func(g, x T) T { return times(g, x.Exp()) })
	ofInput("Log", over)
	ofInput("Log1p", func(g, x T) T { return over(g, x.Add(1)) })
	ofInput("Sin", func(g, x T) T { return times(g, x.Cos()) })
	ofInput("Cos", func(g, x T) T { return times(g, x.Sin().Neg()) })
	ofOutput("Tan", func(g, y T) T { return times(g, y.Square().Add(1)) })
	ofInput("Asin", func(g, x T) T { return over(g, oneMinusSquare(x).Sqrt()) })
	ofInput("Acos", func(g, x T) T { return over(g, oneMinusSquare(x).Sqrt()).Neg() })
	ofInput("Atan", func(g, x T) T { return over(g, x.Square().Add(1)) })
	ofInput("Sinh", func(g, x T) T { return times(g, x.Cosh()) })
	ofInput("Cosh", func(g, x T) T { return times(g, x.Sinh()) })
	ofOutput("Asinh", func(g, y T) T { return over(g, y.Cosh()) })
	ofOutput("Acosh", func(g, y T) T { return over(g, y.Sinh()) })
	ofInput("Atanh", func(g, x T) T { return over(g, oneMinusSquare(x)) })
	ofOutput("ErfInv", func(g, y T) T { return g.Div(bell(y)) })
	ofInput("LogGamma", func(g, x T) T { return g.Mul(x.Digamma()) })
	ofInput("Erf", func(g, x T) T { return g.Mul(bell(x)) })
	ofInput("Erfc", func(g, x T) T { return g.Mul(bell(x)).Neg() })
}

func defineActivations() {
	// Each of these has a fused op for its gradient, which is linear in its first operand.
	fused := func(op string, bySecond func(n *Node, g T) T) func(g, at T) T {
		first := func(g, at T) T { return raw.Elementwise(op, g, at.Conj()) }
		define(op, Inputs, func(n *Node, g T) T { return first(g, n.y()) }, bySecond)
		return first
	}
	ofOutput("ReLU", fused("ReLUGrad", nil))
	ofOutput("Tanh", fused("TanhGrad", func(n *Node, g T) T { return times(g, n.x().Mul(n.y()).Mul(-2)) }))
	ofOutput("Sigmoid", fused("SigmoidGrad", func(n *Node, g T) T { return g.Mul(n.x()).Mul(oneMinus(n.y().Mul(2))) }))
	ofInput("GELU", fused("GELUGrad", func(n *Node, g T) T { return g.Mul(n.x()).Mul(geluCurvature(n.y())) }))
	ofInput("GELUSlope", func(g, x T) T { return g.Mul(geluCurvature(x)) })
	ofInput("ExactGELU", func(g, x T) T {
		u := x.As(x.DType().Widened()).Clip(-30, 30).Div(math.Sqrt2) // the slope is level beyond, where Inf times 0 would be NaN
		return g.Mul(u.Erf().Add(1).Add(u.Mul(bell(u))).Mul(0.5))
	})
	define("SiLU", Inputs, func(n *Node, g T) T {
		x := n.x()
		g, x = g.As(g.DType().Widened()), x.As(x.DType().Widened())
		gate := x.Sigmoid()
		return g.Mul(gate).Add(raw.Elementwise("SigmoidGrad", g.Mul(x), gate))
	})
	define("LeakyReLU", Inputs,
		func(n *Node, g T) T { return raw.Elementwise("LeakyReLUGrad", g, n.x(), n.y()) },
		func(n *Node, g T) T { return tensor.Where(n.x().Greater(0), 0, g.Mul(n.x())) })
	define("LeakyReLUGrad", Inputs,
		func(n *Node, g T) T { return raw.Elementwise("LeakyReLUGrad", g, n.y(), n.operand(2)) },
		nil,
		func(n *Node, g T) T { return tensor.Where(n.y().Greater(0), 0, g.Mul(n.x())) })
	ofInput("Softplus", func(g, x T) T { return g.Mul(x.Sigmoid()) })
}

// bell is the derivative of Erf.
func bell(x T) T { return x.Square().Neg().Exp().Mul(2 / math.SqrtPi) }

// geluCurvature is the second derivative of x*sigmoid(u), where u = a*x + b*x³.
func geluCurvature(x T) T {
	const a, b = 1.5957691216057308, 0.07135481627260025
	dtype := x.DType()
	x = x.As(dtype.Widened()).Clip(-30, 30) // it is 0 beyond, where its terms would overflow
	square := x.Square()
	gate, slope := square.Mul(b).Add(a).Mul(x).Sigmoid(), square.Mul(3*b).Add(a)
	bend := x.Mul(slope.Square()).Mul(oneMinus(gate.Mul(2)))
	return gate.Mul(oneMinus(gate)).Mul(slope.Mul(2).Add(square.Mul(6 * b)).Add(bend)).As(dtype)
}

func defineComplex() {
	define("Conj", shapesOnly, func(_ *Node, g T) T { return g.Conj() })
	define("Real", shapesOnly, pass)
	define("Imag", shapesOnly, func(_ *Node, g T) T { return g.Mul(1i) })
	define("Complex", shapesOnly, func(_ *Node, g T) T { return g.Real() }, func(_ *Node, g T) T { return g.Imag() })
	define("Sign", Inputs|Outputs, func(n *Node, g T) T {
		if !g.DType().Is(backend.Complexes) {
			return tensor.ZerosLike(g)
		}
		return g.Sub(g.Conj().Mul(n.Out[0].Square())).DivNoNaN(n.x().Abs().Mul(2))
	})
}
