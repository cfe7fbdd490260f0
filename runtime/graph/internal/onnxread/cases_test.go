package onnxread_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

// poison has buffers filled with NaN when they are made and freed, for the rest of a test.
func poison(t *testing.T) {
	alloc.Poison.Store(true)
	t.Cleanup(func() { alloc.Poison.Store(false) })
}

// A case is a folder as ONNX's own tests have it: model.onnx, and test_data_set_N with input_I.pb and output_I.pb.

// dataSets returns the folders of a case's inputs and outputs.
func dataSets(t testing.TB, folder string) []string {
	sets, _ := filepath.Glob(filepath.Join(folder, "test_data_set_*"))
	if len(sets) == 0 {
		t.Fatalf("%s has no data", folder)
	}
	return sets
}

// tensorsOf reads the inputs or the outputs of a data set.
func tensorsOf(t testing.TB, set, kind string) (all []T) {
	for i := 0; ; i++ {
		file, err := os.ReadFile(filepath.Join(set, fmt.Sprintf("%s_%d.pb", kind, i)))
		if err != nil {
			return all
		}
		stored, err := onnxpb.DecodeTensor(file)
		if err != nil {
			t.Fatal(err)
		}
		x, err := tensorbytes.Fill(stored.Type.DType(), stored.Shape, func(data []byte) error {
			copy(data, stored.Data)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, x)
	}
}

// difference says how results differ from those wanted, or returns "".
func difference(got, want []T, relative, absolute float64) string {
	if len(got) != len(want) {
		return fmt.Sprintf("%d outputs, want %d", len(got), len(want))
	}
	for i, w := range want {
		g := got[i]
		if g.DType() != w.DType() || !g.Shape().Equal(w.Shape()) {
			return fmt.Sprintf("output %d is %v%v, want %v%v", i, g.DType(), g.Shape(), w.DType(), w.Shape())
		}
		tolerance, isFloat := map[tensor.DType]float64{tensor.Float64: relative, tensor.Float32: relative, tensor.Float16: 2e-3, tensor.BFloat16: 1.0 / 64}[w.DType()]
		if !isFloat {
			if !g.Equal(w).All().Bools()[0] {
				return fmt.Sprintf("output %d is %v, want %v", i, g, w)
			}
			continue
		}
		ours := g.Float64s()
		for j, theirs := range w.Float64s() {
			near := math.Abs(ours[j]-theirs) <= absolute+tolerance*math.Abs(theirs) && !math.IsInf(theirs, 0)
			if !near && ours[j] != theirs && !(math.IsNaN(ours[j]) && math.IsNaN(theirs)) {
				return fmt.Sprintf("element %d of output %d is %v, want %v", j, i, ours[j], theirs)
			}
		}
	}
	return ""
}
