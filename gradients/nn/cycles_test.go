package nn_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestASequentialThatHoldsItself(t *testing.T) {
	direct, indirect := nn.Sequential(nn.ReLU()), nn.Sequential(nn.Linear(2, 2))
	direct.Layers = append(direct.Layers, direct)
	indirect.Layers = append(indirect.Layers, nn.Sequential(nn.Tanh(), indirect))
	for _, model := range []nn.Layer{direct, indirect, nn.Sequential(nn.ReLU(), direct)} {
		needError(t, "holds itself", func() { model.Forward(tensor.Ones(1, 2)) })
		needError(t, "Params: a Sequential holds itself", func() { nn.Params(model) })
		needError(t, "holds itself", func() { nn.State(model) })
		if text := fmt.Sprintf("%v %+v %#v", model, model, model); !strings.Contains(text, "Layers") {
			t.Error("it prints as", text)
		}
	}
}

func TestACycleThroughOtherLayers(t *testing.T) {
	type embedding struct{ nn.Layer }
	for _, wrap := range []func(nn.Layer) nn.Layer{
		func(l nn.Layer) nn.Layer { return nn.Func(l.Forward) },
		func(l nn.Layer) nn.Layer { return &embedding{l} },
	} {
		model := nn.Sequential(nn.ReLU(), nn.Tanh())
		model.Layers = append(model.Layers, wrap(model))
		needError(t, "seems to hold itself", func() { model.Forward(tensor.Ones(2)) })
	}
}

func TestSharingAndRecursionAreNoCycle(t *testing.T) {
	shared := nn.Sequential(nn.Func(func(x T) T { return x.Add(1) }))
	var model nn.Layer
	model = nn.Sequential(shared, shared, nn.Func(func(x T) T {
		if x.Item() < 1000 {
			return model.Forward(x)
		}
		return x
	}))
	torchtest.Near(t, "the result", model.Forward(tensor.Zeros()), tensor.Full(1000.0), 0)
}
