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
	cacheFolder = func() (string, error) { return folder, nil }
	defer func() { cacheFolder = previous }()
	source, _ := kernelOf("index", "Arange").source()
	before := d.stats.Compiles
	first := d.cubin(source)
	expectCompiles := func(want int) {
		t.Helper()
		if !slices.Equal(d.cubin(source), first) || d.stats.Compiles-before != want {
			t.Errorf("there were %d compiles, want %d, or the cubin changed", d.stats.Compiles-before, want)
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
