package nn_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A tangle holds its layers in every way that a model can.
type tangle struct {
	opt    *optim.Optimizer
	shared [2]*nn.LinearLayer
	byName map[string]any
	noise  struct{ nn.Mode }
	self   *tangle
}

func newTangle() *tangle {
	linear := nn.Linear(2, 2, nn.NoBias())
	m := &tangle{shared: [2]*nn.LinearLayer{linear, linear}, byName: map[string]any{"norm": nn.BatchNorm(2), "none": nil}}
	m.self, m.byName["loop"] = m, m.byName
	m.opt = optim.Adam(nn.Params(m), 0.1)
	return m
}

func (m *tangle) step() T {
	x := tensor.Of([][]float32{{1, 2}, {3, 5}, {0, -1}})
	return m.opt.Minimize(func() T { return nn.MSE(m.byName["norm"].(nn.Layer).Forward(m.shared[1].Forward(x)), x) })
}

func sameState(t *testing.T, model any, want map[string]T) {
	t.Helper()
	for path, got := range nn.State(model) {
		torchtest.Near(t, path, got, want[path], 0)
	}
}

func TestStateIsASnapshot(t *testing.T) {
	m, other := newTangle(), newTangle()
	m.step()
	state := nn.State(m)
	want := "[byName.norm.Bias byName.norm.RunningMean byName.norm.RunningVar byName.norm.Weight shared.0.Weight]"
	if got := fmt.Sprint(slices.Sorted(maps.Keys(state))); got != want {
		t.Errorf("the paths are %s, want %s", got, want)
	}
	loss := m.step()
	if err := nn.SetState(other, state); err != nil {
		t.Fatal(err)
	}
	sameState(t, other, state)
	torchtest.Near(t, "the next loss", other.step(), loss, 0)
}

func TestSetStateIsAllOrNothing(t *testing.T) {
	m := newTangle()
	before, state := nn.State(m), nn.State(newTangle())
	delete(state, "byName.norm.Bias")
	state["byName.norm.Weight"], state["extra"] = tensor.Ones(1), tensor.Ones()
	want := `SetState: "byName.norm.Bias" is missing; "byName.norm.Weight" is float32[1], but its variable is float32[2]; "extra" names no variable`
	if err := nn.SetState(m, state); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	sameState(t, m, before)

	a, b := tensor.Variable(tensor.Full(1.0)), tensor.Variable(tensor.Full(2.0))
	if err := nn.SetState([]T{a, b}, map[string]T{"0": b, "1": a}); err != nil || a.Item() != 2 || b.Item() != 1 {
		t.Errorf("a swap gave %v and %v, %v", a, b, err)
	}
}

func TestSetTraining(t *testing.T) {
	m, dropout, x := newTangle(), nn.Dropout(0.25), tensor.Ones(10000)
	m.byName["dropout"] = nn.Sequential(dropout)
	y := dropout.Forward(x)
	if dropped := y.Equal(0).Mean().Item(); math.Abs(dropped-0.25) > 0.02 || y.Max().Item() != float64(float32(1/0.75)) {
		t.Errorf("%v was dropped, and the rest is %v", dropped, y.Max())
	}
	nn.SetTraining(m, false)
	torchtest.Near(t, "in evaluation", dropout.Forward(x), x, 0)
	if m.noise.Training() {
		t.Error("an embedded Mode was missed")
	}
}

func TestTrainingGoesOnAfterAMove(t *testing.T) {
	moved, stayed := newTangle(), newTangle()
	if err := nn.SetState(moved, nn.State(stayed)); err != nil {
		t.Fatal(err)
	}
	for step := range 4 {
		if step == 2 {
			nn.To(moved, "CPU:1")
		}
		torchtest.Near(t, "the loss", moved.step(), stayed.step(), 0)
	}
	for path, value := range nn.State(moved) {
		if value.Device() != "CPU:1" {
			t.Errorf("%s is on %s", path, value.Device())
		}
	}
}

