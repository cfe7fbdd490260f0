package graph_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A wireTensor is a tensor as testdata/onnxruntime_peer.py takes and gives it.
type wireTensor struct {
	DType string
	Shape []int
	Data  []byte
}

// A runtimeJob is a saved model, with calls for ONNX Runtime to make and what they must give.
type runtimeJob struct {
	Path  string
	Calls [][]wireTensor

	name, declared string
	want           [][]T
	tolerance      float64
	// mayLackKernel is set for dtypes that ONNX allows and that ONNX Runtime has only some ops for.
	mayLackKernel bool
}

type runtimeJobs struct {
	t              *testing.T
	python, folder string
	list           []*runtimeJob
}

func newRuntimeJobs(t *testing.T) *runtimeJobs {
	return &runtimeJobs{t: t, python: peer.Python(t, "onnx", "onnxruntime"), folder: t.TempDir()}
}

// add saves fn, which must give what f does for each list of inputs.
func (j *runtimeJobs) add(name string, fn *graph.Function, f func(...T) []T, calls ...[]T) (*runtimeJob, error) {
	job := &runtimeJob{Path: filepath.Join(j.folder, fmt.Sprint(len(j.list), ".onnx")), name: name, tolerance: 1e-4}
	if err := fn.Save(job.Path); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, inputs := range calls {
		var sent []wireTensor
		for _, x := range inputs {
			sent = append(sent, wireTensor{x.DType().String(), x.Shape(), must(binary.Append(nil, binary.LittleEndian, raw.Inner(x).Read("test", nil)))})
		}
		job.Calls, job.want = append(job.Calls, sent), append(job.want, f(inputs...))
	}
	j.list = append(j.list, job)
	return job, nil
}

func (j *runtimeJobs) run() {
	var problems bytes.Buffer
	command := exec.Command(j.python, "testdata/onnxruntime_peer.py")
	command.Stdin, command.Stderr = bytes.NewReader(must(json.Marshal(j.list))), &problems
	output, err := command.Output()
	if err != nil {
		j.t.Fatal(err, problems.String())
	}
	var results []struct {
		Calls           [][]wireTensor
		Declared, Error string
	}
	must(0, json.Unmarshal(output, &results))
	for i, job := range j.list {
		result := results[i]
		if result.Error != "" && (!job.mayLackKernel || !strings.HasPrefix(result.Error, "NotImplemented")) {
			j.t.Errorf("%s: %s", job.name, result.Error)
		}
		if job.declared != "" && result.Declared != job.declared {
			j.t.Errorf("%s declares %s, want %s", job.name, result.Declared, job.declared)
		}
		for call, outputs := range result.Calls {
			for k, want := range job.want[call] {
				got, data := outputs[k], want.DType().MakeSlice(want.Size())
				if got.DType != want.DType().String() || !want.Shape().Equal(got.Shape) {
					j.t.Errorf("%s: got %s%v, want %v%v", job.name, got.DType, got.Shape, want.DType(), want.Shape())
					continue
				}
				must(binary.Decode(got.Data, binary.LittleEndian, data))
				if diff := opsample.Diff(want.DType(), data, raw.Inner(want).Read("test", nil), job.tolerance); diff != "" {
					j.t.Errorf("%s, call %d, output %d: %s", job.name, call, k, diff)
				}
			}
		}
	}
}

func (c openCase) job(jobs *runtimeJobs, fn *graph.Function) *runtimeJob {
	var calls [][]T
	for _, x := range c.inputs {
		calls = append(calls, []T{x})
	}
	return must(jobs.add(c.name, fn, func(xs ...T) []T { return []T{c.f(xs[0])} }, calls...))
}

