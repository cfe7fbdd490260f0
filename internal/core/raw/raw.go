// Package raw gives the packages above tensor what its users do not get: any
// primitive by name, and early release of memory. It is package eager in terms
// of the public Tensor.
package raw

import (
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Inner returns the same tensor with the methods of package eager.
func Inner(x *tensor.Tensor) *eager.Tensor { return (*eager.Tensor)(x) }

// Public is the inverse of Inner.
func Public(t *eager.Tensor) *tensor.Tensor { return (*tensor.Tensor)(t) }

// Inners is Inner for a slice, whose memory the result shares.
func Inners(xs []*tensor.Tensor) []*eager.Tensor {
	return unsafe.Slice((**eager.Tensor)(unsafe.Pointer(unsafe.SliceData(xs))), len(xs))
}

// Publics is the inverse of Inners.
func Publics(ts []*eager.Tensor) []*tensor.Tensor {
	return unsafe.Slice((**tensor.Tensor)(unsafe.Pointer(unsafe.SliceData(ts))), len(ts))
}

// Need panics in the name of op if a tensor is nil.
func Need(op string, xs ...*tensor.Tensor) {
	for _, x := range xs {
		if x == nil {
			panic(eager.NilError(op))
		}
	}
}

// Failf panics in the name of op, which has been given a wrong argument.
func Failf(op, format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, op, format, args...))
}

// Shape returns a tensor's own shape, which must not be modified.
func Shape(x *tensor.Tensor) tensor.Shape { return Inner(x).Spec().Shape }

// CheckSpec panics in the name of op unless a tensor can have the spec.
func CheckSpec(op string, spec backend.Spec) { eager.CheckSpec(op, spec) }

// CloneAttr copies the value of an attribute if it is a list, since an op is immutable and users' slices are not.
func CloneAttr(value any) any {
	switch list := value.(type) {
	case []int:
		return slices.Clone(list)
	case tensor.Shape:
		return slices.Clone([]int(list))
	case []float64:
		return slices.Clone(list)
	}
	return value
}

// FromHost returns a tensor with a copy of data, a slice of the dtype's Go type.
func FromHost(op string, device *devices.Device, spec backend.Spec, data any) *tensor.Tensor {
	return Public(eager.FromHost(op, device, spec, data))
}

// Unhandled runs f, whose ops neither the handlers nor anomaly detection see.
func Unhandled(f func()) { eager.Unhandled(f) }

// Apply runs a primitive that has one output.
func Apply(op backend.Op, inputs ...*tensor.Tensor) *tensor.Tensor {
	return Public(eager.Apply(op, Inners(inputs)...))
}

// ApplyAll runs a primitive that has any number of outputs.
func ApplyAll(op backend.Op, inputs ...*tensor.Tensor) []*tensor.Tensor {
	return Publics(eager.ApplyAll(op, Inners(inputs)...))
}

// Elementwise runs an elementwise primitive in the dtype of its first input.
func Elementwise(op string, inputs ...*tensor.Tensor) *tensor.Tensor {
	return Apply(backend.Lookup(op).In(inputs[0].DType()), inputs...)
}

// Scratch runs f, which runs no user code, and frees at once all that it made
// but its result. What a tape still needs is freed after the backward pass.
func Scratch(f func() *tensor.Tensor) *tensor.Tensor {
	return Public(arena.Scratch(func() *eager.Tensor { return Inner(f()) }))
}

// Try is tensor.Try for the library's own use. It does not split the plan of a compiled function.
func Try(f func()) error { return devices.Try(f) }

// Release drops the reference to tensors that the caller made and that no user code has
// seen. It skips nil ones.
func Release(xs ...*tensor.Tensor) {
	for _, x := range xs {
		if x != nil {
			Inner(x).Release()
		}
	}
}

// Donated returns x, which the caller has made, and of which the next op is the last use. An
// elementwise op may then write its result over x.
func Donated(x *tensor.Tensor) *tensor.Tensor {
	Inner(x).Donate()
	return x
}

// Leaves returns the components of a parallel tensor, with those of nested ones in
// their place. Any other tensor is its own leaf.
func Leaves(x *tensor.Tensor) []*tensor.Tensor { return Publics(paralleldevice.Leaves(Inner(x))) }

// MeanOfComponents returns the mean of a parallel tensor's leaves, and any other tensor as it is.
func MeanOfComponents(x *tensor.Tensor) *tensor.Tensor {
	device := Inner(x).Device()
	if !device.IsParallel() {
		return x
	}
	return Scratch(func() *tensor.Tensor { return Public(paralleldevice.Combine(Inner(x.Div(device.LeafCount())), "Add")) })
}
