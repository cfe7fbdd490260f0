//go:build linux && !nogpu

package gpu

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
)

func TestAMissingPartIsNamed(t *testing.T) {
	s, folder := StandIn(t), t.TempDir()
	in := &installation{folders: func() []string { return []string{folder} }}
	refused := func(texts ...string) {
		t.Helper()
		_, err := in.Open("GPU:0")
		for _, text := range texts {
			if status.CodeOf(err) != status.Unavailable || !strings.Contains(err.Error(), text) || in.Devices() != nil {
				t.Errorf("got %v, want %q", err, text)
			}
		}
	}
	install := func(name string) { must(t, os.Symlink(filepath.Join(s.Folder, name), filepath.Join(folder, name))) }

	refused("driver: libcuda.so.1 was not found", "Install NVIDIA's driver")
	install("libcuda.so.1")
	s.Pretend(11080, 2)
	refused("driver: ", "it is for CUDA 11.8")
	s.Pretend(13000, 0)
	refused("device: cuInit failed: no device", "nvidia-smi")
	s.Pretend(13000, 2)
	refused("NVRTC: libnvrtc.so.13 or libnvrtc.so.12 was not found", `"pip install nvidia-cuda-nvrtc"`)
	must(t, os.WriteFile(filepath.Join(folder, "libnvrtc.so.12"), []byte("cut"), 0o600))
	refused("libnvrtc.so.12 cannot be used")
	install("libnvrtc.so.13")
	refused("cuBLAS: ", "libcublas cuda-version=13")
	install("libcublas.so.13")
	if names := in.Devices(); !slices.Equal(names, []string{"GPU:0", "GPU:1"}) {
		t.Errorf("with every part, the devices are %v: %v", names, in.parts())
	}
	if _, err := in.Open("GPU:2"); status.CodeOf(err) != status.NotFound {
		t.Errorf("a third device gave %v", err)
	}
	for _, name := range []string{"CPU:0", "GPU:", "GPU:-1", "GPU:01", "0"} {
		if d, err := in.Open(name); d != nil || err != nil {
			t.Errorf("%s gave %v, %v", name, d, err)
		}
	}

	// An older driver cannot run what the newer libraries make.
	s.Pretend(12040, 2)
	defer s.Pretend(13000, 2)
	in = &installation{folders: func() []string { return []string{s.Folder} }}
	refused("NVRTC: libnvrtc.so.12 was not found", "nvidia-cuda-nvrtc-cu12")
}

func TestKernelsAreCachedOnDisk(t *testing.T) {
	d, folder, previous := Open(t, "GPU:0").(*device), t.TempDir(), cacheFolder
	Drain()
	cacheFolder = func() (string, error) { return folder, nil }
	defer func() { cacheFolder = previous }()
	source, _ := kernelOf("index", "Arange").source()
	before := d.compiles.Load()
	first := d.cubin(source)
	expectCompiles := func(want int64) {
		t.Helper()
		if !slices.Equal(d.cubin(source), first) || d.compiles.Load()-before != want {
			t.Errorf("there were %d compiles, want %d, or the cubin changed", d.compiles.Load()-before, want)
		}
	}
	expectCompiles(1)
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	must(t, os.Truncate(files[0], 100))
	expectCompiles(2)
	expectCompiles(2)
	folder = filepath.Join(files[0], "not a folder")
	expectCompiles(3)
}

// CUDA 13 has no code for a V100, whose compute capability is 7.0.
func TestAnOldGPUGetsLibrariesOfCUDA12(t *testing.T) {
	s, older := StandIn(t), t.TempDir()
	s.PretendArch(0, 70)
	defer s.PretendArch(0, 90)
	defer s.Pretend(13000, 2)
	install := func(name string) {
		must(t, os.Symlink(filepath.Join(s.Folder, "libcuda.so.1"), filepath.Join(older, name)))
	}
	with := func(devices int) *installation {
		s.Pretend(13000, devices)
		return &installation{folders: func() []string { return []string{s.Folder, older} }}
	}

	install("libnvrtc.so.12")
	if _, err := with(1).Open("GPU:0"); err == nil || !strings.Contains(err.Error(), "nvidia-cublas-cu12") {
		t.Errorf("alone, with cuBLAS 13, it gave %v", err)
	}
	mixed := with(2)
	if _, err := mixed.Open("GPU:0"); err == nil || !strings.Contains(err.Error(), "cuBLAS 13") || !slices.Equal(mixed.Devices(), []string{"GPU:1"}) {
		t.Errorf("beside a newer GPU it gave %v, and the devices are %v", err, mixed.Devices())
	}
	install("libcublas.so.12")
	for _, devices := range []int{1, 2} {
		for _, part := range with(devices).parts()[2:] {
			if !strings.HasSuffix(part.Detail, ".so.12") {
				t.Errorf("with %d devices: %+v", devices, part)
			}
		}
	}
}
