package nn_test

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestAShapeErrorNamesItsLayer(t *testing.T) {
	misfit := nn.Func(func(x *tensor.Tensor) *tensor.Tensor { return x.MatMul(x) })
	for want, model := range map[string]nn.Layer{
		"(in layer 2 of the Sequential, Linear)":   nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(5, 1)),
		"(in layer 1.1 of the Sequential, Linear)": nn.Sequential(nn.Linear(3, 4), nn.Sequential(nn.ReLU(), nn.Linear(5, 1)), nn.ReLU()),
		"(in layer 2 of the Sequential, Func)":     nn.Sequential(nn.Linear(3, 4), nn.ReLU(), misfit),
	} {
		err := tensor.Try(func() { model.Forward(tensor.Ones(2, 3)) })
		if status.CodeOf(err) != status.InvalidArgument || !strings.HasSuffix(err.Error(), want) || strings.Count(err.Error(), "in layer") != 1 {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
