package onnxread_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// byHand is the classifier in ordinary ops.
func byHand(w map[string]T, mean, images T) T {
	a := images.MoveAxis(1, -1).Conv(w["conv"], nil, tensor.Window{Padding: []int{1}})
	c := a.Sub(mean).Div(tensor.Full(2 + 1e-5).Sqrt()).Mul(w["scale"]).Add(w["shift"]).Tanh()
	return c.MoveAxis(-1, 1).Reshape(-1, 128).MatMul(w["dense"].T())
}

func TestValuesAndGradients(t *testing.T) {
	poison(t)
	fn := load(t, classifier())
	var mean T
	for _, n := range fn.Nodes() {
		if n.Name() == "mean" {
			mean = n.Def().Attrs["value"].(T)
		}
	}
	w := fn.Weights()
	if names := fmt.Sprint(slices.Sorted(maps.Keys(w))); names != "[conv dense scale shift]" {
		t.Fatal("the weights are", names)
	}
	results := func(forward func(T) T, x T) []T {
		tape := gradients.NewTape()
		tape.Watch(x)
		y := forward(x)
		return append(tape.Gradient(y.Square().Sum(), x, w["conv"], w["scale"], w["dense"]), y)
	}
	call := func(x T) T { return fn.Call(x)[0] }
	compiled := graph.Compile(func(x T) []T { return results(call, x) })
	for _, batch := range []int{1, 5} {
		x := tensor.Randn(batch, 2, 4, 4)
		want := results(func(x T) T { return byHand(w, mean, x) }, x)
		agree(t, "op by op", results(call, x), want)
		agree(t, "compiled", compiled(x), want)
		agree(t, "mapped", []T{gradients.Vmap(call)(x.Unsqueeze(1)).Squeeze(1)}, want[4:])
	}
}

func TestATraceSeesNoShapeArithmetic(t *testing.T) {
	fn, x := load(t, classifier()), tensor.Randn(3, 2, 4, 4)
	traced, err := graph.Trace(fn.Call, x)
	if err != nil {
		t.Fatal(err)
	}
	agree(t, "traced", traced.Call(x), fn.Call(x))
	if strings.Contains(traced.String(), "int64") {
		t.Error(traced)
	}
	if listing := fn.String(); !strings.Contains(listing, "= Gemm(Reshape, dense)") || !strings.Contains(listing, "return logits") {
		t.Error(listing)
	}
}

