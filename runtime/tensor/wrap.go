package tensor

import (
	"reflect"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/foreign"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Wrap returns a tensor on a CPU device that shares the memory of data, a slice of
// numbers or bools. With no shape it is a vector. For memory from C or mmap, make
// the slice with unsafe.Slice. What is written to data shows in the tensor and its views.
//
// release, which may be nil, is called once: on another goroutine, after the
// collector finds the tensor and its views unreachable, or at once if Wrap panics.
func Wrap(d Device, data any, release func(), shape ...int) (x *Tensor) {
	if release == nil {
		release = func() {}
	}
	defer func() {
		if x == nil {
			release()
		}
	}()
	var device *devices.Device
	if err := try(func() { device = devices.Open("", string(d)) }); err != nil {
		failf("Wrap", "%w", err)
	}
	values := reflect.ValueOf(data)
	spec := backend.Spec{DType: sliceDType(values), Shape: ints(shape)}
	if spec.DType == 0 {
		failf("Wrap", "needs a slice of bools or of sized numbers, such as []float32, not %T", data)
	}
	if len(shape) == 0 {
		spec.Shape = Shape{values.Len()}
	}
	if eager.CheckSpec("Wrap", spec); spec.Shape.Size() != values.Len() {
		failf("Wrap", "shape %v has %d elements, but the slice has %d", spec.Shape, spec.Shape.Size(), values.Len())
	}
	return (*Tensor)(foreign.Wrap("Wrap", device, spec, values.UnsafePointer(), release))
}

// sliceDType returns the first dtype that is laid out as a slice's elements are, or 0.
func sliceDType(values reflect.Value) DType {
	for dtype := Bool; dtype < String && values.Kind() == reflect.Slice; dtype++ {
		if reflect.TypeOf(dtype.MakeSlice(0)).Elem().Kind() == values.Type().Elem().Kind() {
			return dtype
		}
	}
	return 0
}
