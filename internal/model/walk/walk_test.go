package walk_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type task int

func (task) String() string { return "named" }

// Stored checkpoints have these paths as their keys.
func TestPaths(t *testing.T) {
	w := func() *tensor.Tensor { return tensor.Variable(tensor.Ones()) }
	type heads struct{ Promoted map[task]any }
	model := &struct {
		Body     nn.Layer
		Numbered map[int]any
		Exported map[task]any
		hidden   map[task]any
		heads
		opt   *optim.Optimizer
		Again []any
	}{
		Body: nn.Sequential(nn.ReLU(), nn.Linear(1, 1, nn.NoBias())), Numbered: map[int]any{10: w(), 2: w()},
		Exported: map[task]any{1: w()}, hidden: map[task]any{1: w()}, heads: heads{map[task]any{1: w()}},
		opt: optim.SGD([]*tensor.Tensor{w()}, 1),
	}
	model.Again = []any{model, model.Body, model.Numbered[2], tensor.Ones()}
	var paths []string
	walk.Pointers("test", model, func(path string, pointer any) {
		if _, ok := pointer.(*tensor.Tensor); ok {
			paths = append(paths, path)
		}
	})
	if got := fmt.Sprint(paths); got != "[Body.1.Weight Numbered.2 Numbered.10 Exported.named hidden.1 heads.Promoted.named]" {
		t.Error("got", got)
	}
}

func TestStoreWritesThroughCopies(t *testing.T) {
	type pair struct{ a, b int }
	model := &struct {
		byName map[string]any
		boxed  any
	}{map[string]any{"x": pair{1, 2}}, [1]pair{{3, 4}}}
	walk.Model(walk.Node{Value: reflect.ValueOf(model)}, func(at *walk.Place) bool {
		if at.CanInt() {
			at.Store(reflect.ValueOf(int(at.Int()) * 10))
		}
		return true
	})
	if got := fmt.Sprint(*model); got != "{map[x:{10 20}] [{30 40}]}" {
		t.Error("got", got)
	}
}

// graph.Compile takes its arguments apart on every call.
func TestPartsOfASliceCostNoAllocation(t *testing.T) {
	n, found := walk.Node{Value: reflect.ValueOf([]*tensor.Tensor{tensor.Ones()})}, 0
	allocations := testing.AllocsPerRun(1, func() {
		for range n.Parts() {
			found++
		}
	})
	if allocations > 0 || found != 2 {
		t.Errorf("%v allocations for %d parts", allocations, found)
	}
}
