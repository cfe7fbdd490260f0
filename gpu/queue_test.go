//go:build linux && !nogpu

package gpu_test

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestAStepsKernelsCompileInParallel(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	m := newTrainee()
	m.step(0, 1).Float32s()
	weights := m.weights()
	gpu.ForgetKernels(t)
	s.HoldCompiles(true)
	defer s.HoldCompiles(false)
	defer time.AfterFunc(time.Minute, func() { s.HoldCompiles(false) }).Stop() // so that a step that waits fails the test
	loss := m.step(0, 1)
	for start := time.Now(); int(s.Compiling()) < min(8, runtime.GOMAXPROCS(0)); time.Sleep(time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("%d kernels are being compiled", s.Compiling())
		}
	}
	interrupt(t, func() { loss.Float32s() })
	s.HoldCompiles(false)
	if loss.Float32s(); m.weights() == weights {
		t.Error("the step was lost")
	}
}

func TestTheBacklogRunsWithoutAWait(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	x := tensor.Of([]float32{1, 2})
	gpu.ForgetKernels(t)
	s.HoldCompiles(true)
	y := x.Neg()
	queued := s.Queued(0)
	s.HoldCompiles(false)
	for start := time.Now(); s.Queued(0) == queued; time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the launch never reached the driver")
		}
	}
	expect(t, y, "[-1 -2]")
}

func TestAFailedCompileSparesTheWeights(t *testing.T) {
	s := gpu.StandIn(t)
	onGPU(t)
	m, compiled, square := newTrainee(), graph.Compile(powers), tensor.Of([]float32{1, 0, 0, 1}).Reshape(2, 2)
	m.step(0, 1)
	compiled(square)
	compiled(square)
	weights := m.weights()
	for failed := false; !failed; { // until no op of these has had to wait for room, and so reported the error itself
		earlier := m.x.Neg()
		tensor.Sync()
		gpu.ForgetKernels(t)
		s.FailCompiles(true)
		var loss, replayed, uploaded T
		failed = tensor.Try(func() { loss, replayed, uploaded = m.step(0, 1), compiled(square), tensor.Of([]float32{3, 4}) }) == nil
		err := tensor.Try(tensor.Sync)
		gpu.Drain()
		if s.FailCompiles(false); !failed {
			continue
		}
		if err == nil || !strings.Contains(err.Error(), "NVRTC could not compile") {
			t.Errorf("Sync gave %v", err)
		}
		for _, lost := range []T{loss, replayed} {
			expectError(t, status.Internal, "NVRTC could not compile", func() { lost.Add(1).Float32s() })
		}
		expect(t, uploaded, "[3 4]")
		expectClose(t, []T{earlier}, []T{m.x.Neg()})
	}
	if m.weights() != weights {
		t.Error("the weights changed")
	}
	if m.step(0, 1); m.weights() == weights {
		t.Error("training did not go on")
	}
}
