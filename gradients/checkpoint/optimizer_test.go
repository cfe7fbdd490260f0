package checkpoint_test

import (
	"path/filepath"
	"testing"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A tuning is a model whose first two layers begin frozen.
type tuning struct {
	model *nn.SequentialLayer
	opt   *optim.Optimizer
	state checkpoint.State
}

func newTuning(withModel bool, params func(model any) []*tensor.Tensor) tuning {
	tensor.Seed(1)
	model := nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 2))
	nn.Freeze(model, "0", "1")
	opt := optim.Adam(params(model), 0.1)
	state := checkpoint.State{"opt": opt}
	if withModel {
		state["model"] = model
	}
	return tuning{model, opt, state}
}

func (f tuning) train(thawed ...string) *tensor.Tensor {
	loss := func() *tensor.Tensor { return f.model.Forward(tensor.Ones(1, 2)).Square().Sum() }
	nn.Freeze(f.model)
	nn.Unfreeze(f.model, append(thawed, "2")...)
	for range 3 {
		f.opt.Minimize(loss)
	}
	return loss()
}

func TestTrainingResumesOnEitherSideOfAThaw(t *testing.T) {
	succeed := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	headAlone := func(model any) []*tensor.Tensor { return nn.ParamsAt(model, "2") }
	for _, withModel := range []bool{true, false} {
		for _, thawed := range [][]string{nil, {"1"}, {"0", "1"}} {
			folder, first := t.TempDir(), newTuning(withModel, nn.Params)
			succeed(checkpoint.Save(folder, first.state))
			first.train(thawed...)
			succeed(checkpoint.Save(folder, first.state, checkpoint.Keep(1)))
			if files, _ := checkpoint.List(folder); len(files) != 1 {
				t.Errorf("a thaw began another run: %v", files)
			}
			want := first.train("0", "1")
			second := newTuning(withModel, nn.Params)
			succeed(checkpoint.Load(folder, second.state))
			torchtest.Near(t, "in another process", second.train("0", "1"), want, 0)
			if withModel {
				succeed(checkpoint.Load(folder, first.state))
				torchtest.Near(t, "after going back", first.train("0", "1"), want, 0)
			}
		}

		// nn.Params once left frozen variables out.
		file, old, current := filepath.Join(t.TempDir(), "old.safetensors"), newTuning(withModel, headAlone), newTuning(withModel, nn.Params)
		old.train()
		succeed(checkpoint.Save(file, old.state))
		succeed(checkpoint.Load(file, current.state))
		torchtest.Near(t, "from a shorter list", current.train(), old.train(), 0)
	}
}
