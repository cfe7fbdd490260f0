package optim_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestGroupsAreAsSeparateOptimizers(t *testing.T) {
	type list = []*tensor.Tensor
	var grouped, apart list
	for range 3 {
		x := tensor.Randn(4)
		grouped, apart = append(grouped, tensor.Variable(x)), append(apart, tensor.Variable(x))
	}
	schedule := optim.Scheduled(optim.Decay(1, 0.5))
	one := optim.AdamW(grouped[:2], 0.1, schedule, optim.WeightDecay(0.3),
		optim.Group(grouped[1:], optim.Rate(0.01)), optim.Group(grouped[2:], optim.WeightDecay(0), optim.Betas(0.5, 0.6)))
	each := []*optim.Optimizer{
		optim.AdamW(apart[:1], 0.1, schedule, optim.WeightDecay(0.3)),
		optim.AdamW(apart[1:2], 0.01, schedule, optim.WeightDecay(0.3)),
		optim.AdamW(apart[2:], 0.01, schedule, optim.WeightDecay(0), optim.Betas(0.5, 0.6)),
	}
	for range 3 {
		grads := list{tensor.Randn(4), tensor.Randn(4), tensor.Randn(4)}
		one.Apply(grads)
		for i, opt := range each {
			opt.Apply(grads[i : i+1])
			torchtest.Near(t, "a parameter", grouped[i], apart[i], 1e-6)
		}
	}
	if tensor.Try(func() { optim.SGD(apart, 1, optim.Group(apart, optim.ClipNorm(1))) }) == nil {
		t.Error("a group took an option that holds for all gradients together")
	}
}

func TestWhatIsUnfrozenTrainsOrIsAnError(t *testing.T) {
	model := nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
	body, head := model.Layers[0], model.Layers[1]
	step := func(opt *optim.Optimizer) error {
		return tensor.Try(func() { opt.Minimize(func() *tensor.Tensor { return model.Forward(tensor.Ones(1, 2)) }) })
	}
	need := func(what string, opt *optim.Optimizer, refused bool) {
		t.Helper()
		if err := step(opt); (err != nil) != refused || refused && !strings.Contains(err.Error(), `"0.Weight" has been unfrozen`) {
			t.Errorf("%s: %v", what, err)
		}
	}
	earlier, headAlone := optim.SGD(nn.Params(model), 0.1), optim.SGD(nn.Params(head), 0.1)
	nn.Freeze(body)
	partial := optim.SGD(nn.Params(model), 0.1)
	need("while frozen", partial, false)
	nn.Unfreeze(body)
	need("made while frozen", partial, true)
	need("made for the head alone", headAlone, false)
	partial.Minimize(func() *tensor.Tensor { return head.Forward(tensor.Ones(1, 2)) }) // no body is in this loss
	need("made before the freeze", earlier, false)
	need("beside one that trains the body", partial, false)

	nn.Freeze(body)
	partial, other := optim.SGD(nn.Params(model), 0.1), optim.SGD(nn.AllParams(body), 0.1)
	nn.Unfreeze(body)
	need("beside one that was given the body", partial, false)
	need("given the frozen body", other, false)
}

func TestSmallUpdatesTo16BitsAddUp(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float16} {
		w := tensor.Variable(tensor.Ones(3).As(dtype))
		opt := optim.Adam([]*tensor.Tensor{w}, 1e-4)
		step := func() *tensor.Tensor { return opt.Minimize(func() *tensor.Tensor { return w.Sum() }) }
		for _, step := range []func() *tensor.Tensor{step, graph.Compile(step)} {
			w.Assign(1) // which must win over the master weights
			for range 200 {
				step()
			}
			if got := w.At(0).Item(); math.Abs(got-0.98) > 0.002 {
				t.Errorf("%v: 200 steps of 1e-4 took 1 to %v", dtype, got)
			}
		}
	}
}
