package optim_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/model/private"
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

func TestAParameterTrainsOnceItIsThawed(t *testing.T) {
	type step = func() *tensor.Tensor
	traced := func(f step) step {
		return func() *tensor.Tensor {
			fn, err := graph.Trace(f)
			if err != nil {
				t.Fatal(err)
			}
			return fn.Call()[0]
		}
	}
	for name, wrap := range map[string]func(step) step{"eager": func(f step) step { return f }, "compiled": graph.Compile[step], "traced": traced} {
		body, head := tensor.Variable(tensor.Ones(2).As(tensor.BFloat16)), tensor.Variable(tensor.Ones(2))
		model := []*tensor.Tensor{body, head}
		body.SetTrainable(false)
		opt := optim.Adam(nn.Params(model), 0.125)
		train := wrap(func() *tensor.Tensor { return opt.Minimize(func() *tensor.Tensor { return body.Add(head).Sum() }) })
		if train(); private.Of(opt).Slots[0].Peek() != nil {
			t.Errorf("%s: a frozen parameter has state", name)
		}
		for _, p := range nn.Params(model) {
			p.SetTrainable(true)
		}
		train()
		train()
		torchtest.Near(t, name, tensor.Concat(0, body.As(tensor.Float32), head), tensor.Of([]float32{0.75, 0.75, 0.625, 0.625}), 1e-5)
	}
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
