package graph_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type sample struct {
	Shape  []int     `json:"shape"`
	Input  []float32 `json:"input"`
	Output []float32 `json:"output"`
}

// The files were written by TensorFlow, through testdata/tensorflow_peer.py.
func TestModelsThatTensorFlowFroze(t *testing.T) {
	for _, name := range []string{"mlp", "cnn", "older", "keras_dense", "keras_cnn"} {
		var s sample
		must(0, json.Unmarshal(must(os.ReadFile("testdata/"+name+".json")), &s))
		f := must(graph.LoadGraphDef("testdata/"+name+".pb", "Identity:0"))
		x, y := floats(s.Input...).Reshape(s.Shape...), floats(s.Output...).Reshape(s.Shape[0], -1)
		for _, rows := range []T{tensor.Of([]int{0, 1}), tensor.Of([]int{1}), tensor.Of([]int{1, 0, 1})} {
			same(t, name, graph.Compile(f.Call)(x.Take(0, rows))[0].Reshape(rows.Size(), -1), y.Take(0, rows), 1e-5)
		}
	}
}

// savedCNN writes a model, and returns an input with its output.
func savedCNN(t *testing.T) (path string, x, y T) {
	tensor.Seed(2)
	model := nn.Sequential(nn.Conv2D(2, 4, 3), nn.BatchNorm(4), nn.ReLU(), nn.Conv2D(4, 4, 3, nn.Groups(4)),
		nn.MaxPool2D(3, nn.Stride(2), nn.Padding(1)),
		nn.Flatten(), nn.Linear(24, 8), nn.LayerNorm(8), nn.Tanh(), nn.RMSNorm(8), nn.Linear(8, 3), nn.GELU())
	nn.SetTraining(model, false)
	predict := func(x T) T { return tensor.Concat(1, model.Forward(x.Div(2)).Softmax(-1), x.Max(1, 2)) }
	path, x = filepath.Join(t.TempDir(), "model.pb"), tensor.Randn(5, 6, 4, 2)
	must(0, must(graph.TraceBatched(predict, x)).SaveGraphDef(path))
	return path, x, predict(x)
}

func TestGraphDefRoundTrip(t *testing.T) {
	path, x, y := savedCNN(t)
	same(t, "output", must(graph.LoadGraphDef(path, "output_0")).Call(x)[0], y, 1e-5)
	isError(t, must(graph.Trace((T).Sinh, x)).SaveGraphDef(path), status.Unimplemented, "Sinh")
}

func TestTensorFlowRunsOurs(t *testing.T) {
	if testing.Short() {
		t.Skip("TensorFlow is slow to start")
	}
	python := os.Getenv("GONABLA_TENSORFLOW")
	if python == "" {
		peer.Missing(t, "set GONABLA_TENSORFLOW to a Python that has TensorFlow")
	}
	path, x, y := savedCNN(t)
	for _, kernels := range []string{"TF_ENABLE_ONEDNN_OPTS=0", "TF_ENABLE_ONEDNN_OPTS=1"} { // the default depends on the processor
		command := exec.Command(python, "testdata/tensorflow_peer.py", "run", path, string(must(json.Marshal(sample{Shape: x.Shape(), Input: x.Float32s()}))))
		var problems bytes.Buffer
		command.Env, command.Stderr = append(os.Environ(), kernels), &problems
		output, err := command.Output()
		if err != nil {
			t.Fatal(kernels, err, problems.String())
		}
		var got []float32
		must(0, json.Unmarshal(output, &got))
		same(t, kernels, floats(got...), y.Flatten(), 1e-5)
	}
}

func TestBadGraphDefsAreRefused(t *testing.T) {
	path, _, _ := savedCNN(t)
	good := must(os.ReadFile(path))
	load := func(contents []byte) error {
		must(0, os.WriteFile(path, contents, 0o600))
		return errorOf(graph.LoadGraphDef(path, "output_0"))
	}
	const versionBytes = 5 // without which a file is still whole
	for i := 0; i < len(good)-versionBytes; i += fewer(7, 211) {
		if load(good[:i]) == nil {
			t.Fatalf("a file that is cut at byte %d was loaded", i)
		}
		damaged := bytes.Clone(good)
		damaged[i] ^= 0x81
		_ = load(damaged) // the format has no checksum, but nothing may panic
	}
	isError(t, load(bytes.ReplaceAll(good, []byte("Tanh"), []byte("Tonh"))), status.Unimplemented, "a Tonh")
	isError(t, load([]byte("\x0a\x1e\x0a\x08output_0\x12\x08Identity\x1a\x08output_0")), status.InvalidArgument, "cycle")
	must(0, os.Truncate(path, 1<<31))
	isError(t, errorOf(graph.LoadGraphDef(path, "output_0")), status.InvalidArgument, "cannot take more than")
}

// Changed bytes make other shapes, bounds and masks, with which nothing may panic.
func TestDamagedKerasModels(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "model.pb"), rand.New(rand.NewPCG(1, 0))
	for _, name := range []string{"older", "keras_dense", "keras_cnn"} {
		good := must(os.ReadFile("testdata/" + name + ".pb"))
		for range fewer(150, 10) {
			damaged := bytes.Clone(good)
			at := random.IntN(len(good))
			for at < len(good)-1 && good[at] > 8 { // small numbers are the ones that leave the file readable
				at++
			}
			damaged[at] = []byte{0, 1, 2, 3, 5, 0x7f, 0xff}[random.IntN(7)]
			must(0, os.WriteFile(path, damaged, 0o600))
			if f, err := graph.LoadGraphDef(path, "Identity"); (f == nil) == (err == nil) {
				t.Fatalf("%s, changed at byte %d: got %v and %v", name, at, f, err)
			}
		}
	}
}
