//go:build linux && !nogpu

package gpu_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/core/tf32"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func expectError(t *testing.T, code status.Code, text string, f func()) {
	t.Helper()
	if err := tensor.Try(f); status.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, text)
	}
}

func expect(t *testing.T, x T, want string) {
	t.Helper()
	if got := x.String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadValuesSpareTheWeights(t *testing.T) {
	onGPU(t)
	m := newTrainee()
	m.step(0, 1)
	weights := m.weights()
	loss := m.step(0, 3)
	m.step(0, 1)
	expectError(t, status.OutOfRange, "label 3 is out of range for 3 classes", func() { m.weights() })
	if m.weights() != weights {
		t.Error("the weights changed between the fault and its report")
	}
	expectError(t, status.OutOfRange, "CrossEntropy", func() { loss.Add(1).Float32s() })
	if m.step(0, 1); m.weights() == weights {
		t.Error("training did not go on")
	}

	v := tensor.Variable(tensor.Ones(2))
	good, bad := v.Take(0, tensor.Of([]int{-2, 1})), v.Take(0, tensor.Of([]int{0, -3}))
	v.AssignAdd(good)
	expectError(t, status.OutOfRange, "index -3 is out of range for an axis of length 2", tensor.Sync)
	expectError(t, status.OutOfRange, "index -3", func() { v.Assign(bad.Exp()) })
	expect(t, v.Add(good), "[2 2]")
	expectError(t, status.OutOfRange, "index 18446744073709551615", func() { v.Take(0, tensor.Of([]uint64{1<<64 - 1})).Float32s() })
	expectError(t, status.InvalidArgument, "integer 7 is divided by zero", func() {
		_ = raw.Elementwise("Mod", tensor.Of([]int{7}), tensor.Of([]int{0})).Float32s()
	})
}

func TestOutOfMemorySparesTheWeights(t *testing.T) {
	onGPU(t)
	m := newTrainee()
	weights := m.weights()
	expectError(t, status.ResourceExhausted, "4194304 MiB wanted", func() { tensor.Ones().BroadcastTo(1 << 40).Neg() })
	expectError(t, status.ResourceExhausted, "MiB in use", func() {
		var held []T
		defer func() { runtime.KeepAlive(held) }()
		for size := 1 << 22; ; size += size / 4 {
			held = append(held, raw.Apply(backend.NewOp("Unslice", 0, 0, 1, size), tensor.Ones(1)))
		}
	})
	if m.weights() != weights {
		t.Error("the weights changed")
	}
	m.step(0, 1).Float32s()
	if inUse := gpu.Collect("GPU:0"); inUse > 8<<20 {
		t.Errorf("%d bytes are still in use", inUse)
	}
}

// interrupt runs f as a task that is soon cancelled, and fails if f returns.
func interrupt(t *testing.T, f func()) {
	task, ended := scope.NewTask(), make(chan bool)
	go func() {
		returned := false
		defer func() { ended <- returned }()
		scope.Set(scope.State{Task: task})
		f()
		returned = true
	}()
	time.AfterFunc(300*time.Millisecond, func() { task.Cancel() })
	if <-ended {
		t.Error("the call returned")
	}
}

func TestInterruptEndsWaits(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	v := tensor.Variable(tensor.Zeros(2))
	one := tensor.Of([]float32{1, 1})
	v.AssignAdd(one)
	s.Stall(true)
	defer time.AfterFunc(time.Minute, func() { s.Stall(false) }).Stop() // so that a wait that goes on fails the test
	interrupt(t, func() { v.Float32s() })
	interrupt(t, tensor.Sync)
	made, sum := 1, v
	interrupt(t, func() {
		for ; made < 1e5; made++ {
			sum = sum.Add(one)
		}
	})
	if queued := s.Queued(0); queued == 0 || queued > 2000 {
		t.Errorf("%d items are queued", queued)
	}
	s.Stall(false)
	expect(t, sum, fmt.Sprint([]int{made, made}))
}

func TestALargeUploadWaitsApartAndCanBeInterrupted(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	x, large := tensor.Of([]float32{1, 2}), make([]float32, 4<<20)
	s.Stall(true)
	defer s.Stall(false)
	defer time.AfterFunc(time.Minute, func() { s.Stall(false) }).Stop() // so that a wait that goes on fails the test
	uploaded := make(chan T, 1)
	go func() { uploaded <- tensor.Of(large) }()
	interrupt(t, func() { tensor.Of(large) })
	gpu.StatsOf("GPU:0") // which takes the device's lock
	if len(uploaded) > 0 {
		t.Error("the upload did not wait")
	}
	s.Stall(false)
	<-uploaded
	expect(t, x.Neg(), "[-1 -2]")
}

// On the stand-in, a cast that C++ leaves undefined ends the process.
func TestCastsToIntegersAreDefined(t *testing.T) {
	gpu.Slow(t)
	onGPU(t)
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
		x := tensor.Of([]float64{math.NaN(), inf, -inf, 1e30, -1e30, 1 << 63, 3 << 62, -2.5, 300.5}).As(dtype)
		const least = math.MinInt64
		signed, unsigned, narrow := x.As(tensor.Int64), x.As(tensor.Uint64).As(tensor.Int64), x.As(tensor.Uint8)
		expect(t, signed, tensor.Of([]int64{least, least, least, least, least, least, least, -2, 300}).String())
		expect(t, unsigned, tensor.Of([]int64{least, least, least, least, least, least, least / 2, -2, 300}).String())
		expect(t, narrow, tensor.Of([]uint8{0, 0, 0, 0, 0, 0, 0, 254, 44}).String())
		if runtime.GOARCH == "amd64" {
			expect(t, signed, x.To("CPU:0").As(tensor.Int64).String())
			expect(t, unsigned, x.To("CPU:0").As(tensor.Uint64).As(tensor.Int64).String())
		}
	}
}

