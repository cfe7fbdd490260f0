//go:build linux && !nogpu

package gpu

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/backend/conformance"
	"github.com/gonabla/gonabla/runtime/cpu"
)

// common narrows a backend to the dtypes that most programs use, for -short.
type common struct{ backend.Backend }

func (c common) Supports(op backend.Op, in []backend.Spec) bool {
	rare := func(spec backend.Spec) bool { return spec.DType != backend.Float32 && spec.DType != backend.Int64 }
	return !slices.ContainsFunc(in, rare) && c.Backend.Supports(op, in)
}

// Sampled returns GPU:0 with the kernels of the op table's samples loaded.
func Sampled(t *testing.T) backend.Backend {
	Slow(t)
	d := Open(t, "GPU:0")
	if testing.Short() {
		d = common{d}
	}
	DryRun(t, func() { loadSampleKernels(t, d) })
	return d
}

func TestConformance(t *testing.T) { conformance.Run(t, Sampled(t), cpu.New("CPU:0")) }

// The manual's table has a row for each kind of op that goes through the CPU.
func TestEveryOpHasAKernelOrIsListed(t *testing.T) {
	if *Hardware {
		t.Skip("this test reads the manual")
	}
	manual, err := os.ReadFile("../docs/gpu.md")
	must(t, err)
	listed := func(row string) []string {
		line := regexp.MustCompile(`(?m)^\| ` + row + ` \|(.*)\|$`).FindSubmatch(manual)
		if line == nil {
			t.Fatalf("docs/gpu.md has no row %q", row)
		}
		return strings.FieldsFunc(string(line[1]), func(r rune) bool { return strings.ContainsRune("`, ", r) })
	}
	always, onComplex := listed("In any dtype"), listed("On complex numbers")
	for _, def := range backend.Defs() {
		if def.View != nil || def.Kernel != nil || slices.Contains([]string{"ReadVariable", "Transfer", "IdentityN", "Pack", "Unpack"}, def.Name) {
			continue // the dispatcher's own
		}
		eachSample(def, func(call opsample.Call) {
			has := func(kind backend.Kind) bool {
				return slices.ContainsFunc(call.In, func(spec backend.Spec) bool { return spec.DType.Is(kind) })
			}
			want := !slices.Contains(always, def.Name) && (!has(backend.Complexes) || !slices.Contains(onComplex, def.Name))
			if got := new(device).Supports(call.Op, call.In); got != want && !has(backend.Strings) {
				t.Errorf("%v of %v: has a kernel: %v, but by docs/gpu.md: %v", call.Op, call.In, got, want)
			}
		})
	}
}
