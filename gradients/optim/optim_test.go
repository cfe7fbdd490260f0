package optim_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	os.Exit(m.Run())
}

// compareSteps makes 20 steps, and halves the rate midway.
func compareSteps(t *testing.T, code string, build func([]T, float64, ...optim.Option) *optim.Optimizer, options ...optim.Option) {
	t.Helper()
	tensor.Seed(1)
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex128} {
		start := tensor.Complex(tensor.Randn(21), tensor.Randn(21)).As(dtype)
		want := torchtest.Eval(t, `
p = [a]
opt = torch.optim.`+code+`
for step in range(20):
    opt.param_groups[0]["lr"] = 0.02 if step < 10 else 0.01
    opt.zero_grad()
    (a - 3).abs().square().sum().backward()
    opt.step()
a`, start)[0]
		w := tensor.Variable(start)
		opt := build([]T{w}, 0.02, options...)
		for step := range 20 {
			if step == 10 {
				opt.SetRate(0.01)
			}
			opt.Minimize(func() T { return w.Sub(3).Abs().Square().Sum() })
		}
		torchtest.Near(t, code, w, want, opsample.Tolerance(dtype))
	}
}

func TestAgreesWithPyTorch(t *testing.T) {
	compareSteps(t, "SGD(p)", optim.SGD)
	compareSteps(t, "SGD(p, weight_decay=0.1)", optim.SGD, optim.WeightDecay(0.1))
	compareSteps(t, "SGD(p, momentum=0.9)", optim.SGD, optim.Momentum(0.9))
	compareSteps(t, "SGD(p, momentum=0.5, nesterov=True)", optim.SGD, optim.Momentum(0.5), optim.Nesterov())
	compareSteps(t, "Adam(p)", optim.Adam)
	compareSteps(t, "Adam(p, betas=(0.5, 0.8), eps=0.1, weight_decay=0.2)", optim.Adam, optim.Betas(0.5, 0.8), optim.Epsilon(0.1), optim.WeightDecay(0.2))
	compareSteps(t, "AdamW(p)", optim.AdamW)
	compareSteps(t, "RMSprop(p)", optim.RMSProp)
	compareSteps(t, "RMSprop(p, alpha=0.8, eps=0.1, momentum=0.5, weight_decay=0.2)", optim.RMSProp, optim.Alpha(0.8), optim.Epsilon(0.1), optim.Momentum(0.5), optim.WeightDecay(0.2))
}

func TestMisuseChangesNothing(t *testing.T) {
	a, b := tensor.Variable(tensor.Ones(2)), tensor.Variable(tensor.Ones(3))
	opt := optim.Adam([]T{a, b}, 1)
	for want, misuse := range map[string]func(){
		"Adam: there are no parameters":            func() { optim.Adam(nil, 1) },
		"SGD: parameter 1 is listed twice":         func() { optim.SGD([]T{a, a}, 1) },
		"SetRate: the rate must be at least 0":     func() { opt.SetRate(-1) },
		"Minimize: the loss must be a real scalar": func() { opt.Minimize(a.Exp) },
		"Minimize: the loss depends on none":       func() { opt.Minimize(func() T { return tensor.Ones() }) },
		"Apply: gradient 1 is float32[2]":          func() { opt.Apply([]T{a, a}) },
	} {
		if err := tensor.Try(misuse); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	torchtest.Near(t, "the parameters", tensor.Concat(0, a, b), tensor.Ones(5), 0)
}

func TestObserver(t *testing.T) {
	w, frozen := tensor.Variable(tensor.Full(3.0)), tensor.Variable(tensor.Ones())
	opt := optim.SGD([]T{w, frozen}, 0.25)
	frozen.SetTrainable(false)
	var seen []string
	record := func(s optstate.Step) { seen = append(seen, fmt.Sprint(s.Number, s.Params, s.Grads, s.Loss)) }
	remove := private.Of(opt).Observe(optstate.Observer{Before: record, After: record})
	opt.Minimize(func() T { return w.Square().Mul(frozen) })
	remove()
	opt.Apply([]T{w, w})
	if want := []string{"1 [3 1] [6 <nil>] 9", "1 [1.5 1] [6 <nil>] 9"}; !slices.Equal(seen, want) || w.Item() != 1.125 {
		t.Errorf("saw %q, want %q; the weight is %v", seen, want, w)
	}
}

func newTraining(seed uint64) (step func() float64) {
	tensor.Seed(seed)
	model := nn.Sequential(
		nn.Conv1D(8, 32, 3), nn.BatchNorm(32), nn.MaxPool1D(2), nn.ReLU(), nn.LayerNorm(32),
		nn.MultiHeadAttention(32, 2), nn.GRU(32, 32), nn.Flatten(), nn.Linear(4*32, 4),
	)
	opt := optim.Adam(nn.Params(model), 1e-2, optim.ClipNorm(1), optim.Scheduled(optim.Warmup(2, nil)))
	x, y := tensor.Randn(64, 8, 8), tensor.RandInt(4, 64)
	return func() float64 { return opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x), y) }).Item() }
}

func TestTrainingSideBySide(t *testing.T) {
	losses := func(step func() float64) (all [20]float64) {
		for i := range all {
			all[i] = step()
		}
		return all
	}
	var group sync.WaitGroup
	alone := [][20]float64{losses(newTraining(0)), losses(newTraining(1))}
	for i, step := range []func() float64{newTraining(0), newTraining(1)} {
		group.Go(func() {
			if got := losses(step); got != alone[i] || !(got[19] < got[0]/10) {
				t.Errorf("got %v, and alone %v", got, alone[i])
			}
		})
	}
	group.Wait()
}

func TestStepsLeaveNothingToTheCollector(t *testing.T) {
	stats := devices.Host.Backend.(interface{ MemoryStats() alloc.Stats }).MemoryStats
	step := newTraining(0)
	step()
	before := stats()
	for range 10 {
		step()
	}
	if after := stats(); after != before {
		t.Errorf("memory went from %+v to %+v", before, after)
	}
}
