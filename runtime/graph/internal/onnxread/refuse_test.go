package onnxread_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/format/protomsg"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func refused(t *testing.T, path string, code status.Code, phrases ...string) {
	t.Helper()
	_, err := graph.Load(path)
	if status.CodeOf(err) != code {
		t.Fatalf("got %v, want %v and %q", err, code, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q does not say %q", err, phrase)
		}
	}
}

func TestAllThatIsUnsupportedIsNamedAtOnce(t *testing.T) {
	foreign := node("b = FusedGelu a")
	foreign.Domain = "com.example"
	inner := &onnxpb.Graph{Outputs: untyped("r"), Nodes: []*onnxpb.Node{node("r = MaxRoiPool x x")}}
	g := &onnxpb.Graph{Inputs: []onnxpb.Value{floatInput("x", 2)}, Outputs: untyped("f"), Nodes: []*onnxpb.Node{
		node("a = DeformConv x"), foreign, node("c = Relu b", attrs{"leak": 0.5}), node("d = Pad c c", attrs{"mode": "mirror"}),
		node("e = Cast d", attrs{"to": 17}), node("f = If e", attrs{"then_branch": inner, "else_branch": inner}),
	}}
	refused(t, write(t, t.TempDir(), "m.onnx", encoded(g)), status.Unimplemented,
		"op DeformConv", "op com.example.FusedGelu", "Relu with the attribute leak", `Pad with mode "mirror"`, "dtype float8e4m3fn", "op MaxRoiPool")
}

func TestInvalidModels(t *testing.T) {
	for phrase, damage := range map[string]func(g *onnxpb.Graph){
		`"c" is used, but nothing`:  func(g *onnxpb.Graph) { g.Nodes[2].Outputs[0] = "other" },
		"too few inputs":            func(g *onnxpb.Graph) { g.Nodes[0].Inputs = g.Nodes[0].Inputs[:1] },
		"has the wrong type":        func(g *onnxpb.Graph) { g.Nodes[0].Attrs["pads"] = 1 },
		"lacks the attribute axis":  func(g *onnxpb.Graph) { g.Nodes[5].Attrs = nil },
		"is computed as float32":    func(g *onnxpb.Graph) { g.Outputs[0].Type = onnxpb.TypeOf(tensor.Int8) },
		"but there are 576":         func(g *onnxpb.Graph) { g.Initializers[0].Shape[0] = 1 << 40 },
		`two values are named "a"`:  func(g *onnxpb.Graph) { g.Nodes = slices.Insert(g.Nodes, 0, g.Nodes[0]) },
		`"logits" is used, but not`: func(g *onnxpb.Graph) { g.Nodes[2].Inputs[0] = "logits" },
	} {
		g := classifier()
		damage(g)
		refused(t, write(t, t.TempDir(), "m.onnx", encoded(g)), status.DataLoss, phrase)
	}
	file := encoded(classifier())
	for phrase, data := range map[string][]byte{
		"is empty": nil, "cut short": file[:len(file)/2], "not an ONNX model": []byte("<!DOCTYPE html><html>"),
		"git lfs pull": []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
	} {
		refused(t, write(t, t.TempDir(), "m.onnx", data), status.DataLoss, phrase)
	}
}

// A changed byte may give another model, or an error, but never a crash.
func TestDamagedFilesDoNotCrash(t *testing.T) {
	file, random, folder := encoded(classifier()), rand.New(rand.NewPCG(1, 2)), t.TempDir()
	failures := 0
	for range 200 {
		damaged := slices.Clone(file)
		damaged[random.IntN(450)] = byte(random.Uint32()) // among the nodes
		fn, err := graph.Load(write(t, folder, "m.onnx", damaged))
		if err != nil || tensor.Try(func() { fn.Call(tensor.Ones(1, 2, 4, 4)) }) != nil {
			failures++
		}
	}
	if failures < 50 {
		t.Errorf("only %d were noticed", failures)
	}
}

