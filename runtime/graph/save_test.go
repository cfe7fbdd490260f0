package graph_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestASavedModelRunsAtAnyBatchSize(t *testing.T) {
	model := nn.Sequential(nn.Conv2D(1, 4, 3), nn.BatchNorm(4), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Dropout(0.5), nn.Linear(36, 5))
	nn.SetTraining(model, false)
	predict := func(x T) T { return model.Forward(x.Div(2)).Softmax(-1) }
	path := filepath.Join(t.TempDir(), "model")
	must(0, must(graph.TraceBatched(predict, tensor.Zeros(8, 6, 6, 1))).Save(path))
	loaded := must(graph.Load(path))
	prints(t, loaded.Outputs()[0].Spec(), "float32[-1 5]")
	for _, batch := range []int{1, 2, 7} {
		x := tensor.Randn(batch, 6, 6, 1)
		same(t, fmt.Sprint("batch ", batch), graph.Compile(loaded.Call)(x)[0], predict(x), 0)
	}
	fails(t, status.InvalidArgument, "float32[-1 6 6 1]", func() { loaded.Call(tensor.Zeros(2, 6, 6)) })
	only := func(batch int) func(T) T {
		return func(x T) T {
			if x.Dim(0) == batch {
				return x.Neg()
			}
			return x
		}
	}
	for _, f := range []func(T) T{func(x T) T { return x.Div(x.Dim(0)) }, func(x T) T { return x.Slice(0, 0, min(32, x.Dim(0))) }, only(1), only(77)} {
		isError(t, errorOf(graph.TraceBatched(f, tensor.Zeros(77))), status.InvalidArgument, "batch size")
	}
}

func reloaded(t *testing.T, f *graph.Function) *graph.Function {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model")
	must(0, f.Save(path))
	return must(graph.Load(path))
}

func TestSavedBranchesAndLoops(t *testing.T) {
	w := tensor.Variable(tensor.Full(1.5, 3).As(tensor.Float64))
	f := func(x T) T {
		return graph.While(func(s ...T) T { return s[0].Abs().Max().Less(9) }, func(s ...T) []T {
			return []T{graph.Cond(s[0].Sum().Greater(0), func() T { return s[0].Mul(w).Add(x.Square()) }, func() T { return s[0].Flatten().Neg().Reshape(-1, 3).Mul(w) })}
		}, x)[0].To("CPU:0").Mul(w)
	}
	batched := reloaded(t, must(graph.TraceBatched(f, tensor.Zeros(2, 3).As(tensor.Float64))))
	call := func(x T) T { return batched.Call(x)[0] }
	second := gradients.Grad(gradients.Grad(f))
	slope := reloaded(t, must(graph.Trace(second, tensor.Zeros(2, 3).As(tensor.Float64))))
	for seed, batch := range []int{1, 2, 2, 2, 5} {
		tensor.Seed(uint64(seed))
		x := tensor.Randn(batch, 3).As(tensor.Float64)
		same(t, "value", call(x), f(x), 0)
		same(t, "compiled", graph.Compile(call)(x), f(x), 0)
		same(t, "gradient of what was loaded", graph.Compile(gradients.Grad(call))(x), gradients.Grad(f)(x), 1e-12)
		if batch == 2 {
			same(t, "saved gradient", slope.Call(x)[0], second(x), 1e-12)
			same(t, "saved gradient, compiled", graph.Compile(slope.Call)(x)[0], second(x), 1e-12)
		}
	}
	if text := batched.String(); !strings.Contains(text, "func body(") || !strings.Contains(text, "func otherwise(") {
		t.Errorf("the text lacks the inner functions:\n%s", text)
	}
}

func TestSavedCallsAndGradientNodes(t *testing.T) {
	g := new(graph.Graph)
	must(0, g.AddFunction(must(graph.Trace(func(x T) T { return x.Pow(3) }, floats(0)))))
	x := must(g.Add(graph.NodeDef{Op: "Input", Attrs: map[string]any{"spec": graph.Spec{DType: tensor.Float32, Shape: tensor.Shape{1}}}})).Outputs()
	y := must(g.Add(graph.NodeDef{Op: "traced", Inputs: x})).Outputs()
	prints(t, reloaded(t, must(g.Function("f", x, append(y, must(g.AddGradients("", y, x))...)))).Call(floats(2)), "[[8] [12]]")
}

