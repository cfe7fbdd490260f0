package cluster_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/cpu"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs every op on a worker")
	}
	_, remote := workertest.Cluster(t, 1)
	device := devices.Open("", string(remote[0])).Backend
	conformance.Run(t, device, cpu.New("CPU:0"))
}

func TestRemoteMatMul(t *testing.T) {
	_, devices := workertest.Cluster(t, 1)
	defer tensor.SetAsync(0)
	for _, depth := range []int{0, 8} {
		tensor.SetAsync(depth)
		m := tensor.Of([][]float32{{1, 2}, {3, 4}}).Add(0)
		expectOn(t, devices[0], m.To(devices[0]).MatMul(m), 7, 10, 15, 22)
		tensor.OnDevice(devices[0], func() { expectOn(t, devices[0], m.MatMul(m).T(), 7, 15, 10, 22) })
	}
}

func TestVariablesStayRemote(t *testing.T) {
	_, devices := workertest.Cluster(t, 2)
	v := tensor.Variable(on(devices[0], 20, 20))
	before := v.Reshape(2, 1)
	sent := v.To(devices[1])
	v.AssignAdd(on(devices[1], 3, -2))
	expectOn(t, devices[0], v, 23, 18)
	expect(t, before, 20, 20)
	expectOn(t, devices[1], sent, 20, 20)
}

func TestGradientsCrossDevices(t *testing.T) {
	_, devices := workertest.Cluster(t, 2)
	w, x := tensor.Variable(on(devices[0], 1, 2)), tensor.Of([]float32{3, 4})
	loss, grads := gradients.ValueAndGrad(func() T { return w.Mul(x).To(devices[1]).Square().Sum() }, w, x)
	expectOn(t, devices[1], loss, 73)
	expectOn(t, devices[0], grads[0], 18, 64)
	expectOn(t, "CPU:0", grads[1], 6, 32)
}

// splitModel is a network with a layer on each of two devices, and a step of its training.
func splitModel(first, second tensor.Device) (params []T, step func(x, labels T) T) {
	tensor.Seed(1)
	a, b := nn.Sequential(nn.Linear(6, 16), nn.LayerNorm(16), nn.GELU()), nn.Sequential(nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 3))
	nn.To(a, first)
	nn.To(b, second)
	params = nn.Params([]any{a, b})
	opt := optim.Adam(params, 0.01)
	return params, func(x, labels T) T {
		return opt.Minimize(func() T { return nn.CrossEntropy(b.Forward(a.Forward(x.To(first)).To(second)), labels) })
	}
}

func batch() (x, labels T) {
	return tensor.Linspace(-3, 3, 30).Sin().Reshape(5, 6), tensor.Of([]int{0, 2, 1, 1, 0})
}

// train returns the losses of some steps, followed by the parameters.
func train(params []T, step func(x, labels T) T) (values []float32) {
	var losses []T
	for range 12 {
		losses = append(losses, step(batch()))
	}
	for _, x := range append(losses, params...) {
		values = append(values, x.Float32s()...)
	}
	return values
}

func expectClose(t *testing.T, got, want []float32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
		t.Errorf("got %v,\nwant %v", got, want)
	}
}

func TestTrainingAgreesWithTheHost(t *testing.T) {
	_, devices := workertest.Cluster(t, 2)
	want := train(splitModel("CPU:0", "CPU:0"))
	expectClose(t, train(splitModel(devices[0], devices[1])), want)
	expectClose(t, train(splitModel("CPU:0", devices[1])), want)
}

func TestOneSeedGivesTheSameDraws(t *testing.T) {
	_, devices := workertest.Cluster(t, 1)
	for seed := range uint64(2) { // before the device's first use, and after
		tensor.Seed(seed)
		want := tensor.Rand(5).Float32s()
		tensor.OnDevice(devices[0], func() { expectOn(t, devices[0], tensor.Rand(5), want...) })
	}
}

func TestLargeTensorsStream(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves tens of megabytes")
	}
	_, devices := workertest.Cluster(t, 2)
	x := tensor.Rand(1531, 1237) // more than a message may hold, and no multiple of a chunk
	moved := x.To(devices[0]).T().To(devices[1]).To(cluster.Device("worker", 1, "CPU:1"))
	if !slices.Equal(moved.Float32s(), x.T().Float32s()) || !slices.Equal(moved.Slice(0, 3, -5).T().Float32s(), x.Slice(1, 3, -5).Float32s()) {
		t.Error("the values changed on their way")
	}
	if empty := tensor.Zeros(0, 3).To(devices[0]).To(devices[1]); len(empty.Float32s()) != 0 {
		t.Error("an empty tensor came back with elements")
	}

	texts := make([]string, 40_000)
	for i := range texts {
		texts[i] = strings.Repeat("é", i%100)
	}
	for _, texts := range [][]string{texts, {"", strings.Repeat("long", 1<<20), "z"}} {
		if got := raw.Inner(tensor.Of(texts).To(devices[0]).To(devices[1])).Read("", nil); !reflect.DeepEqual(got, texts) {
			t.Error("the strings changed on their way")
		}
	}
	expectError(t, tensor.Try(func() { tensor.Of(strings.Repeat("x", 5<<20)).To(devices[0]) }), status.ResourceExhausted, "4 MiB")
	expect(t, on(devices[0], 1), 1)
}

