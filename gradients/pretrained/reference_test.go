package pretrained_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gonabla/gonabla/gradients/pretrained"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type (
	T       = *tensor.Tensor
	tensors = map[string]T
	object  = map[string]any
)

// reference is the one Python process of all the tests, since transformers takes seconds to import.
var reference struct {
	command  *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	tensor.Seed(1)
	code := m.Run()
	if reference.command != nil {
		reference.requests.Close()
		_ = reference.command.Wait() // the tests have reported any failure
	}
	os.Exit(code)
}

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// ask calls a function of testdata/reference.py.
func ask(t *testing.T, request ...any) []string {
	t.Helper()
	if reference.command == nil {
		command := exec.Command(peer.Python(t, "torch", "transformers", "PIL"), "testdata/reference.py")
		requests, err := command.StdinPipe()
		check(t, err)
		answers, err := command.StdoutPipe()
		check(t, err)
		command.Stderr = os.Stderr
		check(t, command.Start())
		reference.command, reference.requests, reference.answers = command, requests, bufio.NewReader(answers)
	}
	check(t, json.NewEncoder(reference.requests).Encode(request))
	line, err := reference.answers.ReadBytes('\n')
	check(t, err)
	var answer struct {
		Result []string
		Error  string
	}
	if check(t, json.Unmarshal(line, &answer)); answer.Error != "" {
		t.Fatal(answer.Error)
	}
	return answer.Result
}

func writeTensors(t testing.TB, path string, values tensors) {
	t.Helper()
	file, err := os.Create(path)
	check(t, err)
	check(t, safetensors.Write(file, values, nil))
	check(t, file.Close())
}

// runReference returns what transformers gives for some inputs, and the keys that it complains of.
func runReference(t *testing.T, model string, inputs tensors, tokens int) (outputs tensors, complaints []string) {
	t.Helper()
	folder := t.TempDir()
	in, out := filepath.Join(folder, "in.safetensors"), filepath.Join(folder, "out.safetensors")
	writeTensors(t, in, inputs)
	complaints = ask(t, "run", model, in, out, tokens)
	check(t, safetensors.WithWeights(out, func(file *safetensors.File) (err error) {
		outputs, err = file.ReadAll()
		return err
	}))
	return outputs, complaints
}

func load(t testing.TB, uri string, options ...pretrained.Option) *pretrained.Model {
	t.Helper()
	model, err := pretrained.Load(uri, options...)
	check(t, err)
	return model
}

// needClose demands that no element be off by more than the limit, and returns the greatest difference.
func needClose(t *testing.T, what string, got, want T, limit float64) float64 {
	t.Helper()
	if !got.Shape().Equal(want.Shape()) {
		t.Fatalf("%s: the shape is %v, want %v", what, got.Shape(), want.Shape())
	}
	difference := got.Sub(want).Abs().Max().Item()
	if !(difference <= limit) {
		t.Errorf("%s: off by %.3g, in values of up to %.3g", what, difference, want.Abs().Max().Item())
	}
	return difference
}
