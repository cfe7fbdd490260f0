package checkpoint

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/dataorder"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Each step adds 1 to a, to b, to a statistic and a Go field that its forward pass keeps, and to the rows that have been read.
func TestASaveDuringTrainingHoldsOneWholeStep(t *testing.T) {
	rows := 50
	if testing.Short() {
		rows = 5
	}
	for _, compiled := range []bool{false, true} {
		for _, inCell := range []bool{false, true} {
			uri := fmt.Sprintf("mem://whole-%v-%v.safetensors", compiled, inCell)
			a, b, forwards := tensor.Variable(tensor.Zeros(20_000)), tensor.Variable(tensor.Zeros(20_000)), tensor.Variable(tensor.Zeros())
			model, data := []*tensor.Tensor{a, b, forwards}, dataio.Rows(tensor.Zeros(rows))
			counter := &struct {
				A     *tensor.Tensor
				Calls []int
			}{a, []int{0}}
			opt := optim.SGD(model[:2], 1)
			step := func(x *tensor.Tensor) *tensor.Tensor {
				return opt.Minimize(func() *tensor.Tensor {
					forwards.AssignAdd(1)
					counter.Calls[0]++
					return a.Add(b).Add(x).Sum().Neg()
				})
			}
			if compiled {
				step = graph.Compile(step)
			}
			var stop atomic.Bool
			var training sync.WaitGroup
			training.Go(func() {
				if inCell {
					scope.Set(scope.State{Task: scope.NewTask()})
				}
				for !stop.Load() {
					for batch := range data.Batches(1) {
						step(batch[0])
					}
				}
			})
			for saves, steps := 0, 0; (saves < 2*rows || steps < 2*rows) && !t.Failed(); saves++ {
				must(t, Save(uri, State{"m": model, "n": counter, "opt": opt, "data": data}))
				loaded := &struct {
					A     *tensor.Tensor
					Calls []int
				}{A: tensor.Variable(a)}
				must(t, Load(uri, State{"n": loaded}))
				saved, err := dataio.LoadAll(uri)
				must(t, err)
				steps = saved["opt/steps"].Ints()[0]
				at := dataorder.CursorIn(saved["data/position"])
				got := fmt.Sprint(saved["m/0"].Min().Item(), saved["m/1"].Max().Item(), saved["m/2"].Item(), loaded.Calls[0], at.Epoch*rows+at.Row)
				if got != fmt.Sprint(steps, steps, steps, steps, steps) {
					t.Errorf("%s: after %d steps, the two weights, the statistic, the field and the rows are at %s", uri, steps, got)
				}
				if state := nn.State(model); state["0"].Min().Item() != state["2"].Item() {
					t.Errorf("%s: nn.State mixes two steps", uri)
				}
			}
			stop.Store(true)
			training.Wait()
		}
	}
}

func TestASaveInACompiledFunctionHoldsTheStepBeforeIt(t *testing.T) {
	const uri = "mem://inside.safetensors"
	w := tensor.Variable(tensor.Zeros())
	opt := optim.SGD([]*tensor.Tensor{w}, 1)
	step := graph.Compile(func() {
		opt.Minimize(w.Neg)
		must(t, Save(uri, State{"w": w, "opt": opt}))
		opt.Minimize(w.Neg)
	})
	for range 3 {
		step()
	}
	if must(t, Load(uri, State{"w": w})); w.Item() != 5 {
		t.Errorf("the checkpoint is of step %v", w.Item())
	}
}

func TestASaveWaitsOnlyForOthersStepsOfItsOwnVariables(t *testing.T) {
	const uri = "mem://waiting.safetensors"
	model := nn.Linear(1, 1)
	opt := optim.SGD(nn.Params(model), 1)
	inStep, finish := make(chan struct{}), make(chan struct{})
	var training sync.WaitGroup
	defer training.Wait()
	defer close(finish)
	training.Go(func() {
		opt.Minimize(func() *tensor.Tensor {
			if err := Save(uri, State{"model": model}); err != nil {
				t.Error(err)
			}
			close(inStep)
			<-finish
			return model.Weight.Sum()
		})
	})
	<-inStep
	must(t, Save(uri, newRun()))

	task, ended := scope.NewTask(), make(chan struct{})
	go func() {
		defer close(ended)
		scope.Set(scope.State{Task: task})
		t.Errorf("the save did not wait, and gave %v", Save(uri, State{"model": model}))
	}()
	must(t, Save(uri, newRun())) // gives the other time to begin waiting
	task.Cancel()
	<-ended
}
