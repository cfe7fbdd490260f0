package optim_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// compareRecipe makes 20 steps of SGD on two parameters. In Python, schedule makes a
// scheduler for opt, and clip runs before each update.
func compareRecipe(t *testing.T, schedule, clip string, options ...optim.Option) {
	t.Helper()
	a, b := tensor.Variable(tensor.Randn(5).As(tensor.Float64)), tensor.Variable(tensor.Randn(2, 3).As(tensor.Float64))
	want := torchtest.Eval(t, `
from torch.optim.lr_scheduler import *
p, rates = [a, b], []
opt = torch.optim.SGD(p, 0.05, momentum=0.5)
schedule = `+schedule+`
for step in range(20):
    rates.append(opt.param_groups[0]["lr"])
    opt.zero_grad()
    ((a - 3).square().sum() + b.cos().sum()).backward()
    `+clip+`
    opt.step()
    schedule and schedule.step()
[a, b, torch.tensor(rates, dtype=torch.float64)]`, a, b)
	opt := optim.SGD([]T{a, b}, 0.05, append(options, optim.Momentum(0.5))...)
	var rates []float64
	for range 20 {
		rates = append(rates, opt.Rate())
		opt.Minimize(func() T { return a.Sub(3).Square().Sum().Add(b.Cos().Sum()) })
	}
	for i, got := range []T{a, b, tensor.Of(rates)} {
		torchtest.Near(t, schedule+" "+clip, got, want[i], 1e-10)
	}
}

func TestSchedulesAndClippingAgreeWithPyTorch(t *testing.T) {
	by := optim.Scheduled
	compareRecipe(t, "CosineAnnealingLR(opt, 19, 0.005)", "", by(optim.Cosine(19, 0.1)))
	compareRecipe(t, "LinearLR(opt, 1, 0.2, 12)", "", by(optim.Linear(12, 0.2)))
	compareRecipe(t, "StepLR(opt, 6, 0.5)", "", by(optim.Decay(6, 0.5)))
	compareRecipe(t, "ExponentialLR(opt, 0.9)", "", by(optim.Decay(1, 0.9)))
	compareRecipe(t, "LinearLR(opt, 0.2, 1, 4)", "", by(optim.Warmup(5, nil)))
	compareRecipe(t, "SequentialLR(opt, [LinearLR(opt, 0.2, 1, 4), CosineAnnealingLR(opt, 15)], [5])", "", by(optim.Warmup(5, optim.Cosine(15, 0))))
	compareRecipe(t, "LambdaLR(opt, lambda n: (n + 1) ** -0.5)", "", by(func(n T) T { return n.Add(1).Rsqrt() }))
	compareRecipe(t, "LambdaLR(opt, lambda n: max(0, 1 - n / 10))", "", by(func(n T) T { return n.Div(-10).Add(1) }))
	compareRecipe(t, "None", "nn.utils.clip_grad_norm_(p, 6)", optim.ClipNorm(6))
	compareRecipe(t, "None", "nn.utils.clip_grad_value_(p, 0.8)", optim.ClipValue(0.8))
}

func TestClippingSurvivesExtremes(t *testing.T) {
	w := tensor.Variable(tensor.Zeros(2))
	opt := optim.SGD([]T{w}, 1, optim.ClipNorm(1))
	opt.Apply([]T{tensor.Zeros(2)})
	opt.Apply([]T{nil})
	opt.Apply([]T{tensor.Of([]float32{3e30, 4e30})})
	torchtest.Near(t, "the weights", w, tensor.Of([]float32{-0.6, -0.8}), 1e-6)
}

// twins returns two models with the same weights, and an optimiser for each.
func twins(t *testing.T) (models [2]nn.Layer, opts [2]*optim.Optimizer) {
	for i := range models {
		models[i] = nn.Sequential(nn.Linear(100, 100), nn.Tanh(), nn.Linear(100, 2))
		opts[i] = optim.SGD(nn.Params(models[i]), 0.1, optim.Momentum(0.9), optim.Scheduled(optim.Cosine(8, 0)))
	}
	if err := nn.SetState(models[1], nn.State(models[0])); err != nil {
		t.Fatal(err)
	}
	return models, opts
}

func TestAccumulateMatchesOneBatch(t *testing.T) {
	models, opts := twins(t)
	x, y := tensor.Randn(3, 4, 100), tensor.Randn(3, 4, 2)
	for range 4 {
		whole := opts[0].Minimize(func() T { return nn.MSE(models[0].Forward(x), y) })
		parts := opts[1].Accumulate(3, func(i int) T { return nn.MSE(models[1].Forward(x.At(i)), y.At(i)) })
		torchtest.Near(t, "the loss", parts, whole, 1e-5)
	}
}

func TestResumesByName(t *testing.T) {
	models, opts := twins(t)
	x := tensor.Randn(4, 100)
	step := func(i int) T { return opts[i].Minimize(func() T { return models[i].Forward(x).Square().Mean() }) }
	opts[0].SetRate(0.03)
	step(0)
	step(0)
	variables := func(opt *optim.Optimizer) named.Variables {
		all := named.Variables(maps.Clone(private.Of(opt).Shared))
		for i, slots := range private.Of(opt).Slots {
			for j, name := range slots.Names {
				all[fmt.Sprint(i, ".", name)] = slots.Get()[j]
			}
		}
		return all
	}
	saved, restored := variables(opts[0]), variables(opts[1])
	for _, err := range []error{restored.Restore("Load", saved.Snapshot()), nn.SetState(models[1], nn.State(models[0]))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if private.Of(opts[1]).Refresh(); opts[1].Rate() != opts[0].Rate() || restored["3.velocity"] == nil {
		t.Errorf("the rate is %v, want %v; the state is %v", opts[1].Rate(), opts[0].Rate(), restored)
	}
	for range 3 {
		torchtest.Near(t, "the loss", step(1), step(0), 0)
	}
}
