package devices_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func async(t *testing.T, depth int) {
	tensor.SetAsync(depth)
	t.Cleanup(func() {
		tensor.SetAsync(0)
		tensor.Sync()
	})
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("got %s, want %s", text, want)
	}
}

func TestAsyncTrainingIsTheSame(t *testing.T) {
	train := func() string {
		tensor.Seed(1)
		model := nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 3))
		opt, x, y := optim.Adam(nn.Params(model), 0.01), tensor.Randn(64, 64), tensor.RandInt(3, 64)
		var losses []T
		for range 8 {
			losses = append(losses, opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x), y) }))
		}
		return fmt.Sprint(tensor.Stack(0, losses...).Float32s())
	}
	want := train()
	for _, depth := range []int{1, 4, 1000} {
		async(t, depth)
		wantText(t, train(), want)
	}
}

// A cursor is a Locator that the test moves, as a cell's lines would.
type cursor scope.Position

func (c *cursor) Position() scope.Position { return scope.Position(*c) }

func TestAsyncErrorPoisonsItsDependants(t *testing.T) {
	v, good := tensor.Variable(tensor.Ones(2)), tensor.Ones(2)
	async(t, 8)
	wantText(t, tensor.Try(func() { good.MatMul(tensor.Ones(3, 2)) }), "MatMul")
	defer scope.Restore(scope.Current())
	at := &cursor{File: "cell 1", Line: 1}
	scope.Set(scope.State{Locator: at})
	bad := good.Take(0, tensor.Of([]int{0, 2}))
	at.Line++
	dependant := bad.Exp().To("CPU:0").Reshape(2)
	v.Assign(dependant)
	v.AssignAdd(5)
	origin := "(queued at cell 1, line 1)"
	read := func(x T) error { return tensor.Try(func() { x.Float32s() }) }

	err := read(good)
	wantText(t, []any{status.CodeOf(err), err}, "OutOfRange Take: ")
	wantText(t, err, origin)
	wantText(t, []any{read(good), v}, "[<nil> [1 1]]")
	v.AssignAdd(dependant)
	wantText(t, tensor.Try(tensor.Sync), origin)
	tensor.SetAsync(0)
	wantText(t, read(dependant), origin)
	wantText(t, tensor.Try(func() { dependant.Add(1) }), origin)
	v.AssignAdd(1)
	wantText(t, v, "[2 2]")
}

func TestInterruptGetsThroughAFullQueue(t *testing.T) {
	v, huge := tensor.Variable(tensor.Ones()), tensor.Ones().BroadcastTo(1<<10, 1<<27)
	slow := func() T { return raw.Apply(backend.NewOp("Sum", []int{1}), huge) }
	one := tensor.Ones()
	async(t, 3)
	task, queued := scope.NewTask(), make(chan T, 100)
	var group sync.WaitGroup
	group.Go(func() {
		scope.Set(scope.State{Task: task})
		queued <- slow()
		v.AssignAdd(one)
		for {
			queued <- slow()
		}
	})
	first := <-queued
	<-queued
	time.Sleep(20 * time.Millisecond)
	if len(queued) != 0 {
		t.Error("the queue is not bounded")
	}
	group.Go(func() {
		scope.Set(scope.State{Task: task})
		first.Float32s()
		t.Error("the read returned")
	})
	task.Cancel()
	group.Wait()

	defer scope.Restore(scope.Current())
	scope.Set(scope.State{Task: scope.NewTask()})
	v.AssignAdd(10)
	wantText(t, v, "11")
	wantText(t, tensor.Try(func() { first.Float32s() }), "an interrupt came before")
}

func TestDeviceScopes(t *testing.T) {
	x := tensor.Ones(2)
	var made []T
	var tape *gradients.Tape
	tensor.OnDevice("/job:localhost/replica:0/task:0/device:CPU:1", func() {
		tape = gradients.NewTape()
		tape.Watch(x)
		made = append(made, x.Mul(3), tensor.Rand(1))
		tensor.OnDevice("CPU:2", func() { made = append(made, x.Exp()) })
		var group sync.WaitGroup
		group.Go(func() { made = append(made, tensor.Of(1)) })
		group.Wait()
	})
	made = append(made, tensor.Zeros(), tape.Gradient(made[0].Mul(2), x)[0])
	var devices []tensor.Device
	for _, y := range made {
		devices = append(devices, y.Device())
	}
	wantText(t, []any{devices, made[5]}, "[CPU:1 CPU:1 CPU:2 CPU:1 CPU:0 CPU:0] [6 6]")
	wantText(t, tensor.Try(func() { tensor.OnDevice("CPU:01", func() {}) }), "no device")
}

func TestCopyPolicy(t *testing.T) {
	defer tensor.SetCopyPolicy(tensor.CopySilently)
	far := tensor.Ones(2).To("CPU:1")
	for policy, want := range map[tensor.CopyPolicy]string{
		tensor.CopySilently: "OK OK", tensor.CopyWithWarning: "OK OK",
		tensor.CopyIntegers: "InvalidArgument OK", tensor.CopyNever: "InvalidArgument InvalidArgument",
	} {
		tensor.SetCopyPolicy(policy)
		floats, integers := tensor.Try(func() { far.Add(tensor.Ones(2)) }), tensor.Try(func() { far.Take(0, tensor.Of(0)) })
		wantText(t, fmt.Sprint(status.CodeOf(floats), status.CodeOf(integers)), want)
		wantText(t, gradients.Grad(func(x T) T { return x.To("CPU:1").Mul(far).Mul(2) })(tensor.Ones(2)), "[2 2]")
	}
}

func TestWrap(t *testing.T) {
	released := make(chan bool, 10)
	release := func() { released <- true }
	data := []float32{1, 2, 3, 4}
	column := tensor.Wrap("CPU:0", data, release, 2, 2).T().At(1)
	data[3] = 7
	runtime.GC()
	wantText(t, []any{column.Add(1), len(released)}, "[[3 8] 0]")
	runtime.KeepAlive(column)
	for start := time.Now(); len(released) == 0 && time.Since(start) < time.Minute; {
		runtime.GC()
	}
	wantText(t, tensor.Try(func() { tensor.Wrap("TPU:0", data, release) }), "Wrap: there is no device")
	wantText(t, tensor.Try(func() { tensor.Wrap("LAZY:0", data, release) }), "not that of LAZY:0")
	wantText(t, tensor.Try(func() { tensor.Wrap("CPU:0", data, release, 5) }), "the slice has 4")
	wantText(t, tensor.Try(func() { tensor.Wrap("CPU:0", "text", release) }), "not string")
	wantText(t, len(released), "5")
}
