package onnxread_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// This file builds small models, for the tests that need no peer.

type attrs = map[string]any

// node takes a line such as "y z = Op a b". An input that is left out is "_".
func node(line string, attributes ...attrs) *onnxpb.Node {
	outputs, call, _ := strings.Cut(line, " = ")
	words := strings.Fields(call)
	n := &onnxpb.Node{Op: words[0], Outputs: strings.Fields(outputs)}
	for _, name := range words[1:] {
		n.Inputs = append(n.Inputs, strings.TrimPrefix(name, "_"))
	}
	if len(attributes) > 0 {
		n.Attrs = attributes[0]
	}
	return n
}

// floatInput takes lengths as ints, and open ones as their names.
func floatInput(name string, shape ...any) onnxpb.Value {
	v := onnxpb.Value{Name: name, Type: onnxpb.TypeOf(tensor.Float32)}
	for _, length := range shape {
		d := onnxpb.Dim{Length: -1}
		if d.Name, _ = length.(string); d.Name == "" {
			d.Length = length.(int)
		}
		v.Shape = append(v.Shape, d)
	}
	return v
}

func untyped(names string) (values []onnxpb.Value) {
	for name := range strings.FieldsSeq(names) {
		values = append(values, onnxpb.Value{Name: name, AnyRank: true})
	}
	return values
}

func stored(name string, value any) *onnxpb.Tensor {
	t, err := onnxpb.NewTensor(name, tensor.Of(value))
	if err != nil {
		panic(err)
	}
	return t
}

func encoded(g *onnxpb.Graph) []byte {
	return (&onnxpb.Model{IRVersion: 10, Opsets: map[string]int{"": 21}, Graph: g}).Encode()
}

func write(t testing.TB, folder, name string, data []byte) string {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t testing.TB, g *onnxpb.Graph) *graph.Function {
	t.Helper()
	return mustLoad(t, write(t, t.TempDir(), "model.onnx", encoded(g)))
}

// classifier is a small CNN, which works out the shape that it flattens to as PyTorch's exports do.
func classifier() *onnxpb.Graph {
	tensor.Seed(1)
	return &onnxpb.Graph{
		Inputs: []onnxpb.Value{floatInput("images", "batch", 2, 4, 4)}, Outputs: untyped("logits"),
		Initializers: []*onnxpb.Tensor{
			stored("conv", tensor.Randn(8, 2, 3, 3).Mul(0.3)), stored("scale", tensor.Ones(8)), stored("shift", tensor.Zeros(8)),
			stored("mean", tensor.Randn(8)), stored("variance", tensor.Full(2.0, 8)), stored("dense", tensor.Randn(3, 128).Mul(0.1)),
			stored("first", []int{0}), stored("rest", []int{-1}),
		},
		Nodes: []*onnxpb.Node{
			node("a = Conv images conv", attrs{"pads": []int{1, 1, 1, 1}}), node("b = BatchNormalization a scale shift mean variance"), node("c = Tanh b"),
			node("shape = Shape c"), node("batch = Gather shape first"), node("flat = Concat batch rest", attrs{"axis": 0}),
			node("d = Reshape c flat"), node("logits = Gemm d dense", attrs{"transB": 1}),
		},
	}
}

func agree(t *testing.T, what string, got, want []T) {
	t.Helper()
	if wrong := difference(got, want, 1e-5, 1e-5); wrong != "" {
		t.Errorf("%s: %s", what, wrong)
	}
}