func TestMisuse(t *testing.T) {
	ones, norm := tensor.Ones, nn.BatchNorm(2)
	before := nn.State(norm)
	for want, misuse := range map[string]func(){
		"Linear: the input has shape [2 5], but a weight of shape [4 3]":                                                            func() { nn.Linear(3, 4).Forward(ones(2, 5)) },
		"Conv2D: the input has shape [1 8 8], but must be [batch, heig":                                                             func() { nn.Conv2D(1, 2, 3).Forward(ones(1, 8, 8)) },
		"Conv2D: the input has shape [1 3 8 8], but its 3 channels must come last":                                                  func() { nn.Conv2D(3, 2, 3).Forward(ones(1, 3, 8, 8)) },
		"Conv1D: 3 and 4 channels cannot both be split into 2 groups":                                                               func() { nn.Conv1D(3, 4, 1, nn.Groups(2)) },
		"MaxPool2D: a window that spans 3 does not fit an axis of le":                                                               func() { nn.MaxPool2D(3).Forward(ones(1, 2, 4, 1)) },
		"LayerNorm: the input is float32[2 1], but its weight or bias":                                                              func() { nn.LayerNorm(3).Forward(ones(2, 1)) },
		"BatchNorm: training needs 2 or more values":                                                                                func() { norm.Forward(ones(1, 2)) },
		"BatchNorm: the input has shape [2 3]":                                                                                      func() { norm.Forward(ones(2, 3)) },
		"Embedding: -1, at position 1, is not an index from 0 to 2":                                                                 func() { nn.Embedding(3, 2).Forward(tensor.Of([]int{2, -1})) },
		"Take: an index, a label or a target is negative or too large":                                                              func() { graph.Compile(nn.Embedding(3, 2).Forward)(tensor.Of([]int{-100})) },
		"CrossEntropy: label -100, at position 0, is out of range for 2 classes; to leave such rows out, pass nn.IgnoreLabel(-100)": func() { nn.CrossEntropy(tensor.Ones(1, 2), tensor.Of([]int{-100})) },
		"Embedding: 3, at position 0, is not an index from 0 to 2":                                                                  func() { nn.Embedding(3, 2).Forward(tensor.Of(3)) },
		"Embedding: the indices must be":                                                                                            func() { nn.Embedding(3, 2).Forward(ones(2)) },
		"Dropout: the probability must be from 0 to 1, not 2":                                                                       func() { nn.Dropout(2) },
		"Attention: q [1 1 2 3], k [1 1 2 4] and v [1 1 2 4] do not":                                                                func() { nn.Attention(ones(1, 1, 2, 3), ones(1, 1, 2, 4), ones(1, 1, 2, 4)) },
		"Attention: the mask must be":                                                                                               func() { nn.Attention(ones(1, 1, 1, 1), ones(1, 1, 1, 1), ones(1, 1, 1, 1), nn.Mask(ones())) },
		"MultiHeadAttention: a width of 5 cannot be split among 2":                                                                  func() { nn.MultiHeadAttention(5, 2) },
		"LSTM: the input has shape [4 2], but must be [batch time":                                                                  func() { nn.LSTM(2, 3).Forward(ones(4, 2)) },
		"GRU: a state has shape [1 3], but must be [2 3]":                                                                           func() { nn.GRU(2, 3).Run(ones(2, 4, 2), ones(1, 3)) },
		"MSE: the predictions have shape [3 1] and the targets [3]":                                                                 func() { nn.MSE(ones(3, 1), ones(3)) },
		"BinaryCrossEntropy: -1, at position 1, is not a target from":                                                               func() { nn.BinaryCrossEntropy(ones(2), tensor.Of([]int{1, -1})) },
		"CrossEntropy: label 2, at position 2, is out of range":                                                                     func() { nn.CrossEntropy(ones(3, 2), tensor.Arange(3), nn.IgnoreLabel(0)) },
		"CrossEntropy: logits of shape [3 2] need labels of shape [3]":                                                              func() { nn.CrossEntropy(ones(3, 2), tensor.Full(0, 3, 1)) },
		"CrossEntropy: labels must be integers":                                                                                     func() { nn.CrossEntropy(ones(3, 2), ones(3)) },
		"CrossEntropy: the class weights have shape [3], but there are":                                                             func() { nn.CrossEntropy(ones(2), tensor.Of(0), nn.ClassWeights(ones(3))) },
		`CrossEntropy: the option NoBias does not apply`:                                                                            func() { nn.CrossEntropy(nil, nil, nn.NoBias()) },
		"Params: the model is nil":                                                                                                  func() { nn.Params(nil) },
		"State: a func(":                                                                                                            func() { nn.State(norm.Forward) },
		`State: two variables have the path "1"`:                                                                                    func() { nn.State(map[any]T{1: norm.Weight, "1": norm.Bias}) },
		"To: ":                                                                                                                      func() { nn.To(norm, "TPU:7") },
	} {
		if err := tensor.Try(misuse); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for name, layer := range sequenceLayers() {
		for _, x := range []T{nil, new(tensor.Tensor), ones(), tensor.Of([][][]string{{{"a", "b"}, {"c", "d"}}})} {
			if err := tensor.Try(func() { layer.Forward(x) }); status.CodeOf(err) != status.InvalidArgument {
				t.Errorf("%s gave %v", name, err)
			}
		}
	}
	sameState(t, norm, before)
}

func ExampleConv2D() {
	model := nn.Sequential(nn.Conv2D(3, 8, 3), nn.ReLU(), nn.MaxPool2D(2), nn.Conv2D(8, 16, 3, nn.Stride(2)))
	fmt.Println(model.Forward(tensor.Zeros(5, 32, 32, 3)).Shape())
	// Output: [5 8 8 16]
}

func TestCommonMistakesGetAdvice(t *testing.T) {
	for want, f := range map[string]func(){
		"Unsqueeze(-1) adds one":        func() { nn.Linear(1, 2).Forward(tensor.Ones(5)) },
		"its 4 channels must come last": func() { nn.ConvTranspose1D(4, 2, 3).Forward(tensor.Ones(1, 4, 8)) },
		"number them with a table's":    func() { nn.CrossEntropy(tensor.Ones(1, 2), tensor.Of([]string{"a"})) },
		"[2 3] needs a last axis of 6":  func() { nn.Unflatten(2, 3).Forward(tensor.Ones(6, 2)) },
	} {
		if err := tensor.Try(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
