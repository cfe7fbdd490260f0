package nn_test

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestSequentialWritesOverNoInputThatIsStillWanted(t *testing.T) {
	linear, x := nn.Linear(8, 100), tensor.Randn(100, 8)
	model, hidden := nn.Sequential(linear, nn.ReLU(), nn.Tanh()), linear.Forward(x)
	same := func(name string, got, want *tensor.Tensor) {
		if got.Equal(want).All().Item() != 1 {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	same("the output", model.Forward(x), hidden.ReLU().Tanh())
	same("the output of activations alone", nn.Sequential(nn.ReLU(), nn.Tanh()).Forward(hidden), hidden.ReLU().Tanh())
	same("their input", hidden, linear.Forward(x))
	same("a captured input", nn.Capture(model, func() *tensor.Tensor { return model.Forward(x) }, "1").At("1").Input, hidden)
}
