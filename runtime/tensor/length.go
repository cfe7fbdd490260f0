package tensor

import (
	"reflect"

	"github.com/gonabla/gonabla/internal/core/dims"
)

// A Length is the length of an axis in a form that graph.Trace can leave open. Ops take it
// and Go code cannot look at it, so a function that uses it is right for every length:
//
//	heads := x.ReshapeTo(x.Len(0), x.Len(1), 4, -1)
//	positions := x.Len(1).Arange()
//	mean := x.Sum(1).Div(x.Len(1)) // as an Operand, it is an integer
type Length struct {
	_ [0]func() // so that == does not compile
	n int       // a number, or a handle of package dims
}

// An Extent is a Go integer or a [Length].
type Extent = any

// Len is Dim for an axis whose length may be open.
func (x *Tensor) Len(axis int) Length { return Length{n: x.length("Len", axis)} }

// Add returns the sum of two lengths.
func (l Length) Add(other Extent) Length { return l.combine("Add", dims.Add, other) }

// Sub returns the difference of two lengths.
func (l Length) Sub(other Extent) Length { return l.combine("Sub", dims.Sub, other) }

// Mul returns the product of two lengths.
func (l Length) Mul(other Extent) Length { return l.combine("Mul", dims.Mul, other) }

// Div returns the quotient of two lengths, rounded down.
func (l Length) Div(other Extent) Length { return l.combine("Div", dims.Div, other) }

// Min returns the lesser of two lengths.
func (l Length) Min(other Extent) Length { return l.combine("Min", dims.Min, other) }

// Max returns the greater of two lengths.
func (l Length) Max(other Extent) Length { return l.combine("Max", dims.Max, other) }

func (l Length) combine(op string, f func(a, b int) int, other Extent) Length {
	return Length{n: f(l.n, extentOf(op, other))}
}

// Arange returns the Int64 values from 0 up to the length, as [Arange] does.
func (l Length) Arange() *Tensor { return Arange(l.n) }

// String returns a known length in digits, and an open one as a formula, such as "2*time".
func (l Length) String() string { return dims.String(l.n) }

// ReshapeTo is Reshape with lengths that may be open.
func (x *Tensor) ReshapeTo(shape ...Extent) (y *Tensor) {
	named("ReshapeTo", func() { y = x.Reshape(extentsOf("ReshapeTo", shape)...) })
	return y
}

// ReshapeLike is Reshape to the shape of another tensor, whose lengths may be open.
func (x *Tensor) ReshapeLike(other *Tensor) *Tensor {
	return x.doAs("ReshapeLike", "Reshape", []int(other.shape("ReshapeLike")))
}

// Expand is BroadcastTo with lengths that may be open. tensor.Zeros().Expand(x.Len(0), 8) gives zeros.
func (x *Tensor) Expand(shape ...Extent) *Tensor {
	return x.doAs("Expand", "BroadcastTo", extentsOf("Expand", shape))
}

// Narrow is Slice for count positions from start, both of which may be open. A start
// that is a negative Go integer counts from the end, so Narrow(1, -1, 1) keeps the last position.
func (x *Tensor) Narrow(axis int, start, count Extent) *Tensor {
	const op = "Narrow"
	from, n, length := extentOf(op, start), extentOf(op, count), x.length(op, axis)
	if _, isLength := start.(Length); from < 0 && !isLength {
		from = fromEnd(from, length)
	}
	return x.doAs(op, "Slice", x.axis(op, axis), from, 1, n)
}

func extentOf(op string, extent Extent) int {
	if l, ok := extent.(Length); ok {
		return l.n
	}
	v := reflect.ValueOf(extent)
	if !v.CanInt() {
		failf(op, "a length must be an int or a tensor.Length, not %T", extent)
	}
	return int(v.Int())
}

// extentsOf returns a shape. Only a Go integer may be negative there, since a Length could not mean -1 in a traced function.
func extentsOf(op string, extents []Extent) []int {
	shape := make([]int, len(extents))
	for i, extent := range extents {
		if l, ok := extent.(Length); ok && dims.Less(l.n, 0) {
			failf(op, "the length %v is negative", l)
		}
		shape[i] = extentOf(op, extent)
	}
	return shape
}

// The methods below are for ops that carry open lengths. They do arithmetic on
// what these return only through package dims, and compare it only by ==.

// shape returns the shape, which must not be modified. It rejects components that differ in shape.
func (x *Tensor) shape(op string) Shape {
	t := x.inner(op)
	t.NeedEven(op)
	return t.Spec().Shape
}

// lengths is Shape for lengths that may be open.
func (x *Tensor) lengths() Shape { return append(Shape{}, x.partialShape("Shape")...) }

// size is Size for lengths that may be open.
func (x *Tensor) size() int { return x.shape("Size").Size() }

// length is Dim for a length that may be open.
func (x *Tensor) length(op string, axis int) int {
	n := x.partialShape(op)[x.axis(op, axis)]
	if n < 0 && !dims.IsOpen(n) {
		x.inner(op).NeedEven(op)
	}
	return n
}

// dim returns the length of an axis, which must be known though the others may be open.
func (x *Tensor) dim(op string, axis int) int {
	n := x.partialShape(op)[x.axis(op, axis)]
	if n < 0 {
		x.inner(op).NeedLength(op, n)
	}
	return n
}

// fromEnd returns a position of an axis, counted from the front.
func fromEnd(position, length int) int {
	if position < 0 && !dims.IsOpen(position) {
		return dims.Add(position, length)
	}
	return position
}
