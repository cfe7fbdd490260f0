package graph_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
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
	for _, f := range []func(T) T{func(x T) T { return x.Div(x.Dim(0)) }, func(x T) T { return x.Slice(0, 0, min(32, x.Dim(0))) }} {
		isError(t, errorOf(graph.TraceBatched(f, floats(1))), status.InvalidArgument, "batch size")
	}
	branching := must(graph.Trace(func(x T) T { return graph.Cond(x.IsNaN(), x.Abs, x.Neg) }, floats(1)))
	prints(t, branching.Call(floats(2)), "[[-2]]")
	isError(t, branching.Save(path), status.Unimplemented, "Cond")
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
	for i := range good {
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
	isError(t, edited(`[[2,0]]`, `[[3,0]]`), status.InvalidArgument, "cycle")
	isError(t, edited(`"shape":[2]`, `"shape":[9]`), status.InvalidArgument, "lacks the data")
	isError(t, edited("GONABLAF\x01", "GONABLAF\x02"), status.Unimplemented, "version is 2")
}
