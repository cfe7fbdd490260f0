package onnxpb

import (
	"encoding/binary"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// mostNesting bounds how deep graphs lie within graphs.
const mostNesting = 32

// Decode parses a file. The tensors' Data may be parts of it.
func Decode(file []byte) (m *Model, err error) {
	defer status.Catch(&err)
	in := message(file)
	switch {
	case len(in) == 0:
		damaged("the file is empty")
	case !in.Valid():
		damaged("the file is cut short or damaged, or is not an ONNX model")
	case in.Get(7) == nil || in.Get(8) == nil:
		damaged("the file lacks a graph or an opset: it is cut short, or is not an ONNX model")
	}
	m = &Model{IRVersion: in.Int(1), Producer: string(in.Get(2)), Opsets: map[string]int{}, Metadata: entries(in, 14)}
	for opset := range in.All(8) {
		m.Opsets[domain(whole(opset).Get(1))] = opset.Int(2)
	}
	m.Graph = decodeGraph(in.Get(7), 0)
	for f := range in.All(25) {
		m.Functions = append(m.Functions, &Function{
			Name: overloaded(whole(f).Get(1), f.Get(13)), Domain: domain(f.Get(10)), Inputs: texts(f, 4), Outputs: texts(f, 5),
			Nodes: decodeNodes(f, 7, 0), Defaults: decodeAttrs(f, 11, 0),
		})
	}
	return m, nil
}

func damaged(format string, args ...any) { panic(status.Errorf(status.DataLoss, "", format, args...)) }

// whole returns a message, all of which must be well formed.
func whole(m message) message {
	if !m.Valid() {
		damaged("the file is damaged: a part of it is not a protocol buffer")
	}
	return m
}

func domain(name message) string {
	if string(name) == "ai.onnx" {
		return ""
	}
	return string(name)
}

// overloaded gives each of the functions that share a name one of its own.
func overloaded(name, overload message) string {
	if len(overload) == 0 {
		return string(name)
	}
	return string(name) + ":" + string(overload)
}

func texts(m message, field protowire.Number) (list []string) {
	for text := range m.All(field) {
		list = append(list, string(text))
	}
	return list
}

func entries(m message, field protowire.Number) map[string]string {
	all := map[string]string{}
	for e := range m.All(field) {
		all[string(whole(e).Get(1))] = string(e.Get(2))
	}
	return all
}

func decodeGraph(m message, depth int) *Graph {
	if depth > mostNesting {
		damaged("graphs are nested more than %d deep", mostNesting)
	}
	g := &Graph{Name: string(whole(m).Get(2)), Nodes: decodeNodes(m, 1, depth)}
	for t := range m.All(5) {
		g.Initializers = append(g.Initializers, decodeTensor(t))
	}
	for v := range m.All(11) {
		g.Inputs = append(g.Inputs, decodeValue(v))
	}
	for v := range m.All(12) {
		g.Outputs = append(g.Outputs, decodeValue(v))
	}
	for range m.All(15) {
		g.Sparse++
	}
	return g
}

func decodeNodes(m message, field protowire.Number, depth int) (nodes []*Node) {
	for n := range m.All(field) {
		nodes = append(nodes, &Node{
			Name: string(whole(n).Get(3)), Op: overloaded(n.Get(4), n.Get(8)), Domain: domain(n.Get(7)),
			Inputs: texts(n, 1), Outputs: texts(n, 2), Attrs: decodeAttrs(n, 5, depth),
		})
	}
	return nodes
}

func decodeAttrs(m message, field protowire.Number, depth int) map[string]any {
	attrs := map[string]any{}
	for a := range m.All(field) {
		attrs[string(whole(a).Get(1))] = decodeAttr(a, depth)
	}
	return attrs
}

func decodeAttr(a message, depth int) any {
	if name := a.Get(21); len(name) > 0 {
		return Reference(name)
	}
	switch kind := a.Int(20); kind {
	case floatKind:
		return append(a.Floats(2), 0)[0]
	case intKind:
		return a.Int(3)
	case stringKind:
		return string(a.Get(4))
	case tensorKind:
		return decodeTensor(a.Get(5))
	case graphKind:
		return decodeGraph(a.Get(6), depth+1)
	case floatsKind:
		return a.Floats(7)
	case intsKind:
		return a.Ints(8)
	case stringsKind:
		return texts(a, 9)
	default:
		return Undecoded("kind " + strconv.Itoa(kind))
	}
}

var containers = map[protowire.Number]string{4: "sequence", 5: "map", 8: "sparse tensor", 9: "optional"}

func decodeValue(m message) Value {
	v, declared := Value{Name: string(whole(m).Get(1))}, whole(m.Get(2))
	for field, name := range containers {
		if declared.Get(field) != nil {
			v.Container = name
		}
	}
	tensorType := whole(declared.Get(1))
	v.Type, v.AnyRank = Type(tensorType.Int(1)), tensorType.Get(2) == nil
	for dim := range whole(tensorType.Get(2)).All(1) {
		d := Dim{Length: -1, Name: string(whole(dim).Get(2))}
		if dim.Get(1) != nil {
			d.Length = max(-1, dim.Int(1))
		}
		v.Shape = append(v.Shape, d)
	}
	return v
}

// DecodeTensor parses a file that holds one tensor, as ONNX's test data do.
func DecodeTensor(file []byte) (t *Tensor, err error) {
	defer status.Catch(&err)
	return decodeTensor(file), nil
}

func decodeTensor(m message) *Tensor {
	t := &Tensor{Name: string(whole(m).Get(8)), Type: Type(m.Int(2)), Shape: m.Ints(1), Data: m.Get(9)}
	if m.Int(14) == 1 {
		where := entries(m, 13)
		number := func(key string, otherwise int64) int64 {
			text, given := where[key]
			if !given {
				return otherwise
			}
			n, err := strconv.ParseInt(text, 10, 64)
			if err != nil || n < 0 {
				damaged("the external data of %q have the %s %q", t.Name, key, text)
			}
			return n
		}
		t.External = &External{where["location"], number("offset", 0), number("length", -1)}
	} else if t.Data == nil {
		t.Data = typedData(m, t.Type.DType())
	}
	return t
}

// typedData returns as bytes the elements that a tensor lists in the field for its type.
func typedData(m message, dtype tensor.DType) (data []byte) {
	field := protowire.Number(5) // which has the narrow integers, and the bits of the narrow floats
	switch dtype {
	case 0:
		return nil
	case tensor.Float32, tensor.Complex64:
		return slices.Concat(slices.Collect(m.All(4))...)
	case tensor.Float64, tensor.Complex128:
		return slices.Concat(slices.Collect(m.All(10))...)
	case tensor.Int64:
		field = 7
	case tensor.Uint32, tensor.Uint64:
		field = 11
	}
	for _, n := range m.Ints(field) {
		data = binary.LittleEndian.AppendUint64(data, uint64(n))[:len(data)+dtype.Size()]
	}
	return data
}
