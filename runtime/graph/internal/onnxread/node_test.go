package onnxread_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Each of the node tests that ship in the onnx package must pass, op by op and compiled, or be refused.
func TestONNXNodeTests(t *testing.T) {
	poison(t)
	const locate = "import importlib.util; print(importlib.util.find_spec('onnx').origin)"
	origin, err := exec.Command(peer.Python(t, "onnx"), "-c", locate).Output()
	if err != nil {
		t.Fatal(err)
	}
	folders, _ := filepath.Glob(filepath.Join(filepath.Dir(strings.TrimSpace(string(origin))), "backend", "test", "data", "node", "*"))
	passed, open, counted := 0, 0, 0
	for _, folder := range folders {
		name := filepath.Base(folder)
		numeric := isNumeric(t, folder)
		if numeric {
			counted++
		}
		switch err := runCase(t, folder, 1e-3, 1e-6); {
		case err == nil && numeric:
			if passed++; runsWithOpenLengths(t, folder, 1e-3, 1e-6) {
				open++
			}
		case err == nil:
		case status.CodeOf(err) != status.Unimplemented:
			t.Errorf("%s: %v", name, err)
		case numeric:
			t.Logf("%s is refused: %s", name, err.Error()[strings.LastIndex(err.Error(), ": ")+2:])
		}
	}
	t.Logf("%d of %d pass, and %d of those with open lengths too", passed, counted, open)
	if counted < 1400 || passed*100 < counted*95 {
		t.Error("too few pass")
	}
}

// isNumeric reports whether a case has only ops of the default domain, and inputs and outputs of our numeric dtypes.
func isNumeric(t *testing.T, folder string) bool {
	g := decoded(t, folder).Graph
	return !slices.ContainsFunc(slices.Concat(g.Inputs, g.Outputs), func(v onnxpb.Value) bool { return v.Type.DType() == 0 }) &&
		!slices.ContainsFunc(g.Nodes, func(n *onnxpb.Node) bool { return n.Domain != "" })
}

// runCase returns the error of a case that does not load or run. It fails the test if a result is wrong.
func runCase(t *testing.T, folder string, relative, absolute float64) error {
	fn, err := graph.Load(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	return check(t, fn, folder, relative, absolute)
}

func check(t *testing.T, fn *graph.Function, folder string, relative, absolute float64) error {
	compiled := graph.Compile(fn.Call)
	return tensor.Try(func() {
		for _, set := range dataSets(t, folder) {
			inputs, want := tensorsOf(t, set, "input"), tensorsOf(t, set, "output")
			if wrong := difference(fn.Call(inputs...), want, relative, absolute); wrong != "" {
				t.Errorf("%s, %s: %s", filepath.Base(folder), filepath.Base(set), wrong)
			} else if wrong := difference(compiled(inputs...), want, relative, absolute); wrong != "" {
				t.Errorf("%s, %s, compiled: %s", filepath.Base(folder), filepath.Base(set), wrong)
			}
		}
	})
}

// runsWithOpenLengths traces a case with every length of its first input open, and the other inputs fixed.
// That may be refused, but must not give a wrong result.
func runsWithOpenLengths(t *testing.T, folder string, relative, absolute float64) bool {
	set := dataSets(t, folder)[0]
	inputs, model := tensorsOf(t, set, "input"), decoded(t, folder)
	if len(inputs) == 0 || inputs[0].Size() == 0 {
		return false
	}
	var names []string
	for axis := range model.Graph.Inputs[0].Shape {
		names, model.Graph.Inputs[0].Shape[axis].Length = append(names, "axis"+strconv.Itoa(axis)), -1
	}
	fn, err := graph.Load(write(t, t.TempDir(), "open.onnx", model.Encode()))
	if err != nil {
		t.Fatal(err)
	}
	traced, err := graph.Trace(func(x T) []T { return fn.Call(append([]T{x}, inputs[1:]...)...) }, graph.Open(inputs[0], names...))
	if err != nil {
		return false
	}
	var wrong string
	if err := tensor.Try(func() { wrong = difference(traced.Call(inputs[0]), tensorsOf(t, set, "output"), relative, absolute) }); err != nil || wrong != "" {
		t.Errorf("%s, with open lengths: %s %v", filepath.Base(folder), wrong, err)
	}
	return true
}

func decoded(t *testing.T, folder string) *onnxpb.Model {
	file, err := os.ReadFile(filepath.Join(folder, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	model, err := onnxpb.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	return model
}