func TestAModelWithANewHeadIsSavedForAnyBatch(t *testing.T) {
	body, head, path := load(t, classifier()), nn.Linear(3, 2), filepath.Join(t.TempDir(), "whole.onnx")
	forward := func(x T) T { return head.Forward(body.Call(x)[0]) }
	whole, err := graph.Trace(forward, graph.Open(tensor.Ones(2, 2, 4, 4), "batch"))
	if err == nil {
		err = whole.Save(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	x := tensor.Randn(7, 2, 4, 4)
	agree(t, "saved", mustLoad(t, path).Call(x), []T{forward(x)})
}

func TestOnAnotherDevice(t *testing.T) {
	fn, x := load(t, classifier()), tensor.Randn(3, 2, 4, 4)
	want := fn.Call(x)
	nn.To(fn, "CPU:1")
	var loadedThere *graph.Function
	tensor.OnDevice("CPU:1", func() { loadedThere = load(t, classifier()) })
	for _, f := range []*graph.Function{fn, loadedThere} {
		got := graph.Compile(f.Call)(x)
		if agree(t, "there", got, want); got[0].Device() != "CPU:1" || f.Weights()["conv"].Device() != "CPU:1" {
			t.Error("it ran on", got[0].Device())
		}
	}
}

func TestFineTuneAndSave(t *testing.T) {
	poison(t)
	fn, x, labels := load(t, classifier()), tensor.Randn(6, 2, 4, 4), tensor.Arange(6).Mod(3)
	model := &struct{ Body *graph.Function }{fn}
	if params := nn.Params(model); len(params) == 0 || slices.ContainsFunc(params, T.Trainable) {
		t.Fatal("the weights must begin frozen")
	}
	fn.SetTrainable(true)
	predict, opt := graph.Compile(fn.Call), optim.Adam(nn.Params(model), 0.02)
	before := nn.CrossEntropy(predict(x)[0], labels).Item()
	step := graph.Compile(func() T { return opt.Minimize(func() T { return nn.CrossEntropy(fn.Call(x)[0], labels) }) })
	for range 20 {
		step()
	}
	if after := nn.CrossEntropy(predict(x)[0], labels).Item(); after > before/20 {
		t.Errorf("the loss went from %v to %v", before, after)
	}

	folder := t.TempDir()
	saveAndLoad := func(name string) {
		if err := fn.Save(filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
		agree(t, name, mustLoad(t, folder, name).Call(x.Slice(0, 0, 4)), fn.Call(x.Slice(0, 0, 4)))
	}
	saveAndLoad("tuned.onnx")
	saveAndLoad("tuned.fn")
	defer func(most int) { onnxpb.MostInline = most }(onnxpb.MostInline)
	onnxpb.MostInline = 0
	saveAndLoad("large.onnx")
	if info, err := os.Stat(filepath.Join(folder, "large.onnx.data")); err != nil || info.Size() != 3*128*4 {
		t.Error("the external data are", info, err)
	}

	fresh := &struct{ Body *graph.Function }{load(t, classifier())}
	path := filepath.Join(folder, "weights.safetensors")
	if err := checkpoint.Save(path, checkpoint.State{"model": model}); err != nil {
		t.Fatal(err)
	}
	if err := checkpoint.Load(path, checkpoint.State{"model": fresh}); err != nil {
		t.Fatal(err)
	}
	agree(t, "from a checkpoint", fresh.Body.Call(x), fn.Call(x))
}

// The loop multiplies x by a weight until its sum passes 100, and the If then takes a root or negates.
func TestControlFlow(t *testing.T) {
	poison(t)
	body := &onnxpb.Graph{Inputs: untyped("i going v"), Outputs: untyped("more next"), Nodes: []*onnxpb.Node{
		node("next = Mul v w"), node("sum = ReduceSum next", attrs{"keepdims": 0}), node("more = Less sum limit"),
	}}
	branch := func(line string) *onnxpb.Graph {
		return &onnxpb.Graph{Outputs: untyped("r"), Nodes: []*onnxpb.Node{node(line)}}
	}
	fn := load(t, &onnxpb.Graph{
		Inputs: []onnxpb.Value{floatInput("x", 1)}, Outputs: untyped("y"),
		Initializers: []*onnxpb.Tensor{stored("w", []float32{2}), stored("limit", float32(100)), stored("turns", 6), stored("yes", true)},
		Nodes: []*onnxpb.Node{
			node("grown = Loop turns yes x", attrs{"body": body}), node("large = Greater grown limit"),
			node("y = If large", attrs{"then_branch": branch("r = Sqrt grown"), "else_branch": branch("r = Neg grown")}),
		},
	})
	both := func(x T) []T {
		tape := gradients.NewTape()
		y := fn.Call(x)[0]
		return append(tape.Gradient(y.Sum(), fn.Weights()["w"]), y)
	}
	traced, err := graph.Trace(both, tensor.Ones(1))
	if err != nil || !strings.Contains(traced.String(), "While") || !strings.Contains(traced.String(), "Cond") {
		t.Fatal(traced, err)
	}
	// 1·w⁶ is 64, and 36·w² is 144.
	for x, want := range map[float64][]T{1: {tensor.Full(-192.0, 1), tensor.Full(-64.0, 1)}, 36: {tensor.Full(6.0, 1), tensor.Full(12.0, 1)}} {
		agree(t, "op by op", both(tensor.Full(x, 1)), want)
		agree(t, "traced", traced.Call(tensor.Full(x, 1)), want)
		agree(t, "compiled", graph.Compile(fn.Call)(tensor.Full(x, 1)), want[1:])
	}
}

// A compiled model must not keep a shape that came from the values of an earlier call.
func TestShapesThatDependOnValues(t *testing.T) {
	fn := load(t, &onnxpb.Graph{Inputs: []onnxpb.Value{floatInput("x", 3)}, Outputs: untyped("y"), Nodes: []*onnxpb.Node{
		node("places = NonZero x"), node("shape = Shape places"), node("y = ConstantOfShape shape"),
	}})
	compiled := graph.Compile(fn.Call)
	for count, x := range [][]float32{{0, 0, 0}, {0, 2, 0}, {1, 0, 1}} {
		agree(t, "compiled", compiled(tensor.Of(x)), []T{tensor.Zeros(1, count)})
	}
}
