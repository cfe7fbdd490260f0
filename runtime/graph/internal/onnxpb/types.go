package onnxpb

import (
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Type is ONNX's number for a type of element.
type Type int

// types lists them by number, each with our dtype if we have it as a number.
var types = []struct {
	name  string
	dtype tensor.DType
}{
	{"undefined", 0}, {"float32", tensor.Float32}, {"uint8", tensor.Uint8}, {"int8", tensor.Int8}, {"uint16", tensor.Uint16},
	{"int16", tensor.Int16}, {"int32", tensor.Int32}, {"int64", tensor.Int64}, {"string", 0}, {"bool", tensor.Bool},
	{"float16", tensor.Float16}, {"float64", tensor.Float64}, {"uint32", tensor.Uint32}, {"uint64", tensor.Uint64},
	{"complex64", tensor.Complex64}, {"complex128", tensor.Complex128}, {"bfloat16", tensor.BFloat16},
	{"float8e4m3fn", 0}, {"float8e4m3fnuz", 0}, {"float8e5m2", 0}, {"float8e5m2fnuz", 0}, {"uint4", 0}, {"int4", 0},
	{"float4e2m1", 0}, {"float8e8m0", 0}, {"uint2", 0}, {"int2", 0},
}

// TypeOf returns ONNX's type for a dtype, or 0 for String.
func TypeOf(dtype tensor.DType) Type {
	for number, t := range types {
		if t.dtype == dtype {
			return Type(number)
		}
	}
	return 0
}

// DType is the inverse of TypeOf. It returns 0 for a type that is not among our numeric dtypes.
func (t Type) DType() tensor.DType {
	if t < 0 || int(t) >= len(types) {
		return 0
	}
	return types[t].dtype
}

func (t Type) String() string {
	if t < 0 || int(t) >= len(types) {
		return "number " + strconv.Itoa(int(t))
	}
	return types[t].name
}

// NewTensor returns a copy of the present value of x, which may be on any device.
func NewTensor(name string, x *tensor.Tensor) (*Tensor, error) {
	t := &Tensor{Name: name, Type: TypeOf(x.DType()), Shape: x.Shape()}
	if t.Type == 0 {
		return nil, status.Errorf(status.Unimplemented, "", "a tensor of dtype %v cannot be written as ONNX", x.DType())
	}
	return t, tensorbytes.View(x, func(data []byte) error {
		t.Data = slices.Clone(data)
		return nil
	})
}
