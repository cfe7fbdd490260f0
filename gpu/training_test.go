//go:build linux && !nogpu

package gpu_test

import (
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

//go:embed testdata/models.cell
var modelsCell string

func TestTrainingFromCellsFollowsTheCPU(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:0")
	const steps = 12
	engine := interp.New()
	execute := func(text string) string {
		result := engine.Execute(t.Context(), 0, text)
		if result.Err != nil {
			t.Fatal(strings.Join(result.Err.Traceback(false), "\n"))
		}
		return result.Value[display.Text]
	}
	execute(modelsCell)
	train := func(device, model string) (losses []float64) {
		text := execute(fmt.Sprintf("train(%q, %s, %d)", device, model, steps))
		for _, field := range regexp.MustCompile(`\d+\.\d+`).FindAllString(text, -1) {
			loss, _ := strconv.ParseFloat(field, 64)
			losses = append(losses, loss)
		}
		if !strings.Contains(text, device) || len(losses) != steps {
			t.Fatalf("%s on %s gave %s", model, device, text)
		}
		return losses
	}
	for _, model := range []string{"mlp", "cnn", "gpt"} {
		before := gpu.StatsOf("GPU:0")
		got, want := train("GPU:0", model), train("CPU:0", model)
		after, worst := gpu.StatsOf("GPU:0"), 0.0
		for i := range want {
			worst = max(worst, math.Abs(got[i]-want[i]))
		}
		t.Logf("%s: from %v to %v, at most %.1g from the CPU, with %d launches", model, got[0], got[steps-1], worst, after.Launches-before.Launches)
		if worst > 1e-3 || got[steps-1] > 0.9*got[0] {
			t.Errorf("%s: the losses are %v, and on the CPU %v", model, got, want)
		}
		if read := after.ToHost - before.ToHost; read != 4*steps {
			t.Errorf("%s: %d bytes were read, not the losses alone; through the CPU went %v", model, read, after.ThroughCPU)
		}
	}
}

// onGPU makes GPU:0 the default device during a test.
func onGPU(t *testing.T) {
	gpu.Open(t, "GPU:0")
	tensor.SetDevice("GPU:0")
	t.Cleanup(func() { tensor.SetDevice("CPU:0") })
}

// A trainee is a tiny model with its optimiser.
type trainee struct {
	model nn.Layer
	opt   *optim.Optimizer
	x     T
}

func newTrainee() trainee {
	model := nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
	return trainee{model, optim.Adam(nn.Params(model), 0.01), tensor.Randn(2, 4)}
}

func (m trainee) step(labels ...int) T {
	return m.opt.Minimize(func() T { return nn.CrossEntropy(m.model.Forward(m.x), tensor.Of(labels)) })
}

func (m trainee) weights() string {
	text := ""
	for _, p := range nn.Params(m.model) {
		text += fmt.Sprint(p.Float32s())
	}
	return text
}

func TestMemoryIsFlat(t *testing.T) {
	onGPU(t)
	steps := 500
	if *gpu.Hardware {
		steps = 5000
	} else if testing.Short() {
		steps = 50
	}
	m := newTrainee()
	heldAfter := func(steps int) int {
		for range steps {
			m.step(0, 2)
		}
		tensor.Sync()
		return gpu.Collect("GPU:0")
	}
	if early, late := heldAfter(10), heldAfter(steps); late > early {
		t.Errorf("%d bytes were in use after 10 steps, and %d after %d more", early, late, steps)
	}
	m.step(0, 2)
}

func TestGarbageIsCollectedBeforeMemoryRunsOut(t *testing.T) {
	gpu.Slow(t)
	gpu.StandIn(t)
	onGPU(t)
	before := gpu.StatsOf("GPU:0")
	for range 40 { // each result is 32 MiB, on a device of 256
		raw.Apply(backend.NewOp("Unslice", 0, 0, 1, 1<<23), tensor.Ones(1))
	}
	if after := gpu.StatsOf("GPU:0"); after.Collections == before.Collections {
		t.Errorf("there was no collection: %+v", after)
	}
}
