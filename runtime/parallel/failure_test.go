package parallel_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var opCount atomic.Int64

// opOf returns a new op that copies a Float64 scalar after showing it to f.
func opOf(t *testing.T, f func(value float64) error) func(T) T {
	t.Helper()
	name := fmt.Sprint("Probe", opCount.Add(1))
	err := backend.Register(backend.Def{
		Name: name, Inputs: 1, Rule: func(s *backend.Signature) { s.Output(tensor.Float64, nil) },
		Kernel: func(_ *backend.Signature, in, out []any) error {
			copy(out[0].([]float64), in[0].([]float64))
			return f(in[0].([]float64)[0])
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return func(x T) T { return raw.Apply(backend.NewOp(name), x) }
}

func awaitCancellation() error {
	<-scope.Current().Task.Done()
	return status.Errorf(status.Cancelled, "", "interrupted")
}

func TestComponentsRunAtOnce(t *testing.T) {
	var all sync.WaitGroup
	meet := opOf(t, func(float64) error {
		all.Done()
		all.Wait()
		return nil
	})
	for _, f := range []func(T) T{meet, graph.Compile(meet)} {
		all.Add(3)
		wantElements(t, "the result", f(parallel.Pack(parallel.Device(pair, "CPU:0"), packed(pair, 1.0, 2.0), tensor.Of(3.0))), 1, 2, 3)
	}
}

func TestAFailureCancelsTheOthersAndIsReported(t *testing.T) {
	cause := errors.New("the assertion failed")
	assert := opOf(t, func(value float64) error {
		switch value {
		case 0:
			return status.Errorf(status.InvalidArgument, "", "%w", cause)
		case 1:
			return awaitCancellation()
		}
		return nil
	})
	step := func(x T) T { return parallel.AllReduce(assert(x), parallel.Sum) }
	for _, f := range []func(T) T{step, graph.Compile(step)} {
		wantFailure(t, status.InvalidArgument, "the assertion failed (in component 1, on CPU:1)", func() { f(packed(pair, 1.0, 0.0)) })
		if err := tensor.Try(func() { f(packed(pair, 0.0, 1.0)) }); !errors.Is(err, cause) {
			t.Errorf("%v has lost its cause", err)
		}
		wantElements(t, "the next step", f(packed(pair, 2.0, 3.0)), 5, 5)
	}
}

func TestAKernelsPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if fault := recover(); fault != "fault" {
			t.Errorf("recovered %v", fault)
		}
	}()
	opOf(t, func(float64) error { panic("fault") })(packed(pair, 1.0, 2.0))
}

func TestABadIndexNamesItsComponent(t *testing.T) {
	for _, rows := range []int{2, 1 << 16} { // in turn, and at once
		good, table := tensor.Full(0, rows), tensor.Ones(3).To(pair)
		wantFailure(t, status.OutOfRange, "component 1", func() { table.Take(0, parallel.Pack(pair, good, good.Add(7))) })
		wantElements(t, "afterwards", table.Take(0, good).Sum(), float64(rows), float64(rows))
	}
	wantFailure(t, status.OutOfRange, "7, at position 1", func() { nn.Embedding(3, 2).Forward(packed(pair, []int{0, 1}, []int{2, 7})) })
}

func TestLateErrors(t *testing.T) {
	tensor.SetAsync(8)
	defer tensor.SetAsync(0)
	checkLateErrors(t, pair)
}

func checkLateErrors(t *testing.T, d tensor.Device) {
	t.Helper()
	table := tensor.Variable(tensor.Of([]float32{1, 2}).To(d))
	bad := table.Take(0, packed(d, 0, 7))
	wantFailure(t, status.OutOfRange, "7", tensor.Sync)
	tensor.Sync()
	wantFailure(t, status.OutOfRange, "component 1", func() { bad.Item() })

	wantFailure(t, status.OutOfRange, "7", func() { parallel.AllReduce(table.Take(0, packed(d, 7, 7)), parallel.Sum).Item() })
	_ = tensor.Try(tensor.Sync) // the sum of a failed value may itself have been queued
	wantElements(t, "the next sum", parallel.AllReduce(table, parallel.Sum), 2, 4, 2, 4)

	opt := optim.SGD([]T{table}, 1)
	step := func(index T) T { return opt.Minimize(func() T { return table.Take(0, index) }) }
	for _, f := range []func(T) T{step, graph.Compile(step)} {
		table.Assign(5)
		wantFailure(t, status.OutOfRange, "component 1", func() { f(packed(d, 0, 7)) })
		wantElements(t, "the weights after a failed step", table, 5, 5, 5, 5)
		f(packed(d, 0, 1))
		wantElements(t, "the weights after a good step", table, 4, 5, 5, 4)
	}
}

// interrupted runs f as a cell would, and reports whether its goroutine was ended.
func interrupted(task *scope.Task, f func()) bool {
	returned := make(chan bool)
	go func() {
		finished := false
		defer func() { returned <- finished }()
		scope.Set(scope.State{Task: task})
		f()
		finished = true
	}()
	return !<-returned
}

func TestAnInterruptEndsAllComponents(t *testing.T) {
	task := scope.NewTask()
	wait := opOf(t, func(value float64) error {
		if value == 2 {
			task.Cancel()
		}
		return awaitCancellation()
	})
	if !interrupted(task, func() { wait(packed(pair, 1.0, 2.0)) }) {
		t.Error("the op returned")
	}
	checkCollectives(t, pair)
}

func TestAnInterruptLeavesVariablesMirrored(t *testing.T) {
	w := tensor.Variable(tensor.Zeros(1 << 16).To(pair))
	opt := optim.SGD([]T{w}, 1)
	for round := range 10 {
		task, steps := scope.NewTask(), 0
		interrupted(task, func() {
			for ; ; steps++ {
				if steps == round {
					go task.Cancel()
				}
				opt.Minimize(func() T { return w.Sum() })
			}
		})
		if values := w.Float32s(); slices.Min(values) != slices.Max(values) {
			t.Fatalf("an update was split: the weights go from %v to %v", slices.Min(values), slices.Max(values))
		}
	}
}

func TestFindingTheFirstNaN(t *testing.T) {
	gradients.FindNaN(true)
	defer gradients.FindNaN(false)
	wantElements(t, "good values", packed(pair, 1.0, 4.0).Sqrt(), 1, 2)
	wantFailure(t, status.OutOfRange, "Sqrt(-4)", func() { packed(pair, []float64{1, 2}, []float64{3, -4}).Sqrt() })
	wantFailure(t, status.OutOfRange, "Sqrt(-4)", func() { packed(pair, []float64{1}, []float64{3, -4}).Sqrt() })
	wantFailure(t, status.OutOfRange, "its gradient made the first Inf", func() { gradients.Grad(T.Sqrt)(packed(pair, 1.0, 0.0)) })
}