func TestONNXRuntimeRunsEveryLayerAtOtherLengths(t *testing.T) {
	jobs := newRuntimeJobs(t)
	for _, c := range openCases() {
		switch job := c.job(jobs, c.trace(t, c.f)); c.name {
		case "GPT":
			job.declared = "input_0['batch', 'time'] output_0['batch', 'time', 11]"
			c.name = "GPT in mixed precision"
			plain := c.f
			c.f = func(ids T) (y T) {
				tensor.MixedPrecision(func() { y = plain(ids).As(tensor.Float32) })
				return y
			}
			c.job(jobs, c.trace(t, c.f)).tolerance = 0.1
		case "LSTM":
			c.name = "LSTM, loaded"
			c.job(jobs, reloaded(t, c.trace(t, c.f)))
		case "CNN":
			inline := onnxpb.MostInline
			c.name, onnxpb.MostInline = "CNN with external data", 1000
			path := c.job(jobs, must(graph.TraceBatched(c.f, c.inputs[0]))).Path
			if onnxpb.MostInline = inline; must(os.Stat(path)).Size() > 20_000 {
				t.Error("the weights are not external")
			}
		case "Conv2D", "views":
			c.name, c.f = c.name+"'s gradient", gradients.Grad(func(plain func(T) T) func(T) T { return func(x T) T { return plain(x).Sin().Sum() } }(c.f))
			c.job(jobs, c.trace(t, c.f))
		}
	}
	// Files from before lengths had names, and hand-built graphs, have -1.
	old := must(graph.Load("testdata/version1.fn"))
	must(jobs.add("version 1", old, old.Call, []T{floats(1, 2)}, []T{floats(-3)}))
	g := new(graph.Graph)
	xs := outputs{input(g, "x", spec(-1, 2)), input(g, "y", spec(-1, 2))}
	sum := must(g.Function("sum", xs, must(g.Add(graph.NodeDef{Op: "Add", Inputs: xs})).Outputs()))
	must(jobs.add("hand-built", sum, sum.Call, []T{tensor.Randn(3, 2), tensor.Randn(3, 2)}))

	edges := func(xs ...T) []T {
		x := xs[0]
		return []T{x.Max(1), x.Min(1), x.Expm1(), x.Log1p(), x.Round(), x.Softplus(), x.Maximum(0), x.ArgMax(1), x.ArgSort(1)}
	}
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	x := floats(1, nan, 2, inf, -inf, 0, 0.5, 2.5, 1e-20, -1, 3, 3).Reshape(4, 3)
	must(jobs.add("edges", must(graph.TraceBatched(edges, x)), edges, []T{x}))
	jobs.run()
}

// Each op must give in ONNX Runtime what it gives here, or else be refused by name. A rule in package onnxwrite writes one.
func TestEveryOpIsWrittenAsONNXOrRefused(t *testing.T) {
	jobs := newRuntimeJobs(t)
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.Int64, tensor.Uint8, tensor.Bool} {
		for _, c := range sampleCalls(dtype) {
			if slices.ContainsFunc(c.inputs, func(x T) bool { return x.Size() > 20_000 }) {
				continue
			}
			// A second output often serves only the gradient.
			f := func(xs ...T) []T { return c.run(xs...)[:1] }
			open, calls := []any{}, [][]T{c.inputs}
			if len(c.inputs) > 0 && c.inputs[0].Rank() > 0 && c.inputs[0].Dim(0) > 1 {
				var shorter []T
				if open, shorter = c.opened(c.inputs[0].Dim(0)); tensor.Try(func() { f(shorter...) }) == nil {
					calls = append(calls, shorter)
				}
			}
			fn, err := graph.Trace(f, open...)
			if err != nil || len(open) == 0 {
				open, _ = c.opened(-1)
				fn, calls = must(graph.Trace(f, open...)), calls[:1]
			}
			job, err := jobs.add(fmt.Sprint(c.Op, c.In), fn, f, calls...)
			if err != nil {
				isError(t, err, status.Unimplemented, c.Op.Name()+" (")
				continue
			}
			job.tolerance, job.mayLackKernel = max(c.Tolerance(job.want[0][0].DType()), opsample.Tolerance(dtype)), dtype == tensor.Float64
		}
	}
	if len(jobs.list) < len(backend.Defs()) {
		t.Errorf("only %d calls were written", len(jobs.list))
	}
	jobs.run()
}

func TestWhatONNXLacksIsRefusedAllAtOnce(t *testing.T) {
	path, dropout := filepath.Join(t.TempDir(), "model.onnx"), nn.Dropout(0.5)
	err := must(graph.TraceBatched(func(x T) T { return dropout.Forward(x).CumProd(0).LogGamma() }, floats(1))).Save(path)
	for _, text := range []string{"RandomUniform (", "nn.SetTraining(model, false)", "CumProd (", "LogGamma (", "onnxwrite_test.go, line"} {
		isError(t, err, status.Unimplemented, text)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a file was written")
	}
}

func TestWrittenONNXIsReadBack(t *testing.T) {
	for _, c := range openCases() {
		if testing.Short() && c.name != "GPT" {
			continue
		}
		must(0, c.trace(t, c.f).Save("mem://written.onnx"))
		loaded := must(graph.Load("mem://written.onnx"))
		for _, x := range c.inputs {
			same(t, c.name, loaded.Call(x)[0], c.f(x), 1e-4)
		}
	}
}
