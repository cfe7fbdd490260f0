package devices_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/cpu"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	backend.RegisterDriver("LAZY", &lazy{Backend: cpu.New("LAZY:0")})
	os.Exit(m.Run())
}

// lazy is as unlike the CPU as the contract allows: its buffers are opaque, it
// lacks most kernels, it works only when it must, and its errors arrive late.
type lazy struct {
	backend.Backend
	mu     sync.Mutex
	queue  []func()
	failed error
}

type lazyBuffer struct {
	inner  backend.Buffer
	failed error
}

func (d *lazy) Devices() []string { return []string{d.Name()} }

func (d *lazy) Open(name string) (backend.Backend, error) {
	if name != d.Name() {
		return nil, nil
	}
	return d, nil
}

func (d *lazy) enqueue(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue = append(d.queue, work)
}

// after runs the queue, and then f.
func (d *lazy) after(f func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, work := range d.queue {
		work()
	}
	d.queue = nil
	return f()
}

func unwrap(views ...backend.View) (inner []backend.View, failed error) {
	for _, view := range views {
		if b, ok := view.Buffer.(*lazyBuffer); ok {
			if view.Buffer = b.inner; b.failed != nil {
				failed = b.failed
			}
		}
		inner = append(inner, view)
	}
	return inner, failed
}

func (d *lazy) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	inner, err := d.Backend.Alloc(dtype, n)
	return &lazyBuffer{inner: inner}, err
}

func (d *lazy) Free(b backend.Buffer) { d.enqueue(func() { d.Backend.Free(b.(*lazyBuffer).inner) }) }

func (d *lazy) Write(dst backend.View, data any) error {
	return d.after(func() error {
		inner, _ := unwrap(dst)
		return d.Backend.Write(inner[0], data)
	})
}

func (d *lazy) Read(data any, src backend.View, cancel backend.Canceller) error {
	return d.after(func() error {
		inner, failed := unwrap(src)
		if failed != nil {
			return failed
		}
		return d.Backend.Read(data, inner[0], cancel)
	})
}

func (d *lazy) Supports(op backend.Op, _ []backend.Spec) bool {
	return op.Def().Elementwise() != 0 || slices.Contains([]string{"Take", "MatMul", "Assign"}, op.Name())
}

func (d *lazy) Run(l *backend.Launch) error {
	op, ins, outs, cancel := l.Op, slices.Clone(l.In), slices.Clone(l.Out), l.Cancel
	d.enqueue(func() {
		in, failed := unwrap(ins...)
		out, _ := unwrap(outs...)
		if failed == nil && (d.failed == nil || op.Def().Writes == nil) {
			failed = d.Backend.Run(&backend.Launch{Op: op, In: in, Out: out, Cancel: cancel})
		}
		for _, view := range outs {
			if view.Buffer.(*lazyBuffer).failed = failed; failed != nil {
				d.failed = failed
			}
		}
	})
	return nil
}

func (d *lazy) Sync(backend.Canceller) error {
	return d.after(func() (failed error) {
		failed, d.failed = d.failed, nil
		return failed
	})
}

func TestLazyDeviceConforms(t *testing.T) {
	conformance.Run(t, devices.Open("test", "LAZY:0").Backend, devices.Host.Backend)
}

func TestTrainingIsTheSameOnAnotherDevice(t *testing.T) {
	train := func(device tensor.Device) T {
		tensor.SetDevice(device)
		defer tensor.SetDevice("CPU:0")
		tensor.Seed(1)
		model := nn.Sequential(nn.Linear(5, 8), nn.GELU(), nn.Linear(8, 3))
		opt, x, y := optim.Adam(nn.Params(model), 0.1), tensor.Randn(6, 5).To("CPU:0"), tensor.RandInt(3, 6)
		var losses []T
		for range 5 {
			losses = append(losses, opt.Minimize(func() T { return nn.CrossEntropy(model.Forward(x), y) }))
		}
		return tensor.Stack(0, losses...)
	}
	if got, want := train("LAZY:0"), train("CPU:0"); got.Device() != "LAZY:0" || got.String() != want.String() {
		t.Errorf("got %v on %s, want %v", got, got.Device(), want)
	}
	grad := gradients.Grad(func(x T) T { return x.To("LAZY:0").Mul(x) })(tensor.Full(3.0))
	if got := fmt.Sprint(grad, " ", grad.Device()); got != "6 CPU:0" {
		t.Errorf("across devices, the gradient is %s", got)
	}
}

func TestLateErrorSparesVariables(t *testing.T) {
	v := tensor.Variable(tensor.Ones(2).To("LAZY:0"))
	bad := v.Take(0, tensor.Of([]int{0, 2})).Exp()
	v.Assign(bad)
	for _, wait := range []func(){func() { bad.Float32s() }, tensor.Sync} {
		if err := tensor.Try(wait); status.CodeOf(err) != status.OutOfRange {
			t.Errorf("got %v", err)
		}
	}
	if got := v.Add(1).String(); got != "[2 2]" {
		t.Errorf("afterwards, got %s", got)
	}
}

func TestMoveVariable(t *testing.T) {
	v := tensor.Variable(tensor.Ones(1 << 14))
	before := v.Slice(0, 0, 2)
	for _, device := range []tensor.Device{"LAZY:0", "CPU:1", "CPU:1"} {
		raw.Inner(v).Move("To", devices.Open("To", string(device)))
		v.AssignAdd(1)
	}
	if got := fmt.Sprintln(v.Mean(), v.Device(), before, before.Device()); got != "4 CPU:1 [1 1] CPU:0\n" {
		t.Errorf("got %s", got)
	}
}

// canceller cancels its task once an op is past the dispatcher's own check.
type canceller struct{ task *scope.Task }

func (canceller) Close()       {}
func (canceller) Closed() bool { return false }

func (h canceller) Intercept(c *eager.Call) {
	h.task.Cancel()
	c.Next()
}

func TestCancellationEndsLongOps(t *testing.T) {
	huge := tensor.Ones().BroadcastTo(1<<10, 1<<25)
	ended := make(chan bool)
	go func() {
		returned := false
		defer func() { ended <- returned }()
		task := scope.NewTask()
		scope.Set(scope.State{Task: task, Handlers: []scope.Handler{canceller{task}}})
		huge.Sum(1)
		returned = true
	}()
	if <-ended {
		t.Error("the op returned")
	}
}
