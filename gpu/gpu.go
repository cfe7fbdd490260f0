// Package gpu is the backend for NVIDIA GPUs. It provides the devices "GPU:0", "GPU:1" and so on:
//
//	x := tensor.Randn(1024, 1024).To("GPU:0")
//	y := x.MatMul(x) // queued on the GPU; reading y waits for it
//
// It needs no cgo. The driver, NVRTC and cuBLAS are loaded when a GPU is first asked for, and kernels are
// compiled as they are first used, in parallel, and cached on disk. An op with no kernel falls back on the CPU.
// [Parts] says what was found, and [StatsOf] what a device has done.
package gpu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

func init() { backend.RegisterDriver("GPU", system) }

var system = &installation{folders: cuda.Folders}

// oldestArch is the first compute capability whose kernels can read their arguments in place, and
// oldestArchOf13 the first that CUDA 13's libraries have code for.
const oldestArch, oldestArchOf13 = 70, 75

// A Part is one of the four things that the backend needs.
type Part struct {
	// Name is "driver", "device", "NVRTC" or "cuBLAS".
	Name string
	// Detail says what was found and where, or else what is wrong.
	Detail string
	// Remedy says how to get the part. It is empty if the part is in order.
	Remedy string
}

// Parts loads what there is of CUDA, and reports on each part.
func Parts() []Part { return system.parts() }

// An installation is CUDA as it is found in some folders. What is missing is
// looked for again at each request, so it can be installed without a restart.
type installation struct {
	folders func() []string

	mu       sync.Mutex
	driver   *cuda.Driver
	gpus     []cuda.Device
	compiler *cuda.Compiler
	blas     *cuda.BLAS
	opened   map[string]*device
}

func (in *installation) parts() []Part {
	in.mu.Lock()
	defer in.mu.Unlock()
	return []Part{in.findDriver(), in.findDevices(), in.findCompiler(), in.findBLAS()}
}

// firstMissing stops early, so that a machine with no GPU loads no large library.
func (in *installation) firstMissing() error {
	for _, find := range []func() Part{in.findDriver, in.findDevices, in.findCompiler, in.findBLAS} {
		if part := find(); part.Remedy != "" {
			return fmt.Errorf("no usable CUDA %s: %s. %s", part.Name, part.Detail, part.Remedy)
		}
	}
	return nil
}

func describe(l cuda.Library) string { return fmt.Sprintf("%d.%d, from %s", l.Major, l.Minor, l.Path) }

func (in *installation) findDriver() Part {
	if in.driver == nil {
		driver, err := cuda.LoadDriver(in.folders())
		if err != nil {
			return Part{"driver", err.Error(), "Install NVIDIA's driver, release 525 or later, from your distribution or nvidia.com/drivers; start a container with --gpus all"}
		}
		in.driver = driver
	}
	return Part{Name: "driver", Detail: "CUDA " + describe(in.driver.Library)}
}

func (in *installation) findDevices() Part {
	const remedy = "Check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it"
	if in.driver == nil {
		return Part{"device", "none can be seen without the driver", "Get the driver first"}
	}
	if len(in.gpus) == 0 {
		gpus, err := in.driver.Devices()
		if err == nil && len(gpus) == 0 {
			err = errors.New("the driver lists none")
		}
		if err != nil {
			return Part{"device", err.Error(), remedy}
		}
		in.gpus = gpus
	}
	part := Part{Name: "device", Remedy: "Use a GPU of compute capability 7.0 or later"}
	var found []string
	for i, gpu := range in.gpus {
		found = append(found, fmt.Sprintf("%s is %s, compute capability %d.%d, %d MiB", nameOf(i), gpu.Name, gpu.Arch/10, gpu.Arch%10, gpu.Memory>>20))
		if gpu.Arch >= oldestArch {
			part.Remedy = ""
		}
	}
	part.Detail = strings.Join(found, "; ")
	return part
}

func needsCUDA12(gpu cuda.Device) bool { return gpu.Arch >= oldestArch && gpu.Arch < oldestArchOf13 }

