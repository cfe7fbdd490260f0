package tensor

import (
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Tensor is an n-dimensional array on a device. It is always used by pointer.
type Tensor eager.Tensor

// A Shape holds the length of each axis. It has the methods Equal and Size.
type Shape = backend.Shape

// A DType is the type of a tensor's elements.
type DType = backend.DType

// An Operand is a *Tensor, a [Length], or a Go number, bool or string. A Go number takes the
// dtype of the tensor beside it, unless it is of a higher kind.
type Operand = any

// The dtypes.
const (
	Bool       = backend.Bool
	Int8       = backend.Int8
	Int16      = backend.Int16
	Int32      = backend.Int32
	Int64      = backend.Int64
	Uint8      = backend.Uint8
	Uint16     = backend.Uint16
	Uint32     = backend.Uint32
	Uint64     = backend.Uint64
	Float16    = backend.Float16
	BFloat16   = backend.BFloat16
	Float32    = backend.Float32
	Float64    = backend.Float64
	Complex64  = backend.Complex64
	Complex128 = backend.Complex128
	String     = backend.String
)

// Shape returns a copy of the tensor's shape. A length in which the components of a parallel tensor differ is -1.
// Like Size, it refuses a tensor that is being traced with an open length.
func (x *Tensor) Shape() Shape {
	shape := x.partialShape("Shape")
	copied := make(Shape, len(shape))
	for axis, n := range shape {
		if copied[axis] = n; dims.IsOpen(n) {
			x.inner("Shape").NeedLength("Shape", n)
		}
	}
	return copied
}

// DType returns the type of the elements.
func (x *Tensor) DType() DType { return x.dtype("DType") }

// Rank returns the number of axes.
func (x *Tensor) Rank() int { return len(x.partialShape("Rank")) }

// Size returns the number of elements.
func (x *Tensor) Size() int { return x.spec("Size").Shape.Size() }

// Dim returns the length of an axis. For one that a trace leaves open, use [Tensor.Len].
func (x *Tensor) Dim(axis int) int { return x.dim("Dim", axis) }

// Try calls f, and returns the *status.Error that it panics with, if any.
func Try(f func()) error {
	scope.Flush() // in a compiled function, f's ops and no others must run inside
	return try(func() {
		if f == nil {
			failf("Try", "the function is nil")
		}
		f()
		scope.Flush()
	})
}

// try is Try for the library's own use. It does not split the plan of a compiled function.
func try(f func()) error { return devices.Try(f) }

// inner returns the same tensor with the methods of package eager. It rejects a nil tensor in the name of op.
func (x *Tensor) inner(op string) *eager.Tensor {
	t := (*eager.Tensor)(x)
	if t == nil {
		panic(eager.NilError(op))
	}
	if t.Spec().DType == 0 {
		failf(op, "a zero Tensor holds nothing; make one with tensor.Of or tensor.Zeros")
	}
	return t
}

func (x *Tensor) dtype(op string) DType { return x.inner(op).Spec().DType }

// spec returns the dtype and the shape, which must not be modified. It rejects
// open lengths, and components that differ in shape.
func (x *Tensor) spec(op string) backend.Spec {
	t := x.inner(op)
	t.NeedKnown(op)
	return t.Spec()
}

// axis returns an axis of x counted from the front.
func (x *Tensor) axis(op string, axis int) int {
	shape := x.partialShape(op)
	return axisOf(op, axis, len(shape), shape)
}

// axisOf returns one of rank axes counted from the front. The shape is for the error.
func axisOf(op string, axis, rank int, shape Shape) int {
	if axis < -rank || axis >= rank {
		failf(op, "axis %d is out of range for shape %v", axis, shape)
	}
	if axis < 0 {
		return axis + rank
	}
	return axis
}

// apply runs a primitive with one output.
func apply(op backend.Op, inputs ...*Tensor) *Tensor {
	inners := make([]*eager.Tensor, 0, 4)
	for _, x := range inputs {
		inners = append(inners, x.inner(op.Name()))
	}
	return (*Tensor)(eager.Apply(op, inners...))
}

// do runs the named primitive on x alone.
func (x *Tensor) do(op string, attrs ...any) *Tensor { return apply(backend.NewOp(op, attrs...), x) }

// doAs is do for an op whose name is not its primitive's.
func (x *Tensor) doAs(op, primitive string, attrs ...any) (result *Tensor) {
	named(op, func() { result = x.do(primitive, attrs...) })
	return result
}

// compose runs the body of a composite op. Its intermediate values are freed at
// once, and an error bears the op's name rather than a primitive's.
func compose(op string, body func() *Tensor) (result *Tensor) {
	named(op, func() {
		result = (*Tensor)(arena.Scratch(func() *eager.Tensor { return (*eager.Tensor)(body()) }))
	})
	return result
}

// named calls f, and puts op's name on its error. A failed precondition keeps its
// own name, since it is about a scope around the op and not about the op.
func named(op string, f func()) {
	if err := try(f); err != nil {
		renamed := *err.(*status.Error)
		if renamed.Code != status.FailedPrecondition {
			renamed.Op = op
		}
		panic(&renamed)
	}
}

// explain calls f, and lets reword give a clearer error if an index is out of range.
// An index is how an op checks values without waiting to read them.
func explain(f, reword func()) {
	if err := try(f); err != nil {
		if status.CodeOf(err) == status.OutOfRange {
			reword()
		}
		panic(err)
	}
}

func failRange(op, format string, args ...any) {
	panic(status.Errorf(status.OutOfRange, op, format, args...))
}

func failf(op, format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, op, format, args...))
}

// ints copies a caller's list, for use as an attribute.
func ints(values []int) []int {
	if values == nil {
		return nil
	}
	copied := make([]int, len(values)) // which is quicker than slices.Clone
	copy(copied, values)
	return copied
}
