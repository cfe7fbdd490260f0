//go:build linux && !nogpu

// Package standin is a fake CUDA, with which package gpu is tested on machines that have no GPU. It builds
// one C++ library that takes the place of the driver, NVRTC and cuBLAS, and that runs the kernels' own
// sources on the host.
//
// It is stricter than a GPU. It checks every access against its buffer, and each call's context, geometry
// and arguments, and runs nothing until it is waited for. It knows nothing of races between blocks, timing
// or NVIDIA's code generation, so passing on it does not prove that a kernel works on hardware.
package standin

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
)

//go:embed cpp
var sources embed.FS

// ErrNoTools means that something which the stand-in is built with is not installed.
var ErrNoTools = errors.New("the stand-in for CUDA cannot be built")

// A StandIn is the loaded library.
type StandIn struct {
	// Folder holds it under the names of all three libraries.
	Folder string
	// Violations returns and forgets the misuses so far, one on a line.
	Violations func() string
	// Pretend sets the driver's version, such as 13000, and how many devices it sees, at most 2.
	Pretend func(version, devices int)
	// PretendArch sets a device's compute capability, such as 70.
	PretendArch func(device, arch int)
	// PretendIntegrated makes the devices share the host's memory, with so many bytes in its page cache. 0 undoes it.
	PretendIntegrated func(cached int)
	// HoldCompiles keeps compiles from ending, and FailCompiles makes them fail. Compiling counts those under way.
	HoldCompiles, FailCompiles func(bool)
	Compiling                  func() int32
	// Stall keeps events from being reached, as long work would.
	Stall func(bool)
	// DryRun drops all work, so that kernels can be gathered and then built at once.
	DryRun func(bool)
	// Queued returns how many items of work a device has yet to do.
	Queued func(device int) int
	// Resize sets the memory and the multiprocessors of each device, before any is opened.
	Resize func(bytes, processors int)
	// Estimate makes work, even in a dry run, add to Moved and change nothing. Moved then counts the bytes
	// of fills, of products' matrices, and of kernels' loads and stores, from 8 blocks of each launch.
	Estimate func(bool)
	Moved    func() int
	// Calls counts the calls of the driver and cuBLAS. Commands counts the kernels,
	// products, copies and fills that were queued, those inside CUDA graphs too.
	Calls, Commands func() int
	// NarrowProducts counts the products of 16-bit floats whose rows all start on 16 bytes.
	NarrowProducts func() int
	// BatchedProducts counts the calls of cuBLAS's product for batches.
	BatchedProducts func() int
	// Graphs returns how many CUDA graphs are ready to launch.
	Graphs func() int
	// Annotate queues a change to how much of an allocation may be touched.
	Annotate func(address uint64, bytes int)
}

// Headers returns the folder of NVIDIA's headers, from beside the places where libraries are looked for.
func Headers() (string, error) {
	if _, err := exec.LookPath("c++"); err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoTools, err)
	}
	for _, root := range cuda.Folders() {
		folders, _ := filepath.Glob(filepath.Join(root, "targets", "*", "include"))
		for _, folder := range append(folders, filepath.Join(root, "include")) {
			missing := func(name string) bool {
				_, err := os.Stat(filepath.Join(folder, name))
				return err != nil
			}
			if root != cuda.System && !slices.ContainsFunc([]string{"cuda.h", "nvrtc.h", "cublas_v2.h", "crt"}, missing) {
				return folder, nil
			}
		}
	}
	return "", fmt.Errorf("%w: NVIDIA's headers were not found; see docs/gpu.md", ErrNoTools)
}

// Compile runs the C++ compiler on a source that may include NVIDIA's headers.
func Compile(headers, source string, flags ...string) error {
	command := exec.Command("c++", append([]string{"-x", "c++", "-std=c++17", "-isystem", headers, "-isystem", filepath.Join(headers, "cccl"), "-"}, flags...)...)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("c++: %w\n%s", err, output)
	}
	return nil
}

// Load builds the stand-in, unless the user's cache has it, and loads it.
func Load() (*StandIn, error) {
	headers, err := Headers()
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	files, _ := fs.Sub(sources, "cpp")
	names, _ := fs.Glob(files, "*")
	hash := sha256.New()
	for _, name := range names {
		text, _ := fs.ReadFile(files, name)
		fmt.Fprintln(hash, headers, name, string(text))
	}
	s := &StandIn{Folder: filepath.Join(cache, "gonabla-stand-in", fmt.Sprintf("%.8x", hash.Sum(nil)))}
	if _, err := os.Stat(s.Folder); err != nil {
		if err := build(s.Folder, files, headers); err != nil {
			return nil, err
		}
	}
	library, err := purego.Dlopen(filepath.Join(s.Folder, "libcuda.so.1"), purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	for name, function := range map[string]any{
		"Violations": &s.Violations, "Pretend": &s.Pretend, "Stall": &s.Stall, "DryRun": &s.DryRun, "Queued": &s.Queued, "Annotate": &s.Annotate,
		"Graphs": &s.Graphs, "Resize": &s.Resize, "Calls": &s.Calls, "Commands": &s.Commands, "NarrowProducts": &s.NarrowProducts,
		"PretendArch": &s.PretendArch, "PretendIntegrated": &s.PretendIntegrated, "Estimate": &s.Estimate, "Moved": &s.Moved,
		"HoldCompiles": &s.HoldCompiles, "FailCompiles": &s.FailCompiles, "Compiling": &s.Compiling, "BatchedProducts": &s.BatchedProducts,
	} {
		purego.RegisterLibFunc(function, library, "standIn"+name)
	}
	return s, nil
}

// build fills a draft and renames it, since the tests of several packages may get here at once.
func build(folder string, files fs.FS, headers string) error {
	draft := fmt.Sprint(folder, ".", os.Getpid())
	defer os.RemoveAll(draft)
	const all = "#include \"driver.h\"\n#include \"grid.h\"\n#include \"compiler.h\"\n#include \"blas.h\"\n#include \"graph.h\"\n"
	err := os.CopyFS(draft, files)
	if err == nil {
		// A fortified longjmp refuses to change stacks.
		err = Compile(headers, all, "-O1", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-ldl",
			"-I", draft, fmt.Sprintf("-DFOLDER=%q", folder), "-o", filepath.Join(draft, "libcuda.so.1"))
	}
	if err != nil {
		return err
	}
	for _, name := range []string{"libnvrtc.so.13", "libcublas.so.13"} {
		if err := os.Symlink("libcuda.so.1", filepath.Join(draft, name)); err != nil {
			return err
		}
	}
	if err := os.Rename(draft, folder); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
