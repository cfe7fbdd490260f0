package nn_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	tensor.Seed(1)
	os.Exit(m.Run())
}

// spy embeds a built-in layer, but is user code, so what it sees must stay valid.
type spy struct {
	*nn.LinearLayer
	seen T
}

func (s *spy) Forward(x T) T {
	s.seen = x
	return s.LinearLayer.Forward(x)
}

func TestUserLayersKeepWhatTheySee(t *testing.T) {
	s := &spy{LinearLayer: nn.Linear(2, 2)}
	model := nn.Sequential(nn.ReLU(), nn.ReLU(), nn.Sequential(s, nn.Tanh()), nn.GELU())
	gradients.Grad(model.Forward)(tensor.Ones(1, 2))
	torchtest.Near(t, "the input", s.seen, tensor.Ones(1, 2), 0)
}

func ExampleParams() {
	type model struct {
		body  nn.Layer
		heads map[string]*nn.LinearLayer
		Scale *tensor.Tensor
		self  *model
	}
	shared := nn.Linear(4, 4)
	m := &model{
		body:  nn.Sequential(shared, nn.ReLU(), shared),
		heads: map[string]*nn.LinearLayer{"b": nn.Linear(4, 1, nn.NoBias()), "a": nn.Linear(4, 2, nn.NoBias())},
		Scale: tensor.Variable(tensor.Ones()),
	}
	m.self = m
	for _, param := range nn.Params(m) {
		fmt.Println(param.Name(), param.Shape())
	}
	// Output:
	// body.0.Weight [4 4]
	// body.0.Bias [4]
	// heads.a.Weight [2 4]
	// heads.b.Weight [1 4]
	// Scale []
}
