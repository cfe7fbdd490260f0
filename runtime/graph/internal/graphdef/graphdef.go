// Package graphdef translates between our graphs and TensorFlow's frozen GraphDefs.
// Its functions panic with a *status.Error for what is malformed or has no translation.
package graphdef

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/protomsg"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The numbers of the fields of TensorFlow's messages.
const (
	graphNode, graphVersions, versionProducer            = 1, 4, 1
	nodeName, nodeOp, nodeInput, nodeAttr                = 1, 2, 3, 5
	entryKey, entryValue                                 = 1, 2
	attrList, attrString, attrInt, attrFloat, attrBool   = 1, 2, 3, 4, 5
	attrType, attrShape, attrTensor                      = 6, 7, 8
	shapeDim, shapeAnyRank, dimSize                      = 2, 3, 1
	tensorDType, tensorShape, tensorContent              = 1, 2, 4
	tensorFloats, tensorDoubles, tensorInts, tensorInt64 = 5, 6, 7, 10
)

// mostGraphDef is the limit of any protocol buffer, in bytes.
const mostGraphDef = math.MaxInt32

var (
	// graphDefTypes has the dtypes at their numbers.
	graphDefTypes = []tensor.DType{1: tensor.Float32, 2: tensor.Float64, 3: tensor.Int32, 4: tensor.Uint8, 9: tensor.Int64}

	// alike pairs TensorFlow's ops with ours that take the same inputs. The first pair for one of ours is written.
	alike = [][2]string{
		{"AddV2", "Add"}, {"Add", "Add"}, {"BiasAdd", "Add"}, {"Sub", "Sub"}, {"Mul", "Mul"}, {"RealDiv", "Div"},
		{"Maximum", "Maximum"}, {"Minimum", "Minimum"}, {"Neg", "Neg"}, {"Abs", "Abs"}, {"Square", "Square"}, {"Sqrt", "Sqrt"},
		{"Rsqrt", "Rsqrt"}, {"Exp", "Exp"}, {"Log", "Log"}, {"Erf", "Erf"}, {"Relu", "ReLU"}, {"Tanh", "Tanh"}, {"Sigmoid", "Sigmoid"},
		{"Softplus", "Softplus"}, {"Softmax", "Softmax"}, {"LogSoftmax", "LogSoftmax"}, {"Identity", "Identity"},
		{"Erfc", "Erfc"}, {"Pow", "Pow"}, {"Expm1", "Expm1"}, {"Log1p", "Log1p"},
		{"StopGradient", "StopGradient"}, {"BatchMatMulV2", "MatMul"},
	}
)

// whole returns a message, and panics if it is malformed, where reading it would pass over the rest in silence.
func whole(m protomsg.Message) protomsg.Message {
	if !m.Valid() {
		raw.Failf("", "the data is cut short, or is not a protocol buffer")
	}
	return m
}

func unsupportedf(format string, args ...any) {
	panic(status.Errorf(status.Unimplemented, "", format, args...))
}

func decodeDType(number int) tensor.DType {
	if number < 0 || number >= len(graphDefTypes) || graphDefTypes[number] == 0 {
		unsupportedf("TensorFlow's data type %d is not supported", number)
	}
	return graphDefTypes[number]
}

func encodeDType(dtype tensor.DType) int {
	if !slices.Contains(graphDefTypes, dtype) {
		unsupportedf("%v values are not supported", dtype)
	}
	return slices.Index(graphDefTypes, dtype)
}

func decodeSpec(dtype int, shape protomsg.Message) ir.Spec {
	spec := ir.Spec{DType: decodeDType(dtype), AnyRank: whole(shape).Int(shapeAnyRank) != 0}
	for dim := range shape.All(shapeDim) {
		spec.Shape = append(spec.Shape, whole(dim).Int(dimSize))
	}
	return spec
}

func encodeShape(spec ir.Spec) (shape protomsg.Message) {
	if spec.AnyRank {
		return shape.WithInts(shapeAnyRank, 1)
	}
	for _, n := range spec.Unnamed().Shape {
		shape = shape.With(shapeDim, protomsg.Message{}.WithInts(dimSize, n))
	}
	return shape
}

func decodeTensor(m protomsg.Message) *tensor.Tensor {
	declared := decodeSpec(whole(m).Int(tensorDType), m.Get(tensorShape))
	spec := backend.Spec{DType: declared.DType, Shape: declared.Shape}
	raw.CheckSpec("", spec)
	width, content := spec.DType.Size(), []byte(m.Get(tensorContent))
	listed := len(content) == 0
	if listed {
		content = slices.Concat(slices.AppendSeq(slices.Collect(m.All(tensorFloats)), m.All(tensorDoubles))...)
		for _, n := range slices.Concat(m.Ints(tensorInts), m.Ints(tensorInt64)) {
			content = binary.LittleEndian.AppendUint64(content, uint64(n))[:len(content)+width]
		}
	}
	count, wanted := len(content)/width, spec.Shape.Size()
	if len(content)%width != 0 || count > wanted || count < wanted && !listed || wanted*width > mostGraphDef {
		raw.Failf("", "%d bytes do not make a %v, or it takes more than %d", len(content), spec, mostGraphDef)
	}
	if count == 0 {
		content, count = make([]byte, width), 1
	}
	elements := spec.DType.MakeSlice(count)
	if _, err := binary.Decode(content, binary.LittleEndian, elements); err != nil {
		raw.Failf("", "%v", err)
	}
	values := raw.FromHost("", devices.Default(), backend.Spec{DType: spec.DType, Shape: tensor.Shape{count}}, elements)
	switch { // the last of a list of values is repeated
	case count == 1:
		return values.Reshape().BroadcastTo(spec.Shape...)
	case count < wanted:
		values = tensor.Concat(0, values, values.At(count-1).BroadcastTo(wanted-count))
	}
	return values.Reshape(spec.Shape...)
}

func encodeTensor(x *tensor.Tensor) protomsg.Message {
	m := protomsg.Message{}.WithInts(tensorDType, encodeDType(x.DType())).With(tensorShape, encodeShape(ir.Spec{Shape: x.Shape()}))
	content, err := binary.Append(nil, binary.LittleEndian, raw.Inner(x).Read("", nil))
	if err != nil {
		raw.Failf("", "%v", err)
	}
	return m.With(tensorContent, content)
}