// major returns the newest CUDA whose libraries can serve any of the GPUs.
func (in *installation) major() int {
	switch {
	case in.driver == nil:
		return cuda.NewestMajor
	case slices.ContainsFunc(in.gpus, needsCUDA12) && !slices.ContainsFunc(in.gpus, func(gpu cuda.Device) bool { return gpu.Arch >= oldestArchOf13 }):
		return 12
	}
	return min(in.driver.Major, cuda.NewestMajor)
}

// loadLibrary prefers a version that serves all the GPUs.
func loadLibrary[L any](in *installation, load func(folders []string, major int) (L, error)) (L, error) {
	if slices.ContainsFunc(in.gpus, needsCUDA12) {
		if library, err := load(in.folders(), 12); err == nil {
			return library, nil
		}
	}
	return load(in.folders(), in.major())
}

func (in *installation) missingLibrary(name string, err error, wheel, conda string) Part {
	if in.major() == 12 {
		wheel += "-cu12"
	}
	return Part{name, err.Error(), fmt.Sprintf(
		`Run "pip install %s" or "conda install -c conda-forge %s cuda-version=%d", or name its folder in %s`, wheel, conda, in.major(), cuda.PathVariable)}
}

func (in *installation) findCompiler() Part {
	if in.compiler == nil {
		compiler, err := loadLibrary(in, cuda.LoadCompiler)
		if err != nil {
			return in.missingLibrary("NVRTC", err, "nvidia-cuda-nvrtc", "cuda-nvrtc")
		}
		in.compiler = compiler
	}
	part := Part{Name: "NVRTC", Detail: describe(in.compiler.Library)}
	if len(in.gpus) > 0 && !slices.ContainsFunc(in.gpus, in.canCompileFor) {
		part.Detail += ", which cannot compile for this GPU"
		part.Remedy = "Name a folder with another NVRTC in " + cuda.PathVariable + ": version 12 for an old GPU, or the latest for a new one"
	}
	return part
}

func (in *installation) canCompileFor(gpu cuda.Device) bool {
	return in.compiler.Target(gpu.Arch) >= oldestArch
}

// unfitLibrary names the library that has no support for a GPU, if there is one.
func (in *installation) unfitLibrary(gpu cuda.Device) string {
	switch {
	case !in.canCompileFor(gpu):
		return "NVRTC " + describe(in.compiler.Library)
	case needsCUDA12(gpu) && in.blas.Major > 12:
		return "cuBLAS " + describe(in.blas.Library)
	}
	return ""
}

func (in *installation) findBLAS() Part {
	if in.blas == nil {
		blas, err := loadLibrary(in, cuda.LoadBLAS)
		if err != nil {
			return in.missingLibrary("cuBLAS", err, "nvidia-cublas", "libcublas")
		}
		in.blas = blas
	}
	return Part{Name: "cuBLAS", Detail: describe(in.blas.Library)}
}

func nameOf(index int) string { return "GPU:" + strconv.Itoa(index) }

// Devices lists only GPUs that can be used, so that "auto" otherwise means the CPU.
func (in *installation) Devices() (names []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.firstMissing() != nil {
		return nil
	}
	for i, gpu := range in.gpus {
		if in.unfitLibrary(gpu) == "" {
			names = append(names, nameOf(i))
		}
	}
	return names
}

func (in *installation) Open(name string) (opened backend.Backend, err error) {
	index, err := strconv.Atoi(strings.TrimPrefix(name, "GPU:"))
	if err != nil || index < 0 || name != nameOf(index) {
		return nil, nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	defer status.Catch(&err)
	if err := in.firstMissing(); err != nil {
		return nil, status.Errorf(status.Unavailable, "", "cannot use %s: %w", name, err)
	}
	if index >= len(in.gpus) {
		return nil, status.Errorf(status.NotFound, "", "there is no %s: %s", name, in.findDevices().Detail)
	}
	if library := in.unfitLibrary(in.gpus[index]); library != "" {
		return nil, status.Errorf(status.Unavailable, "", "cannot use %s: %s, has no support for %s; name a folder with another in %s",
			name, library, in.gpus[index].Name, cuda.PathVariable)
	}
	if in.opened[name] == nil {
		if in.opened == nil {
			in.opened = map[string]*device{}
		}
		in.opened[name] = in.newDevice(name, in.gpus[index])
	}
	return in.opened[name], nil
}
