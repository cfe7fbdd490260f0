//go:build linux && !nogpu

package gpu_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestACheckpointMovesBetweenDevices(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:0")
	uri := filepath.Join(t.TempDir(), "moved.safetensors")
	// Each device goes on from the checkpoint, if there is one, for a step with random numbers.
	train := func(device tensor.Device, save bool) (weights []float64) {
		tensor.OnDevice(device, func() {
			w := tensor.Variable(tensor.Zeros(8))
			opt := optim.Adam([]*tensor.Tensor{w}, 0.1)
			state := checkpoint.State{"w": w, "opt": opt}
			_, err := checkpoint.Resume(uri, state)
			if opt.Apply([]*tensor.Tensor{tensor.Rand(8)}); err == nil && save {
				err = checkpoint.Save(uri, state)
			}
			if err != nil || w.Device() != device {
				t.Fatalf("on %s: %v", w.Device(), err)
			}
			weights = w.Float64s()
		})
		return weights
	}
	train("CPU:0", true)
	for _, devices := range [][2]tensor.Device{{"CPU:0", "GPU:0"}, {"GPU:0", "CPU:0"}} {
		want, got := train(devices[0], false), train(devices[1], true)
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return max(a-b, b-a) < 1e-6 }) {
			t.Errorf("%s gave %v, and %s %v", devices[1], got, devices[0], want)
		}
	}
}
