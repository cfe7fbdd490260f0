package eager

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

var add = backend.Lookup("Add").In(backend.Float32)

func pair() *Tensor {
	return FromHost("test", devices.Host, backend.Spec{DType: backend.Float32, Shape: backend.Shape{2}}, []float32{1, 2})
}

func always(*scope.State) bool { return true }

// A spy is a handler that runs a function on each call.
type spy struct {
	scope.Lasting
	run func(*Call)
}

func (s *spy) Intercept(c *Call) { s.run(c) }

func TestACallPassesTheStagesInOrder(t *testing.T) {
	var seen []Stage
	note := func(stage Stage) func(*Call) {
		return func(c *Call) {
			if c.Op.Def() == add.Def() {
				seen = append(seen, stage)
				if isVariable := c.Inputs[0].Variable() != nil; isVariable != (stage < readVariables) {
					t.Errorf("at stage %d, the input is a variable: %v", stage, isVariable)
				}
			}
			c.Next()
		}
	}
	optional := []Stage{ParallelKernels, Profiler, AnomalyDetection, ParallelInputs, MixedPrecision, PackedVariables}
	for _, stage := range optional {
		stage.Enable(note(stage), always)
		defer stage.Disable()
	}
	x, outputs := pair(), make([]*Tensor, 1)
	for _, test := range []struct {
		name string
		run  func()
		want []Stage
	}{
		{"Apply", func() { outputs[0] = Apply(add, NewVariable("test", x), x) },
			[]Stage{PackedVariables, MixedPrecision, ParallelInputs, Handlers, AnomalyDetection, Profiler, ParallelKernels}},
		{"Replay", func() { Replay(add, nil, false, []*Tensor{x, x}, outputs) }, []Stage{Profiler, ParallelKernels}},
	} {
		seen = nil
		scope.Within(&spy{run: note(Handlers)}, test.run)
		if sum := fmt.Sprint(outputs[0].Read("test", nil)); sum != "[2 4]" || !slices.Equal(seen, test.want) {
			t.Errorf("%s gave %s by way of %v, want %v", test.name, sum, seen, test.want)
		}
	}
}

func TestNoShortcutPassesAStageThatWatches(t *testing.T) {
	x := pair()
	for _, stage := range []Stage{AnomalyDetection, Profiler} {
		calls := 0
		stage.Enable(func(c *Call) { calls++; c.Next() }, always)
		Apply(add, x, x) // small enough for runSmall
		if calls != 1 || CanSkip(Handlers, Kernel) || !CanSkip(Handlers, stage) || !CanSkip(stage+1, Kernel) {
			t.Errorf("stage %d saw %d calls, or CanSkip is wrong about it", stage, calls)
		}
		Unhandled(func() {
			if CanSkip(Handlers, Kernel) != (stage == AnomalyDetection) {
				t.Errorf("Unhandled must hide ops from anomaly detection alone; stage %d", stage)
			}
		})
		if stage.Disable(); !CanSkip(Handlers, Kernel) {
			t.Errorf("stage %d is still on", stage)
		}
	}
	scope.Within(new(spy), func() {
		if CanSkip(Handlers, Execution) || !CanSkip(Execution, Kernel) {
			t.Error("a handler must be seen in its own stage, and only there")
		}
	})
}

func TestASmallOpAllocatesOnlyItsResult(t *testing.T) {
	x := pair()
	if count := testing.AllocsPerRun(100, func() { Apply(add, x, x) }); count != 1 {
		t.Errorf("%v allocations", count)
	}
}
