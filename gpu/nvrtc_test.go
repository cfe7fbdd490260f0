//go:build linux && !nogpu

package gpu

import (
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/status"
)

var bothArchs = flag.Bool("botharchs", false, "compile each kernel for both sm_80 and sm_90, not for one of them")

// CompileLoaded has the real NVRTC compile every kernel that GPU:0 has loaded, in
// batches that share their files, since most of a small kernel's time is start-up.
func CompileLoaded(t *testing.T) {
	compiler, err := cuda.LoadCompiler(cuda.Folders(), cuda.NewestMajor)
	if err != nil {
		peer.Missing(t, err.Error())
	}
	d := system.opened["GPU:0"]
	must(t, d.do(func() { d.moduleOf(renumber) })) // it belongs to no op

	instances, all := map[string]map[string]string{}, "" // by the text before them, and by entry point
	for k := range d.modules {
		source, entry := k.source()
		split := strings.LastIndex(source, partMarker)
		if instances[source[:split]] == nil {
			instances[source[:split]] = map[string]string{}
		}
		instances[source[:split]][entry] = source[split:]
		all += " " + k.name + " "
	}
	files, _ := fs.Glob(sources, "kernels/*.cu")
	for _, file := range files {
		text, _ := sources.ReadFile(file)
		for _, declaration := range regexp.MustCompile(`(?m)^(template.* )?struct `).Split(string(text), -1)[1:] {
			if name := strings.Fields(declaration)[0]; strings.Contains(declaration, "void run()") && !strings.Contains(all, " "+name+" ") {
				t.Errorf("no test uses the kernel %s of %s", name, file)
			}
		}
	}
	for half, arch := range []int{80, 90} {
		t.Run(fmt.Sprint("sm_", arch), func(t *testing.T) {
			t.Parallel()
			total := 0
			for shared, byEntry := range instances {
				wanted := slices.DeleteFunc(slices.Sorted(maps.Keys(byEntry)), func(entry string) bool {
					return !*bothArchs && int(crc32.ChecksumIEEE([]byte(entry))%2) != half
				})
				for entries := range slices.Chunk(wanted, 200) {
					source := shared
					for _, entry := range entries {
						source += byEntry[entry]
					}
					if err := checkCubin(compiler, source, arch, entries); err != nil {
						t.Errorf("%.3000s", err)
					}
					total += len(entries)
				}
			}
			t.Logf("NVRTC %d.%d compiled %d kernels", compiler.Major, compiler.Minor, total)
		})
	}
}

func TestASpillOfRegistersIsNoticed(t *testing.T) {
	Slow(t)
	compiler, err := cuda.LoadCompiler(cuda.Folders(), cuda.NewestMajor)
	if err != nil {
		peer.Missing(t, err.Error())
	}
	const source = `extern "C" __global__ void __launch_bounds__(1024, 2) crowded(volatile double* x) {
		double held[40];
		_Pragma("unroll") for (int i = 0; i < 40; i++) held[i] = x[i];
		_Pragma("unroll") for (int i = 0; i < 40; i++) x[i] = held[39 - i];
	}`
	if err := checkCubin(compiler, source, 80, nil); err == nil || !strings.Contains(err.Error(), "spill") {
		t.Errorf("got %v", err)
	}
}

// checkCubin fails if a kernel does not compile, or spills registers.
func checkCubin(compiler *cuda.Compiler, source string, arch int, entries []string) (err error) {
	defer status.Catch(&err)
	cubin, err := elf.NewFile(bytes.NewReader(compiler.Compile(source, arch, "--ptxas-options=--warn-on-spills", "--ptxas-options=--warning-as-error")))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if cubin.Section(".text."+entry) == nil {
			return fmt.Errorf("the cubin lacks %s", entry)
		}
	}
	return nil
}

// UseSmallBlocks makes convolutions take several tiles, and attention several blocks, during a test.
func UseSmallBlocks(t *testing.T) {
	patches, scores, queries := patchElements, scoreElements, blockQueries
	patchElements, scoreElements, blockQueries = 1500, 3000, 20
	t.Cleanup(func() { patchElements, scoreElements, blockQueries = patches, scores, queries })
}

// UseWideIndices makes the kernels of windows index in 64 bits, during a test.
func UseWideIndices(t *testing.T) {
	limit := narrowLimit
	narrowLimit = 0
	t.Cleanup(func() { narrowLimit = limit })
}