func TestRegisteredOpsRunInTheClient(t *testing.T) {
	_, devices := workertest.Cluster(t, 1)
	if backend.Lookup("ClientsOwn") == nil {
		must(t, backend.Register(backend.Def{
			Name: "ClientsOwn", Inputs: 1, Rule: func(s *backend.Signature) { s.Out = append(s.Out, s.In...) },
			Kernel: func(_ *backend.Signature, in, out []any) error {
				out[0].([]float32)[0] = 2 * in[0].([]float32)[0]
				return nil
			},
		}))
	}
	expectOn(t, devices[0], raw.Apply(backend.NewOp("ClientsOwn"), on(devices[0], 21)), 42)
}

func TestLateErrorsStopUpdatesUntilTheyAreReported(t *testing.T) {
	_, devices := workertest.Cluster(t, 2)
	a, b := tensor.Variable(on(devices[0], 1)), tensor.Variable(on(devices[1], 1))
	var bad T
	err := tensor.Try(func() {
		bad = on(devices[0], 1, 2).Take(0, tensor.Of([]int{7})).To(devices[1])
		b.AssignAdd(bad)
		a.AssignAdd(1)
		bad.Float32s()
	})
	expectError(t, err, status.OutOfRange, "Take", "7", string(devices[0]))
	// It was told of once, so both devices go on, whichever it was heard from.
	a.AssignAdd(10)
	b.AssignAdd(10)
	expect(t, a, 11)
	expect(t, b, 11)
	must(t, tensor.Try(tensor.Sync))
	expectError(t, read(bad.Add(1)), status.OutOfRange, "Take")
}

func TestAnErrorThatIsNeverReadStopsTheNextUpdate(t *testing.T) {
	_, devices := workertest.Cluster(t, 1)
	v := tensor.Variable(on(devices[0], 0))
	on(devices[0], 1, 2).Take(0, tensor.Of([]int{7}))
	expectError(t, tensor.Try(func() {
		for range 10_000 { // more than can be queued
			v.AssignAdd(1)
		}
	}), status.OutOfRange, "Take")
	expect(t, v, 0)
}

func TestWhatIsDroppedIsFreed(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes several times the workers' memory in garbage")
	}
	a, b := workertest.Start(t, 32<<20), workertest.Start(t, 32<<20)
	workertest.Connect(t, cluster.Workers(a.Address, b.Address))
	first, second := cluster.Device("worker", 0, "CPU:0"), cluster.Device("worker", 1, "CPU:0")
	for _, size := range []int{1 << 18, 1 << 12} { // each makes several times the limit in garbage
		x := tensor.Zeros(size).To(first)
		steps := (128 << 20) / (4 * size)
		for i := range steps {
			if x = x.Add(1); i%8 == 0 {
				x = x.To(second).To(first)
			}
		}
		expect(t, x.Max(), float32(steps))
	}
	expectAllFreed(t)
}

func TestMemoryIsBounded(t *testing.T) {
	workertest.Connect(t, cluster.Workers(workertest.Start(t, 8<<20).Address))
	d := cluster.Device("worker", 0, "CPU:0")
	x := tensor.Ones(1 << 18).To(d)
	expectError(t, tensor.Try(func() { x.Reshape(-1, 1).Add(x) }), status.ResourceExhausted, string(d), "8 MiB")
	var kept []T
	expectError(t, tensor.Try(func() {
		for range 10 {
			kept = append(kept, x.Add(1))
		}
		tensor.Sync()
	}), status.ResourceExhausted, string(d), "8 MiB")
	expect(t, kept[0].Max(), 2)
	raw.Release(kept...)

	expectError(t, tensor.Try(func() {
		text := tensor.Of([]string{"doubled"}).To(d)
		for range 40 {
			text = text.Add(text)
		}
		tensor.Sync()
	}), status.ResourceExhausted, "8 MiB")
	expect(t, x.Max(), 1)
}

const holderVariable = "GONABLA_TEST_HOLDER"

// holdTensorsIfAsked makes the process a client that waits to be killed.
func holdTensorsIfAsked() {
	if address := os.Getenv(holderVariable); address != "" {
		fmt.Println(cluster.Connect(cluster.Workers(address), cluster.Timeout(time.Minute)))
		v := tensor.Variable(tensor.Ones(1 << 20).To("/job:worker/task:0"))
		_, _ = io.Copy(io.Discard, os.Stdin)
		runtime.KeepAlive(v)
		os.Exit(0)
	}
}

func TestWhatADeadClientLeftIsFreed(t *testing.T) {
	workers, _ := workertest.Cluster(t, 1)
	self, err := os.Executable()
	must(t, err)
	client := exec.CommandContext(t.Context(), self)
	client.Env = append(os.Environ(), holderVariable+"="+workers[0].Address)
	_, err = client.StdinPipe()
	must(t, err)
	stdout, err := client.StdoutPipe()
	must(t, err)
	must(t, client.Start())
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the client could not connect: %s", line)
	}
	eventually(t, "the client holds its variable", func() bool { return cluster.Tasks()[0].MemoryInUse >= 4<<20 })
	must(t, client.Process.Kill())
	_ = client.Wait() // it was killed
	expectAllFreed(t)
}