// The comparisons with the CPU allow an absolute error, which is larger than these values.
func TestAConfidentLossKeepsItsDigits(t *testing.T) {
	gpu.Slow(t)
	onGPU(t)
	results := raw.ApplyAll(backend.NewOp("CrossEntropy"), tensor.Of([]float32{25, 0, 0, 0}).Reshape(1, 4), tensor.Of([]int{0}))
	want := 3 * math.Exp(-25)
	if loss, slope := results[0].Float64s()[0], results[1].Float64s()[0]; !(math.Abs(loss/want-1) < 1e-5 && math.Abs(slope/want+1) < 1e-5) {
		t.Errorf("the loss is %v and its slope %v, want ±%v", loss, slope, want)
	}
}

func TestInterruptedTrainingGoesOn(t *testing.T) {
	onGPU(t)
	m := newTrainee()
	first := m.step(0, 1).Float32s()[0]
	interrupt(t, func() {
		for {
			m.step(0, 1)
		}
	})
	m.step(0, 1)
	if last := m.step(0, 1).Float32s()[0]; !(last < first) {
		t.Errorf("the loss went from %v to %v", first, last)
	}
}

func TestGoroutinesOnTwoDevices(t *testing.T) {
	gpu.Open(t, "GPU:0")
	gpu.Open(t, "GPU:1")
	devices := []tensor.Device{"GPU:0", "GPU:1"}
	var group sync.WaitGroup
	for worker := range 6 {
		group.Go(func() {
			x := tensor.Of([]float32{float32(worker), 0, 0, 1}).Reshape(2, 2)
			identity := tensor.Of([]float32{1, 0, 0, 1}).Reshape(2, 2)
			for turn := range 60 {
				device := devices[(worker+turn/5)%2]
				if x = x.To(device).MatMul(identity).Add(1); x.Device() != device {
					t.Errorf("a result is on %s, not %s", x.Device(), device)
				}
			}
			if got := x.Float32s(); !slices.Equal(got, []float32{float32(worker) + 60, 60, 60, 61}) {
				t.Errorf("worker %d got %v", worker, got)
			}
		})
	}
	group.Wait()
	bad := tensor.Ones(2).To("GPU:1").Take(0, tensor.Of([]int{5}))
	expect(t, tensor.Ones(2).To("GPU:0").Neg(), "[-1 -1]")
	expectError(t, status.OutOfRange, "index 5", func() { bad.To("GPU:0") })
}

func TestCopiesLargerThanTheStaging(t *testing.T) {
	gpu.Open(t, "GPU:0")
	values := make([]float32, 3_500_001)
	for i := range values {
		values[i] = float32(i)
	}
	first, second := tensor.Of(values).To("GPU:0"), tensor.Of(values[1:]).To("GPU:0")
	if !slices.Equal(first.Float32s(), values) || !slices.Equal(second.Float32s(), values[1:]) {
		t.Error("the values changed on their way")
	}
}

func TestOpsThroughTheCPUAreCounted(t *testing.T) {
	onGPU(t)
	x := tensor.Of([]float32{2, 0, 0, 3}).Reshape(2, 2)
	before := gpu.StatsOf("GPU:0")
	results := raw.ApplyAll(backend.NewOp("Det"), x)
	after := gpu.StatsOf("GPU:0")
	if after.ThroughCPU["Det"] != before.ThroughCPU["Det"]+1 || after.ToHost != before.ToHost+16 || after.ToDevice != before.ToDevice+4*len(results) {
		t.Errorf("the counts went from %+v to %+v", before, after)
	}
	expect(t, results[0], "6")
	words := tensor.Of([]string{"a", "b", "c", "d"}).Reshape(2, 2).Transpose(0, 1).Reshape(4)
	expect(t, words.Add(words), tensor.Of([]string{"aa", "cc", "bb", "dd"}).To("CPU:0").String())
}

func TestTF32IsOptIn(t *testing.T) {
	gpu.StandIn(t) // a real cuBLAS may decline to use it
	onGPU(t)
	const fine = 1 + 1.0/(1<<20)
	product := func() float32 {
		return tensor.Of([]float32{fine}).Reshape(1, 1).MatMul(tensor.Ones(1, 1)).Float32s()[0]
	}
	exact := product()
	tf32.Allowed.Store(true)
	defer tf32.Allowed.Store(false)
	if rounded := product(); exact != fine || rounded != 1 {
		t.Errorf("got %v, and with TF32 %v", exact, rounded)
	}
}

func TestIndicesBeyond32Bits(t *testing.T) {
	if !*gpu.Hardware || testing.Short() {
		t.Skip("this needs a real GPU with 10 GiB")
	}
	onGPU(t)
	const n = 1<<32 + 5
	err := tensor.Try(func() {
		x := raw.Apply(backend.NewOp("Unslice", 0, n-1, 1, n), tensor.Of([]int8{3})).Neg()
		expect(t, x.Sum(), "-3")
		expect(t, x.Take(0, tensor.Of([]int{n - 1, 4})), "[-3 0]")
	})
	if status.CodeOf(err) == status.ResourceExhausted {
		t.Skip(err)
	} else if err != nil {
		t.Error(err)
	}
}