func TestASavedStepGoesOnTraining(t *testing.T) {
	tensor.Seed(1)
	model := nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.5), nn.Linear(4, 1))
	opt := optim.Adam(nn.Params(model), 0.1, optim.Scheduled(optim.Linear(10, 0.5)))
	step := func(x T) T {
		return opt.Minimize(func() T {
			return graph.Cond(x.Sum().Greater(0), model.Forward(x).Square().Mean().Neg, x.Mean().Mul(nn.Params(model)[1].Sum()).Abs)
		})
	}
	inputs := tensor.Randn(8, 5, 3)
	step(inputs.At(0))
	loaded := reloaded(t, must(graph.Trace(step, inputs.At(0))))
	compiled := graph.Compile(loaded.Call)
	for i := range 8 {
		run := []func(...T) []T{loaded.Call, compiled}[i%2]
		same(t, fmt.Sprint("loss ", i), run(inputs.At(i))[0], step(inputs.At(i)), 0)
	}
	optimised := must(must(graph.Trace(func(x T) T { return x.Exp().Neg() }, tensor.Zeros(5000))).Optimized())
	isError(t, optimised.Save(filepath.Join(t.TempDir(), "model")), status.Unimplemented, "optimised")
}

// The file was written when the format was fixed, and must be readable for ever.
func TestVersion1IsStillRead(t *testing.T) {
	misnamed := filepath.Join(t.TempDir(), "model.onnx") // the first release wrote its own format under any name
	must(0, os.WriteFile(misnamed, must(os.ReadFile("testdata/version1.fn")), 0o600))
	for _, path := range []string{"testdata/version1.fn", misnamed} {
		f := must(graph.Load(path))
		prints(t, []any{f.Call(floats(1, 2)), f.Call(floats(-3))}, "[[[16 32]] [[3]]]")
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	isError(t, errorOf(graph.Load(path)), status.NotFound, "model")
	must(0, must(graph.Trace(func(x T) T { return x.Mul(floats(1, 2)).Neg() }, floats(1))).Save(path))
	good := must(os.ReadFile(path))
	load := func(contents []byte) error {
		must(0, os.WriteFile(path, contents, 0o600))
		return errorOf(graph.Load(path))
	}
	for i := 0; i < len(good); i += fewer(1, 13) {
		flipped := bytes.Clone(good)
		flipped[i] ^= 0x10
		if load(good[:i]) == nil || load(flipped) == nil {
			t.Fatalf("a file that is cut or damaged at byte %d was loaded", i)
		}
	}
	edited := func(from, to string) error {
		contents := bytes.Replace(good, []byte(from), []byte(to), 1)
		binary.LittleEndian.PutUint32(contents[12:], crc32.ChecksumIEEE(contents[32:]))
		return load(contents)
	}
	isError(t, edited(`"op":"Neg"`, `"op":"Nog"`), status.NotFound, "Nog")
	isError(t, edited(`"name":"Neg"`, `"nome":"Neg"`), status.InvalidArgument, "newer gonabla")
	isError(t, edited(`[[2,0]]`, `[[3,0]]`), status.InvalidArgument, "cycle")
	isError(t, edited(`"shape":[2]`, `"shape":[9]`), status.InvalidArgument, "lacks the data")
	isError(t, edited("GONABLAF\x01", "GONABLAF\x02"), status.Unimplemented, "version is 2")
}

func TestFilesAreURIs(t *testing.T) {
	x := floats(1, 2)
	f := must(graph.Trace(func(x T) T { return x.Neg() }, x))
	must(0, f.Save("mem://function"))
	must(0, f.SaveGraphDef("mem://function.pb"))
	for _, loaded := range []*graph.Function{must(graph.Load("mem://function")), must(graph.LoadGraphDef("mem://function.pb", "output_0"))} {
		prints(t, loaded.Outputs()[0].Spec(), "float32[2]")
	}
	isError(t, errorOf(graph.Load("mem://absent")), status.NotFound, "Load: open: mem://absent")
	isError(t, errorOf(graph.LoadGraphDef("mem://", "output_0")), status.FailedPrecondition, "is a folder")
}