func TestAnErrorNamesTheNode(t *testing.T) {
	g := classifier()
	g.Nodes[7].Name, g.Nodes[7].Attrs = "/head/Gemm", nil
	fn := load(t, g)
	for _, call := range []func(...T) []T{fn.Call, graph.Compile(fn.Call)} {
		if err := tensor.Try(func() { call(tensor.Ones(1, 2, 4, 4)) }); err == nil || !strings.Contains(err.Error(), `node "/head/Gemm": MatMul: shapes`) {
			t.Error("got", err)
		}
	}
}

func TestExternalData(t *testing.T) {
	root := t.TempDir()
	folder, data := filepath.Join(root, "model"), append([]byte("skip"), stored("", []float32{1, 2}).Data...)
	if err := os.MkdirAll(filepath.Join(folder, "sub"), 0o777); err != nil {
		t.Fatal(err)
	}
	write(t, folder, "sub/w.bin", data)
	outside := write(t, root, "outside.bin", data)
	model := func(location string, offset, length int64) string {
		w := &onnxpb.Tensor{Name: "w", Type: onnxpb.TypeOf(tensor.Float32), Shape: []int{2}, External: &onnxpb.External{Location: location, Offset: offset, Length: length}}
		return write(t, folder, "m.onnx", encoded(&onnxpb.Graph{Initializers: []*onnxpb.Tensor{w}, Outputs: untyped("y"), Nodes: []*onnxpb.Node{node("y = Neg w")}}))
	}
	for _, length := range []int64{8, -1} {
		agree(t, "external", mustLoad(t, model("./sub/w.bin", 4, length)).Call(), []T{tensor.Of([]float32{-1, -2})})
	}
	refused(t, model("sub/w.bin", 8, 8), status.DataLoss, "cut short")
	refused(t, model("sub/w.bin", 0, 12), status.DataLoss, "takes 8 bytes")
	refused(t, model("missing.bin", 0, 8), status.NotFound, "missing.bin")
	locations := []string{"../outside.bin", "sub/../../outside.bin", outside, "file://" + outside, `..\outside.bin`, ""}
	if os.Symlink(outside, filepath.Join(folder, "link.bin")) == nil && os.Symlink(root, filepath.Join(folder, "up")) == nil {
		locations = append(locations, "link.bin", "up/outside.bin")
	}
	for _, location := range locations {
		refused(t, model(location, 4, 8), status.PermissionDenied, "in the model's folder")
	}
}

// withFunction adds to a file the function ours.Leaky(x), whose one node passes on the attribute slope as alpha.
func withFunction(file []byte, op, domain string) []byte {
	text := func(s string) []byte { return []byte(s) }
	reference := protomsg.Message{}.With(1, text("alpha")).With(21, text("slope")).WithInts(20, 1)
	inner := protomsg.Message{}.With(1, text("x")).With(2, text("y")).With(4, text(op)).With(7, text(domain)).With(5, reference)
	return protomsg.Message(file).With(25, protomsg.Message{}.With(1, text("Leaky")).With(10, text("ours")).With(4, text("x")).With(5, text("y")).With(7, inner))
}

func TestFunctionsOfTheFile(t *testing.T) {
	g := &onnxpb.Graph{Inputs: []onnxpb.Value{floatInput("y", 1)}, Outputs: untyped("z"), Nodes: []*onnxpb.Node{
		node("x = Leaky y", attrs{"slope": 0.5}), node("z = Leaky x"),
	}}
	g.Nodes[0].Domain, g.Nodes[1].Domain = "ours", "ours"
	fn := mustLoad(t, write(t, t.TempDir(), "m.onnx", withFunction(encoded(g), "LeakyRelu", "")))
	agree(t, "expanded", fn.Call(tensor.Full(-200.0, 1)), []T{tensor.Full(-1.0, 1)})
	refused(t, write(t, t.TempDir(), "m.onnx", withFunction(encoded(g), "Leaky", "ours")), status.ResourceExhausted, "nest more than")
}
