package nn_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func needError(t *testing.T, phrase string, f func()) {
	t.Helper()
	if err := tensor.Try(f); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func residual(inner nn.Layer) *nn.FuncLayer {
	return nn.Func(func(x T) T { return x.Add(inner.Forward(x)) })
}

func trainOnce(model nn.Layer, params []T) {
	optim.SGD(params, 0.1).Minimize(func() T { return model.Forward(tensor.Ones(2, 4)).Sum() })
}

func TestTrainingWithoutACapturedLayerIsAnError(t *testing.T) {
	for name, wrap := range map[string]func(nn.Layer) nn.Layer{
		"a closure":      func(l nn.Layer) nn.Layer { return residual(l) },
		"a method value": func(l nn.Layer) nn.Layer { return nn.Func(l.Forward) },
		"twice over":     func(l nn.Layer) nn.Layer { return residual(residual(l)) },
		"Recompute":      func(l nn.Layer) nn.Layer { return nn.Func(gradients.Recompute(l.Forward)) },
		"Compile":        func(l nn.Layer) nn.Layer { return nn.Func(graph.Compile(l.Forward)) },
		"made each time": func(nn.Layer) nn.Layer { return nn.Func(func(x T) T { return nn.Linear(4, 4).Forward(x) }) },
	} {
		t.Run(name, func(t *testing.T) {
			head := nn.Linear(4, 1)
			model, before := nn.Sequential(wrap(nn.Linear(4, 4)), head), gradients.Stop(head.Weight)
			needError(t, "Holding", func() { trainOnce(model, nn.Params(model)) })
			torchtest.Near(t, "the weights", head.Weight, before, 0)
		})
	}
}

func TestACapturedLayerThatIsAccountedFor(t *testing.T) {
	for name, c := range map[string]struct {
		trains bool
		run    func(inner *nn.LinearLayer, model *nn.SequentialLayer)
	}{
		"by Holding": {true, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			model.Layers[0] = residual(inner).Holding(inner)
			trainOnce(model, nn.Params(model))
			if paths := fmt.Sprint(slices.Sorted(maps.Keys(nn.State(model)))); paths != "[0.0.Bias 0.0.Weight 1.Bias 1.Weight]" {
				t.Error("the paths are", paths)
			}
		}},
		"elsewhere in the model": {true, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			trainOnce(model, nn.Params([]nn.Layer{model, inner}))
		}},
		"by hand": {true, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			trainOnce(model, append(nn.Params(model), inner.Weight, inner.Bias))
		}},
		"among the sources": {false, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			gradients.ValueAndGrad(func() T { return model.Forward(tensor.Ones(2, 4)) }, append(nn.Params(model), inner.Weight, inner.Bias)...)
		}},
		"by another optimiser": {false, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			optim.SGD([]T{inner.Weight, inner.Bias}, 0.1)
			trainOnce(model, nn.Params(model))
		}},
		"frozen": {false, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			inner.Weight.SetTrainable(false)
			inner.Bias.SetTrainable(false)
			trainOnce(model, nn.Params(model))
		}},
		"stopped": {false, func(inner *nn.LinearLayer, model *nn.SequentialLayer) {
			model.Layers[0] = nn.Func(func(x T) T { return gradients.Stop(inner.Forward(x)) })
			trainOnce(model, nn.Params(model))
		}},
		"only the head trains": {false, func(_ *nn.LinearLayer, model *nn.SequentialLayer) {
			trainOnce(model, nn.Params(model.Layers[1]))
		}},
		"only the input is differentiated": {false, func(_ *nn.LinearLayer, model *nn.SequentialLayer) {
			nn.Params(model)
			gradients.Grad(model.Forward)(tensor.Ones(2, 4))
		}},
	} {
		inner := nn.Linear(4, 4)
		before := inner.Weight.Sum().Item()
		if err := tensor.Try(func() { c.run(inner, nn.Sequential(residual(inner), nn.Linear(4, 1))) }); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if trained := inner.Weight.Sum().Item() != before; trained != c.trains {
			t.Errorf("%s: trained is %v", name, trained)
		}
	}
	needError(t, "Holding: a func(", func() { nn.Func(T.Exp).Holding(T.Exp) })
}

func TestACapturedLayerFollowsTheMode(t *testing.T) {
	dropout, x := nn.Dropout(1), tensor.Ones(3)
	model := nn.Sequential(residual(nn.Func(dropout.Forward)))
	for _, training := range []bool{false, true, false} {
		nn.SetTraining(model, training)
		if dropped := model.Forward(x).Sum().Item() == 3; dropped != training {
			t.Errorf("with training %v, dropped is %v", training, dropped)
		}
	}
	nn.SetTraining(dropout, true)
	torchtest.Near(t, "with a mode of its own", model.Forward(x), x, 0)
}

// A hider is a model that reaches a layer in ways that reflection cannot follow.
type hider struct {
	head    *nn.LinearLayer
	visible nn.Layer
	apply   func(T) T
	queue   chan nn.Layer
	byName  sync.Map
	current atomic.Pointer[nn.Layer]
}

var hidingPlaces = map[string]func(*hider, nn.Layer){
	"apply":   func(m *hider, l nn.Layer) { m.apply = l.Forward },
	"queue":   func(m *hider, l nn.Layer) { m.queue = make(chan nn.Layer, 1); m.queue <- l },
	"byName":  func(m *hider, l nn.Layer) { m.byName.Store("inner", l) },
	"current": func(m *hider, l nn.Layer) { m.current.Store(&l) },
}

func TestTrainingWithoutAHiddenLayerIsAnError(t *testing.T) {
	for field, hide := range hidingPlaces {
		model, inner := &hider{head: nn.Linear(4, 1)}, nn.Linear(4, 4)
		hide(model, inner)
		whole := nn.Sequential(inner, model.head)
		needError(t, "the model's field "+field, func() { trainOnce(whole, nn.Params(model)) })
		model.visible = inner
		trainOnce(whole, nn.Params(model))
	}
	// A model that can hide nothing may be trained on top of another.
	model := &hider{head: nn.Linear(4, 1), visible: nn.Func(T.Exp)}
	trainOnce(nn.Sequential(nn.Linear(4, 4), model.head), nn.Params(model))
}

func TestEvaluatingWithoutAHiddenLayerIsAnError(t *testing.T) {
	for field, hide := range hidingPlaces {
		model, dropout, other, x := new(hider), nn.Dropout(1), nn.Dropout(1), tensor.Ones(3)
		hide(model, dropout)
		nn.Params(other)
		nn.SetTraining(model, false)
		needError(t, "hidden in the field "+field, func() { dropout.Forward(x) })
		torchtest.Near(t, "another model's", other.Forward(x), tensor.Zeros(3), 0)
		torchtest.Near(t, "a newer one", nn.Dropout(1).Forward(x), tensor.Zeros(3), 0)
		nn.SetTraining(model, true)
		torchtest.Near(t, "in training", dropout.Forward(x), tensor.Zeros(3), 0)
	}
}
