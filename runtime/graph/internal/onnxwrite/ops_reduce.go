package onnxwrite

import (
	"math"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The ops here combine elements along axes.
func init() {
	for _, op := range []string{"Sum", "Prod", "Mean", "Max", "Min"} {
		define(op, func(n *node) value {
			x, axes := n.widened(0), n.Op.Ints("axes")
			if len(axes) == 0 {
				return x
			}
			reduce := func(op string, x value) value {
				return n.add("Reduce"+op, attrs{"keepdims": ints.OneIf(n.Op.Bool("keep"))}, x, n.ints(axes...))
			}
			y := reduce(op, x)
			if (op == "Max" || op == "Min") && x.dtype.Is(backend.Floats) { // NaN wins, which ONNX leaves to the runtime
				anyNaN := n.cast(reduce("Max", n.numeric(n.test("IsNaN", x))), tensor.Bool)
				y = n.where(anyNaN, reduce("Sum", x), y)
			}
			return y
		})
	}
	for _, op := range []string{"ArgMax", "ArgMin"} {
		define(op, func(n *node) value {
			x, last := n.numeric(n.in[0]), len(n.shapeOut()) // as -1, ONNX Runtime ignores it in an empty tensor
			find := func(op string, x value) value {
				return n.add(op, attrs{"axis": last, "keepdims": 0}, x).as(tensor.Int64)
			}
			if !x.dtype.Is(backend.Floats) {
				return find(op, x)
			}
			isNaN := n.numeric(n.test("IsNaN", x))
			anyNaN := n.cast(n.add("ReduceMax", attrs{"keepdims": 0}, isNaN, n.ints(last)), tensor.Bool)
			return n.where(anyNaN, find("ArgMax", isNaN), find(op, x))
		})
	}
	define("CumSum", func(n *node) value { return n.do("CumSum", n.widened(0), n.scalar(-1)) })
	define("ArgSort", func(n *node) value {
		x := n.numeric(n.in[0])
		if x.dtype.Is(backend.Floats) { // NaN comes after +Inf
			wide := n.do("Min", n.cast(x, tensor.Float64), n.number(math.MaxFloat64, tensor.Float64))
			x = n.where(n.test("IsNaN", x), n.number(math.Inf(1), tensor.Float64), wide)
		}
		sorted, order := value{n.fresh("TopK"), x.dtype}, value{n.fresh("TopK"), tensor.Int64}
		n.emit("TopK", attrs{"axis": -1, "largest": ints.OneIf(n.Op.Bool("descending"))}, []value{x, n.ints(n.Op.Int("count"))}, sorted, order)
		return order
	})
	define("MatMul", (*node).product)
	define("FusedMatMul", func(n *node) value {
		program, _ := n.Op.Program()
		product := n.reshape(n.product(), n.shapeOut()...)
		return n.program(program, append([]value{product}, n.in[2:]...))
	})
}

// product multiplies the first two inputs. In an optimised graph, the second may be narrower than the first.
func (n *node) product() value { return n.do("MatMul", n.in[0], n.cast(n.in[1], n.in[0].dtype)) }

// widened returns an input as numbers, in a dtype that is as wide as the result's.
func (n *node) widened(i int) value { return n.numeric(n.cast(n.in[i], carrier(n.Outputs[0].DType))) }
