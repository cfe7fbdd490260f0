package dlpack

import (
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/foreign"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Import takes over a DLManagedTensorVersioned*, and returns a tensor on CPU:0
// that shares its memory. The strides must be compact, and the byte offset 0.
//
// The deleter is called once: after the collector finds the tensor and its views
// unreachable, or at once if there is an error.
func Import(managed unsafe.Pointer) (*tensor.Tensor, error) {
	const op = "Import"
	m := (*versionedTensor)(managed)
	if m == nil {
		return nil, nilError(op)
	}
	if major := m.major; major != majorVersion { // only the deleter is sure to be in its place
		callDeleter(m.deleter, managed)
		return nil, status.Errorf(status.InvalidArgument, op, "the DLPack version is %d, not %d; for a DLManagedTensor, use ImportLegacy", major, majorVersion)
	}
	return adopt(op, &m.tensor, func() { callDeleter(m.deleter, managed) })
}

// ImportLegacy is [Import] for a DLManagedTensor*, from before DLPack 1.0.
func ImportLegacy(managed unsafe.Pointer) (*tensor.Tensor, error) {
	const op = "ImportLegacy"
	m := (*legacyTensor)(managed)
	if m == nil {
		return nil, nilError(op)
	}
	return adopt(op, &m.tensor, func() { callDeleter(m.deleter, managed) })
}

func nilError(op string) error {
	return status.Errorf(status.InvalidArgument, op, "the pointer is nil")
}

func callDeleter(deleter uintptr, managed unsafe.Pointer) {
	if deleter != 0 {
		purego.SyscallN(deleter, uintptr(managed))
	}
}

func adopt(op string, t *dlTensor, release func()) (x *tensor.Tensor, err error) {
	err = tensor.Try(func() { x = raw.Public(foreign.Wrap(op, devices.Host, t.spec(op), t.data, release)) })
	if err != nil {
		release()
	}
	return x, err
}

// maxRank bounds how much is read on the word of a struct.
const maxRank = 254

// spec returns the tensor's dtype and shape, and rejects what cannot be shared.
func (t *dlTensor) spec(op string) (spec backend.Spec) {
	if t.device.kind != deviceCPU {
		raw.Failf(op, "the memory is on a device of DLPack's type %d; only the CPU's, type %d, can be shared", t.device.kind, deviceCPU)
	}
	if t.byteOffset != 0 {
		raw.Failf(op, "the byte offset is %d, not 0", t.byteOffset)
	}
	for dtype := tensor.Bool; dtype < tensor.String; dtype++ {
		if dataTypeOf(dtype) == t.dtype {
			spec.DType = dtype
		}
	}
	if spec.DType == 0 {
		raw.Failf(op, "no dtype has DLPack's code %d with %d bits and %d lanes", t.dtype.code, t.dtype.bits, t.dtype.lanes)
	}
	if t.rank < 0 || t.rank > maxRank {
		raw.Failf(op, "a tensor cannot have %d axes", t.rank)
	}
	if t.rank > 0 && t.shape == nil {
		raw.Failf(op, "there are %d axes, but the shape is nil", t.rank)
	}
	spec.Shape = ints(t.shape, t.rank)
	if raw.CheckSpec(op, spec); t.strides != nil {
		if strides := ints(t.strides, t.rank); (backend.View{}).Restride(spec.Shape, strides).Strides != nil {
			raw.Failf(op, "strides %v are not compact for shape %v; make the tensor contiguous first", strides, spec.Shape)
		}
	}
	return spec
}

func ints(first *int64, n int32) []int {
	values := make([]int, n)
	for i, value := range unsafe.Slice(first, n) {
		values[i] = int(value)
	}
	return values
}
