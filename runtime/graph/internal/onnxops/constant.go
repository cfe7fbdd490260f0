package onnxops

import (
	"encoding/binary"
	"math"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// ConstantOf returns what a Constant node gives. It returns nil for any other node, and for strings and sparse tensors.
func ConstantOf(n *onnxpb.Node) *onnxpb.Tensor {
	if n.Op != "Constant" || n.Domain != "" || len(n.Attrs) != 1 || len(n.Outputs) != 1 {
		return nil
	}
	for _, value := range n.Attrs {
		switch value := value.(type) {
		case *onnxpb.Tensor:
			return value
		case int:
			return storedInts([]int{value}, nil)
		case []int:
			return storedInts(value, []int{len(value)})
		case float64:
			return storedFloats([]float64{value}, nil)
		case []float64:
			return storedFloats(value, []int{len(value)})
		}
	}
	return nil
}

func storedInts(values, shape []int) *onnxpb.Tensor {
	t := &onnxpb.Tensor{Type: onnxpb.TypeOf(tensor.Int64), Shape: shape}
	for _, n := range values {
		t.Data = binary.LittleEndian.AppendUint64(t.Data, uint64(n))
	}
	return t
}

func storedFloats(values []float64, shape []int) *onnxpb.Tensor {
	t := &onnxpb.Tensor{Type: onnxpb.TypeOf(tensor.Float32), Shape: shape}
	for _, x := range values {
		t.Data = binary.LittleEndian.AppendUint32(t.Data, math.Float32bits(float32(x)))
	}
	return t
}

// fromBytes returns a tensor on the host. There must be as many bytes as it takes.
func fromBytes(dtype tensor.DType, shape tensor.Shape, data []byte) T {
	x, err := tensorbytes.Fill(dtype, shape, func(into []byte) error {
		if len(into) != len(data) {
			failf("%d bytes are not a %v%v", len(data), dtype, shape)
		}
		copy(into, data)
		return nil
	})
	if err != nil {
		panic(err)
	}
	return x
}
