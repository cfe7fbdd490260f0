package onnxread_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/hf"
)

var keptCases = flag.String("cases", "", "a folder in which the cases from ONNX Runtime are kept between runs")

func python(t testing.TB, arguments ...string) string {
	command := exec.Command(peer.Python(t, "onnx", "onnxruntime", "torch"), append([]string{filepath.Join("testdata", "cases.py")}, arguments...)...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// casesOf returns the folders of a group of the cases that testdata/cases.py writes.
func casesOf(t testing.TB, group string) []string {
	root := t.TempDir()
	if *keptCases != "" {
		root = filepath.Join(*keptCases, group)
	}
	if kept, _ := filepath.Glob(filepath.Join(root, "*")); len(kept) > 0 {
		return kept
	}
	err := os.MkdirAll(root, 0o777)
	if err == nil && group == "minilm" {
		if err = os.Mkdir(filepath.Join(root, group), 0o777); err == nil {
			err = vfs.Copy(vfs.Join(peer.HubWeights(t, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "onnx", "model.onnx"), filepath.Join(root, group, "model.onnx"))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	python(t, root, group)
	folders, _ := filepath.Glob(filepath.Join(root, "*"))
	return folders
}

func mustLoad(t testing.TB, elements ...string) *graph.Function {
	t.Helper()
	fn, err := graph.Load(filepath.Join(elements...))
	if err != nil {
		t.Fatal(err)
	}
	return fn
}

// The node tests try few combinations of attributes, few old opsets, and no whole model.
func TestAgreesWithONNXRuntime(t *testing.T) {
	for _, group := range []string{"ops", "pytorch", "minilm"} {
		t.Run(group, func(t *testing.T) {
			if group == "ops" {
				poison(t)
			}
			for _, folder := range casesOf(t, group) {
				if err := runCase(t, folder, 0, 1e-4); err != nil {
					t.Errorf("%s: %v", filepath.Base(folder), err)
				} else if group == "ops" {
					runsWithOpenLengths(t, folder, 0, 1e-4)
				} else {
					checkConverted(t, folder)
				}
			}
		})
	}
}

// checkConverted saves a model in our own format, which traces it with open lengths, and runs that on its last data set.
func checkConverted(t *testing.T, folder string) {
	path, sets := filepath.Join(t.TempDir(), "model.fn"), dataSets(t, folder)
	if err := mustLoad(t, folder, "model.onnx").Save(path); err != nil {
		t.Errorf("%s: %v", filepath.Base(folder), err)
		return
	}
	set := sets[len(sets)-1]
	if wrong := difference(mustLoad(t, path).Call(tensorsOf(t, set, "input")...), tensorsOf(t, set, "output"), 0, 1e-4); wrong != "" {
		t.Errorf("%s, converted: %s", filepath.Base(folder), wrong)
	}
}

// BenchmarkBesideONNXRuntime reports the best time of a compiled model, and that over ONNX Runtime's best.
func BenchmarkBesideONNXRuntime(b *testing.B) {
	for _, folder := range append(casesOf(b, "minilm"), casesOf(b, "pytorch")...) {
		name := filepath.Base(folder)
		if name != "minilm" && name != "resnet18" && name != "lstm" {
			continue
		}
		predict := graph.Compile(mustLoad(b, folder, "model.onnx").Call)
		for _, set := range dataSets(b, folder) {
			inputs := tensorsOf(b, set, "input")
			b.Run(name+"/"+strings.ReplaceAll(strings.Trim(fmt.Sprint(inputs[0].Shape()), "[]"), " ", "x"), func(b *testing.B) {
				theirs, err := strconv.ParseFloat(python(b, set, "time"), 64)
				if err != nil {
					b.Fatal(err)
				}
				predict(inputs...)
				ours := math.Inf(1)
				for b.Loop() {
					start := time.Now()
					predict(inputs...)
					tensor.Sync()
					ours = min(ours, time.Since(start).Seconds())
				}
				b.ReportMetric(ours*1e3, "best-ms")
				b.ReportMetric(ours/theirs, "ratio")
			})
		}
	}
}
