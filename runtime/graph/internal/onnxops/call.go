package onnxops

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A call is a node with the tensors of one run.
type call struct {
	*Node
	inputs []T
}

// in returns an input, or nil if it is left out.
func (c *call) in(i int) T {
	if i >= c.explicit {
		return nil
	}
	return c.inputs[i]
}

// from returns the inputs from the i-th on.
func (c *call) from(i int) []T { return c.inputs[min(i, c.explicit):c.explicit] }

// lengths reads an input that holds lengths, which may be open. It returns nil if that is left out.
func (c *call) lengths(i int) []int {
	if c.in(i) == nil {
		return nil
	}
	return c.in(i).Ints()
}

// ints is lengths for an op that must know the numbers.
func (c *call) ints(i int) []int {
	values := c.lengths(i)
	if dims.AnyOpen(values...) {
		open := values[slices.IndexFunc(values, dims.IsOpen)]
		panic(status.Errorf(status.Unimplemented, "", "input %d must be a number, but is the open length %s; leave that fixed in the trace, or use graph.Compile", i, dims.String(open)))
	}
	return values
}

// intsOr reads what newer opsets have as an input, and older ones as an attribute.
func (c *call) intsOr(i int, attr string) []int {
	if c.in(i) != nil {
		return c.ints(i)
	}
	return c.Ints(attr)
}

// number reads an input that is one integer.
func (c *call) number(i, otherwise int) int {
	if c.in(i) == nil {
		return otherwise
	}
	values := c.ints(i)
	if len(values) != 1 {
		failf("input %d must be one number, not %d", i, len(values))
	}
	return values[0]
}

// constant returns the value of an input that the file fixes as one real number.
func (c *call) constant(i int) (value float64, ok bool) {
	x := c.in(i)
	if x == nil || x != c.Inputs[i].Tensor || x.IsVariable() || x.Rank() > 0 || !x.DType().Is(backend.Reals) {
		return 0, false
	}
	return x.Item(), true
}

func (n *Node) wants(output int) bool { return output < len(n.Outputs) && n.Outputs[output] != nil }

// dtype returns that of the first output.
func (n *Node) dtype() tensor.DType { return n.def.types[0](n).DType() }

func (n *Node) has(attr string) bool { return n.Attrs[attr] != nil }

func (n *Node) attr(name string) any {
	if n.has(name) {
		return n.Attrs[name]
	}
	if choices, ok := n.def.attrs[name].(oneOf); ok {
		return choices[0]
	}
	return n.def.attrs[name]
}

// Int, Flag, Float, Text and Ints return an attribute, or its default. Check has seen to its type.

func (n *Node) Int(name string) int       { return n.attr(name).(int) }
func (n *Node) Flag(name string) bool     { return n.Int(name) != 0 }
func (n *Node) Float(name string) float64 { return n.attr(name).(float64) }
func (n *Node) Text(name string) string   { return n.attr(name).(string) }
func (n *Node) Ints(name string) []int    { return slices.Clone(n.attr(name).([]int)) }

// perAxis returns a list attribute that must have count elements, each of which is by default otherwise.
func (n *Node) perAxis(name string, count, otherwise int) []int {
	values := n.Ints(name)
	if len(values) == 0 {
		return slices.Repeat([]int{otherwise}, count)
	}
	if len(values) != count {
		failf("%s is %v, but must have %d values", name, values, count)
	}
	return values
}

func failf(format string, args ...any) { raw.Failf("", format, args...) }

func unsupported(format string, args ...any) {
	panic(status.Errorf(status.Unimplemented, "", format+", which is not supported", args...))
}

// shapeOf returns a copy of a tensor's shape, whose lengths may be open.
func shapeOf(x T) tensor.Shape { return slices.Clone(raw.Shape(x)) }

// axisIn makes an axis non-negative.
func axisIn(axis, rank int) int {
	if axis < -rank || axis >= rank {
		failf("there is no axis %d among %d", axis, rank)
	}
	return (axis + rank) % rank
}

// makeSlice is make for a length that a file chose.
func makeSlice[E any](n int) []E {
	if n < 0 {
		failf("%d cannot be a length", n)
	}
	devices.NeedGoRoom("", n, 16)
	return make([]E, n)
}

// beside returns Go values as a tensor on the device of x.
func beside(x T, values any) T { return tensor.Of(values).To(x.Device()) }

// scalar returns a number in the dtype and on the device of x.
func scalar(x T, value float64) T { return beside(x, value).As(x.DType()) }

func arange(x T, n int) T { return tensor.Arange(n).To(x.Device()) }

// onAxis lays a vector along one of rank axes, for broadcasting.
func onAxis(vector T, axis, rank int) T {
	shape := slices.Repeat([]int{1}, rank)
	shape[axis] = raw.Shape(vector).Size()
	return vector.Reshape(shape...)
}

// withRank puts axes of length 1 before those of x.
func withRank(x T, rank int) T {
	if x.Rank() >= rank {
		return x
	}
	return x.Reshape(append(slices.Repeat([]int{1}, rank-x.Rank()), raw.Shape(x)...)...)
}

// asMatrix joins the axes before one, and those from it on.
func asMatrix(x T, axis int) T {
	shape := raw.Shape(x)
	return x.Reshape(shape[:axis].Size(), shape[axis:].Size())
}

// widened returns a 16-bit float as Float32, for an op of several steps that should round once.
func widened(x T) T {
	if x != nil && (x.DType() == tensor.Float16 || x.DType() == tensor.BFloat16) {
		return x.As(tensor.Float32)
	}
	return x
}

// narrowed is the inverse of widened, for a result that is made from x.
func narrowed(y, x T) T {
	if y.DType() == tensor.Float32 {
		return y.As(x.DType())
	}
	return y
}

// unstack returns the positions of the first axis. It cuts by halves, since the gradient
// of a slice is as large as what it was cut from, and n slices of the whole would cost n².
func unstack(x T) []T {
	if n := x.Dim(0); n > 2 {
		return append(unstack(x.Slice(0, 0, n/2)), unstack(x.Slice(0, n/2, n))...)
	}
	return x.Unstack(0)
}
