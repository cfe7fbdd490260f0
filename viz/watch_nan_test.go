package viz

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func warningsOf(t *testing.T, f func()) string {
	path := filepath.Join(t.TempDir(), "stderr")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer func(old *os.File) { os.Stderr = old }(os.Stderr)
	os.Stderr = file
	f()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The weight goes 2, 1, 0, -1, so an op that needs it above 0 fails at the third or the fourth step.
func TestWatchNamesTheOpThatMadeTheFirstNaN(t *testing.T) {
	type T = *tensor.Tensor
	sqrt := gradients.Recompute(T.Sqrt)
	cases := map[string]struct {
		term func(w T) T
		want string
	}{
		"forward":  {func(w T) T { return w.Add(0.5).Sqrt() }, "4, Sqrt: made the first NaN"},
		"backward": {func(w T) T { return w.Sqrt() }, "3, Sqrt: its gradient made the first"},
		"random":   {func(w T) T { return w.Add(tensor.Rand().Div(2)).Sqrt() }, "4, Sqrt: made the first NaN"},
		"segment":  {func(w T) T { return sqrt(w.Add(0.5)) }, "4, Sqrt: made the first NaN"},
		"branch": {func(w T) T {
			return graph.Cond(w.Less(5), func() T { return w.Add(0.5) }, w.Neg).Sqrt()
		}, "4, Sqrt: made the first NaN"},
	}
	for name, c := range cases {
		for _, way := range []string{"eager", "accumulated", "compiled", "traced"} {
			t.Run(name+"/"+way, func(t *testing.T) {
				w, calls, parts := tensor.Variable(tensor.Full(2.0)), 0, 1
				opt := optim.SGD([]T{w}, 1)
				loss := func(int) T {
					calls++
					return w.Add(c.term(w).Mul(1e-30))
				}
				step := func() T { return opt.Accumulate(parts, loss) }
				switch way {
				case "accumulated":
					parts = 2
				case "compiled":
					step = graph.Compile(step)
				}
				run := Watch(opt)
				defer run.Close()
				if way == "traced" {
					traced, err := graph.Trace(step)
					needNil(t, err)
					step, calls = func() T { calls++; return traced.Call()[0] }, 0
				}
				warnings := warningsOf(t, func() { repeat(7, func() { step() }) })
				if needAll(t, warnings, "at step "+c.want, "Likely cure"); strings.Count(warnings, "warning:") != 1 || calls != 7*parts {
					t.Errorf("after %d calls of the loss, it printed %s", calls, warnings)
				}
				needAll(t, run.String(), "At step "+c.want)
			})
		}
	}
}

func TestWatchingChangesNoResult(t *testing.T) {
	train := func(watched, compiled bool) string {
		tensor.Seed(1)
		model, x := nn.Sequential(nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.5), nn.Linear(4, 1)), tensor.Randn(8, 3)
		opt := optim.Adam(nn.Params(model), 0.1)
		if watched {
			defer Watch(opt).Close()
		}
		step := func(shift float64) {
			opt.Minimize(func() *tensor.Tensor { return model.Forward(x).Square().Add(shift).Sqrt().Mean() })
		}
		if compiled {
			step = graph.Compile(step)
		}
		repeat(3, func() { step(1) })
		before := fmt.Sprint(nn.State(model))
		if warnings := warningsOf(t, func() { step(-1e6) }); watched {
			needAll(t, warnings, "at step 4, Sqrt")
		}
		return fmt.Sprint(before, nn.State(model), tensor.Rand())
	}
	for _, compiled := range []bool{false, true} {
		if got, want := train(true, compiled), train(false, false); got != want {
			t.Errorf("watched: %s\nunwatched: %s", got, want)
		}
	}
}

func TestWatchingKeepsNothingThatRecomputeDrops(t *testing.T) {
	opt, _ := bowl()
	defer Watch(opt).Close()
	var inner weak.Pointer[tensor.Tensor]
	block := gradients.Recompute(func(x *tensor.Tensor) *tensor.Tensor {
		y := x.Sin()
		inner = weak.Make(y)
		return y.Sin()
	})
	opt.Minimize(func() *tensor.Tensor {
		y := block(opt.Params()[0])
		runtime.GC()
		if runtime.GC(); inner.Value() != nil {
			t.Error("an activation inside Recompute is still held")
		}
		return y.Sum()
	})
}
