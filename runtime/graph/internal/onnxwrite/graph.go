package onnxwrite

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A model is what a graph and those within it share. Constants and open lengths go in the root, where all see them.
type model struct {
	root      *onnxpb.Graph
	taken     map[string]int // for each name, the last suffix that was tried
	known     map[any]value  // the constants and lengths so far
	axes      map[string]inputAxis
	constants []constant
	refusals  []string
}

// A constant becomes an initializer, if any node uses it.
type constant struct {
	name string
	x    *tensor.Tensor
}

// An inputAxis is where a named length is read from.
type inputAxis struct {
	input value
	axis  int
}

// A graph is the root, or the body of a branch or a loop.
type graph struct {
	*model
	message *onnxpb.Graph
}

// A value is a tensor in the ONNX graph, with the dtype that it has there.
type value struct {
	name  string
	dtype tensor.DType
}

// as corrects the dtype of the result of an op that changes it.
func (x value) as(dtype tensor.DType) value { return value{x.name, dtype} }

type attrs = map[string]any

// fresh returns base, with a suffix if it is taken.
func (m *model) fresh(base string) string {
	for name := base; ; name = base + "_" + strconv.Itoa(m.taken[base]) {
		if _, isTaken := m.taken[name]; !isTaken {
			m.taken[name] = 0
			return name
		}
		m.taken[base]++
	}
}

func (g *graph) emit(op string, a attrs, inputs []value, outputs ...value) {
	n := &onnxpb.Node{Name: outputs[0].name, Op: op, Attrs: a}
	for _, x := range inputs {
		n.Inputs = append(n.Inputs, x.name)
	}
	for _, y := range outputs {
		n.Outputs = append(n.Outputs, y.name)
	}
	g.message.Nodes = append(g.message.Nodes, n)
}

// add adds a node whose one output has the dtype of its first input.
func (g *graph) add(op string, a attrs, inputs ...value) value {
	y := value{g.fresh(op), inputs[0].dtype}
	g.emit(op, a, inputs, y)
	return y
}

// do is add for an op with no attributes, and test for one that gives Bool.
func (g *graph) do(op string, inputs ...value) value   { return g.add(op, nil, inputs...) }
func (g *graph) test(op string, inputs ...value) value { return g.do(op, inputs...).as(tensor.Bool) }

func (g *graph) where(condition, a, b value) value { return g.do("Where", condition, a, b).as(a.dtype) }

func (g *graph) transpose(x value, order ...int) value {
	return g.add("Transpose", attrs{"perm": order}, x)
}

func (g *graph) reshape(x value, shape ...int) value {
	return g.add("Reshape", attrs{"allowzero": 1}, x, g.ints(shape...))
}

func (g *graph) expand(x value, shape ...int) value { return g.do("Expand", x, g.ints(shape...)) }

// arange gives the Int64 values from 0 up to a length.
func (g *graph) arange(n int) value { return g.do("Range", g.scalar(0), g.scalar(n), g.scalar(1)) }

func typeOf(dtype tensor.DType) onnxpb.Type {
	if !dtype.Is(backend.Bools | backend.Reals) {
		unsupportedf("ONNX does not compute with %v values", dtype)
	}
	return onnxpb.TypeOf(dtype)
}

func declare(x value, shape []int) onnxpb.Value {
	v := onnxpb.Value{Name: x.name, Type: typeOf(x.dtype)}
	for _, n := range shape {
		d := onnxpb.Dim{Length: n}
		if dims.IsOpen(n) {
			d = onnxpb.Dim{Length: -1, Name: dims.String(n)}
		}
		v.Shape = append(v.Shape, d)
	}
	return v
}

// carrier returns the dtype in which values of another pass between nodes. Runtimes have few kernels
// for narrow numbers, and our own ops also compute 16-bit floats in Float32 and round only the result.
func carrier(dtype tensor.DType) tensor.DType {
	if dtype.Is(backend.Integers) && dtype != tensor.Int32 && dtype != tensor.Uint64 {
		return tensor.Int64
	}
	return dtype.Widened()
}

func (g *graph) cast(x value, dtype tensor.DType) value {
	if to := typeOf(dtype); x.dtype != dtype {
		return g.add("Cast", attrs{"to": int(to)}, x).as(dtype)
	}
	return x
}

func (g *graph) carried(x value) value { return g.cast(x, carrier(x.dtype)) }

// rounded returns x with only the values of a dtype, in that one's carrier.
func (g *graph) rounded(x value, dtype tensor.DType) value { return g.carried(g.cast(x, dtype)) }

// numeric turns Bool into integers, for an op that ONNX defines only for numbers.
func (g *graph) numeric(x value) value {
	if x.dtype == tensor.Bool {
		return g.cast(x, tensor.Int32)
	}
	return x
}

func (m *model) once(key any, build func(root *graph) value) value {
	if _, ok := m.known[key]; !ok {
		x := build(&graph{m, m.root})
		m.known[key] = x
	}
	return m.known[key]
}

// tensor returns a constant or a variable.
func (m *model) tensor(x *tensor.Tensor) value {
	return m.once(x, func(*graph) value {
		typeOf(x.DType())
		name := m.fresh(cmp.Or(x.Name(), "constant"))
		m.constants = append(m.constants, constant{name, x})
		return value{name, x.DType()}
	})
}

// number returns a scalar of a dtype.
func (m *model) number(x float64, dtype tensor.DType) value {
	return m.once(fmt.Sprint(dtype, math.Float64bits(x)), func(*graph) value { return m.tensor(tensor.Of(x).As(dtype)) })
}

// scalar returns an integer, which may be an open length, as an Int64.
func (m *model) scalar(n int) value {
	return m.once(n, func(g *graph) value {
		e, isOpen := dims.Lookup(n)
		if !isOpen {
			return m.tensor(tensor.Of(n))
		}
		if e.Operator == dims.Name {
			from, ok := m.axes[e.Name]
			if !ok {
				unsupportedf("no input has the open length %s", e.Name)
			}
			return g.do("Gather", g.do("Shape", from.input).as(tensor.Int64), m.scalar(from.axis))
		}
		x := m.scalar(e.Operands[0])
		for _, operand := range e.Operands[1:] {
			y := m.scalar(operand)
			if e.Operator == dims.Quotient { // which rounds down, where Div rounds towards 0
				x = g.do("Sub", x, g.do("Mod", x, y))
			}
			x = g.do([]string{dims.Sum: "Add", dims.Product: "Mul", dims.Quotient: "Div", dims.Least: "Min"}[e.Operator], x, y)
		}
		return x
	})
}

// ints returns integers, which may be open lengths, as an Int64 vector.
func (m *model) ints(list ...int) value {
	return m.once(fmt.Sprint(list), func(g *graph) value {
		switch {
		case !dims.AnyOpen(list...):
			return m.tensor(tensor.Of(list))
		case len(list) == 1:
			return g.do("Unsqueeze", m.scalar(list[0]), m.ints(0))
		}
		parts := make([]value, len(list))
		for i, n := range list {
			parts[i] = m.ints(n)
		}
		return g.add("Concat", attrs{"axis": 0}, parts...)
	})
}
