//go:build linux && !nogpu

package gpu_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/mpitest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The test runs itself again under mpirun. Its step is compiled, and the exchanges must keep that from becoming a CUDA graph.
func TestRanksAverageThroughHostMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("each rank builds its kernels")
	}
	if gpu.Open(t, "GPU:0"); os.Getenv("OMPI_COMM_WORLD_SIZE") == "" {
		output, err := mpitest.Command(t, 2, os.Args[0], "-test.run=^"+t.Name()+"$", fmt.Sprint("-hardware=", *gpu.Hardware)).CombinedOutput()
		if err != nil || strings.Count(string(output), "PASS") != 2 {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	device := tensor.Zeros().To("auto").Device()
	if !strings.HasPrefix(string(device), "GPU:") {
		t.Fatalf("rank %d has %s", parallel.Rank(), device)
	}
	w, x := tensor.Variable(tensor.Of([]float32{float32(parallel.Rank())}).To(device)), tensor.Of([]float32{1, 2, 6}).To(device)
	opt := optim.SGD([]*tensor.Tensor{w}, 1)
	replicas := parallel.NewReplicas(opt)
	step := graph.Compile(func(x *tensor.Tensor) *tensor.Tensor {
		return opt.Minimize(func() *tensor.Tensor {
			return replicas.Mean(func(batch []*tensor.Tensor) *tensor.Tensor { return batch[0].Mul(w).Mean() }, x)
		})
	})
	for i := range 4 {
		if loss := step(x); loss.Device() != device || math.Abs(loss.Item()+9*float64(i)) > 1e-4 {
			t.Fatalf("loss %d is %v on %s, want %d", i, loss, loss.Device(), -9*i)
		}
	}
	parallel.Finish()
}

// The test runs itself again with the variables that srun --mpi=pmix gives the second task on a machine.
func TestASlurmTaskTakesItsOwnGPU(t *testing.T) {
	if gpu.Open(t, "GPU:1"); os.Getenv("GONABLA_TEST_AS_TASK") == "" {
		task := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", fmt.Sprint("-hardware=", *gpu.Hardware))
		task.Env = append(os.Environ(), "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=3", "SLURM_LOCALID=1", "PMIX_RANK=3", "PMIX_SERVER_URI41=unused", "GONABLA_TEST_AS_TASK=1")
		if output, err := task.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	} else if device := tensor.Of(1.0).To("auto").Device(); device != "GPU:1" {
		t.Errorf("the task has %s", device)
	}
}
