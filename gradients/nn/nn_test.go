package nn_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/alloc"
	"github.com/gonabla/gonabla/internal/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	tensor.Seed(1)
	os.Exit(m.Run())
}

func TestAgreesWithPyTorch(t *testing.T) {
	linear := func(x, w, b T) T { return (&nn.LinearLayer{Weight: w, Bias: b}).Forward(x) }
	torchtest.Compare(t, "F.linear(a, b, c)", linear, tensor.Randn(2, 5, 3), tensor.Randn(4, 3), tensor.Randn(4))
	torchtest.Compare(t, "a.relu().tanh().flatten(1)", nn.Sequential(nn.ReLU(), nn.Tanh(), nn.Flatten()).Forward, tensor.Randn(2, 5, 3))
	loss := func(logits, labels T) T { return nn.CrossEntropy(logits, labels) }
	torchtest.Compare(t, "F.cross_entropy(a.mT, b.long())", loss, tensor.Randn(2, 5, 11).Mul(9), tensor.RandInt(11, 2, 5).As(tensor.Uint8))
}

func TestLinearStartsAsInPyTorch(t *testing.T) {
	weight := nn.Linear(400, 100).Weight
	if largest, spread := weight.Abs().Max().Item(), weight.Std().Item(); largest > 0.05 || math.Abs(spread-0.05/math.Sqrt(3)) > 1e-3 {
		t.Errorf("the weights reach %v, with a deviation of %v", largest, spread)
	}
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

func TestMisuse(t *testing.T) {
	for want, misuse := range map[string]func(){
		"Linear: the input has shape [2 5], but a weight of shape [4 3]": func() { nn.Linear(3, 4).Forward(tensor.Ones(2, 5)) },
		"CrossEntropy: label 2, at position 2, is out of range":          func() { nn.CrossEntropy(tensor.Ones(3, 2), tensor.Arange(3)) },
		"CrossEntropy: logits of shape [3 2] need labels of shape [3]":   func() { nn.CrossEntropy(tensor.Ones(3, 2), tensor.Full(0, 3, 1)) },
		"CrossEntropy: labels must be integers":                          func() { nn.CrossEntropy(tensor.Ones(3, 2), tensor.Ones(3)) },
		`CrossEntropy: option "NoBias" does not apply`:                   func() { nn.CrossEntropy(nil, nil, nn.NoBias()) },
	} {
		if err := tensor.Try(misuse); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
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
