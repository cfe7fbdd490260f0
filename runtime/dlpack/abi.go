package dlpack

import (
	"unsafe"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// These structs have the layout of DLPack's C ones.
type (
	dlDevice struct{ kind, index int32 }

	dlDataType struct {
		code, bits uint8
		lanes      uint16
	}

	dlTensor struct {
		data           unsafe.Pointer
		device         dlDevice
		rank           int32
		dtype          dlDataType
		shape, strides *int64
		byteOffset     uint64
	}

	// legacyTensor is DLManagedTensor.
	legacyTensor struct {
		tensor           dlTensor
		context, deleter uintptr
	}

	// versionedTensor is DLManagedTensorVersioned.
	versionedTensor struct {
		major, minor     uint32
		context, deleter uintptr
		flags            uint64
		tensor           dlTensor
	}
)

const (
	majorVersion = 1
	deviceCPU    = 1
	flagIsCopied = 1 << 1

	codeInt     = 0
	codeUint    = 1
	codeFloat   = 2
	codeBFloat  = 4
	codeComplex = 5
	codeBool    = 6
)

// dataTypeOf returns DLPack's name for a dtype other than String.
func dataTypeOf(dtype tensor.DType) dlDataType {
	t := dlDataType{bits: uint8(8 * dtype.Size()), lanes: 1}
	switch dtype {
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		t.code = codeInt
	case tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64:
		t.code = codeUint
	case tensor.Float16, tensor.Float32, tensor.Float64:
		t.code = codeFloat
	case tensor.BFloat16:
		t.code = codeBFloat
	case tensor.Complex64, tensor.Complex128:
		t.code = codeComplex
	case tensor.Bool:
		t.code = codeBool
	}
	return t
}
