package tensor

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Item returns the value of a tensor that has one element.
func (x *Tensor) Item() float64 {
	if shape := x.spec("Item").Shape; shape.Size() != 1 {
		failf("Item", "shape %v has %d elements, not one; use Float64s, or reduce it first", shape, shape.Size())
	}
	return x.read("Item", Float64).([]float64)[0]
}

// Float32s returns a copy of the elements, row-major, converted to float32.
func (x *Tensor) Float32s() []float32 { return x.read("Float32s", Float32).([]float32) }

// Float64s returns a copy of the elements, row-major, converted to float64.
func (x *Tensor) Float64s() []float64 { return x.read("Float64s", Float64).([]float64) }

// Complex128s returns a copy of the elements, row-major, converted to complex128.
func (x *Tensor) Complex128s() []complex128 { return x.read("Complex128s", Complex128).([]complex128) }

// Bools returns a copy of the elements, row-major; all but 0 is true.
func (x *Tensor) Bools() []bool { return x.read("Bools", Bool).([]bool) }

// Strings returns a copy of the elements of a String tensor, row-major.
func (x *Tensor) Strings() []string { return x.read("Strings", String).([]string) }

// Ints returns a copy of the elements, row-major, truncated to int.
func (x *Tensor) Ints() []int {
	wide := x.read("Ints", Int64).([]int64)
	devices.NeedGoRoom("Ints", len(wide), 8)
	values := make([]int, len(wide))
	for i, v := range wide {
		values[i] = int(v)
	}
	return values
}

// read returns the elements as a slice of a dtype's Go type. No tape records it.
func (x *Tensor) read(op string, dtype DType) (data any) {
	from := x.dtype(op)
	switch {
	case from == dtype, !x.inner(op).HasValue(): // Read refuses the latter
		return x.inner(op).Read(op, nil)
	case (from == String) != (dtype == String):
		failf(op, "cannot convert %v to %v", from, dtype)
	case from.Is(backend.Complexes) && dtype.Is(backend.Reals):
		failf(op, "%v would lose its imaginary part; use Complex128s, Real or Abs", from)
	}
	eager.Unhandled(func() {
		converted := x.As(dtype).inner(op)
		data = converted.Read(op, nil)
		converted.Release()
	})
	return data
}
