package onnxpb

import (
	"reflect"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func sample(t *testing.T) *Model {
	weight, err := NewTensor("w", tensor.Of([][]float32{{1, 2}}))
	if err != nil {
		t.Fatal(err)
	}
	float := TypeOf(tensor.Float32)
	return &Model{IRVersion: 8, Producer: "test", Opsets: map[string]int{"": 17}, Metadata: map[string]string{"a": "b"}, Graph: &Graph{
		Name:         "main",
		Initializers: []*Tensor{weight, {Name: "far", Type: float, Shape: []int{3}, External: &External{"w.bin", 4, 12}}},
		Inputs:       []Value{{Name: "x", Type: float, Shape: []Dim{{-1, "batch"}, {-1, ""}, {0, ""}}}, {Name: "scalar", Type: float}},
		Outputs:      []Value{{Name: "y", Type: float, AnyRank: true}},
		Nodes: []*Node{{Name: "n", Op: "Op", Domain: "ours", Inputs: []string{"x", "", "w"}, Outputs: []string{"y"}, Attrs: map[string]any{
			"i": -3, "f": 0.5, "s": "text", "is": []int{1, -1}, "fs": []float64{2}, "ss": []string{"a", "b"}, "t": weight, "g": &Graph{Name: "inner"},
		}}},
	}}
}

func TestRoundTrip(t *testing.T) {
	want := sample(t)
	if got, err := Decode(want.Encode()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCutFilesAreRefused(t *testing.T) {
	m := sample(t)
	m.Metadata = nil // which comes last, and may be absent
	file := m.Encode()
	for n := range file {
		if _, err := Decode(file[:n]); err == nil {
			t.Errorf("the first %d of %d bytes were accepted", n, len(file))
		}
	}
}

func TestTypedData(t *testing.T) {
	got, err := DecodeTensor(message{}.WithInts(1, 2).WithInts(2, int(TypeOf(tensor.Int16))).WithInts(5, -2, 259))
	if err != nil || string(got.Data) != "\xfe\xff\x03\x01" {
		t.Errorf("got %v, %v", got, err)
	}
}
