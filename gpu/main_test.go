//go:build linux && !nogpu

package gpu

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/gpu/internal/standin"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Hardware makes the tests run on the machine's own GPUs.
var Hardware = flag.Bool("hardware", false, "test real GPUs, not the stand-in")

var usualSlabPiece = maxSlabPiece

var never backend.Canceller = (*scope.Task)(nil)

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	if flag.Parse(); !*Hardware { // on hardware, the stages of gpu/check share the user's cache
		cacheFolder = func() (string, error) { return "", errors.ErrUnsupported }
	}
	if !*Hardware || testing.Short() { // the stand-in and compute-sanitizer know the bounds of allocations only
		maxSlabPiece = 0
	}
	system.folders = func() []string {
		if *Hardware {
			return cuda.Folders()
		}
		if s, err := loadStandIn(); err == nil {
			return []string{s.Folder}
		}
		return nil
	}
	m.Run()
}

var loadStandIn = sync.OnceValues(func() (*standin.StandIn, error) {
	s, err := standin.Load()
	if err == nil {
		annotate = s.Annotate
	}
	return s, err
})

// StandIn is for a test that needs the stand-in. The test fails if it misuses that.
func StandIn(t testing.TB) *standin.StandIn {
	t.Helper()
	if *Hardware {
		t.Skip("this test is of the stand-in alone")
	}
	s, err := loadStandIn()
	if errors.Is(err, standin.ErrNoTools) {
		peer.Missing(t, err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, d := range system.opened {
			if err := d.Sync(never); err != nil {
				t.Errorf("an error was left on %s: %v", d.name, err)
			}
		}
		if violations := s.Violations(); violations != "" {
			t.Errorf("the stand-in was misused:\n%s", violations)
		}
	})
	return s
}

// Open returns a GPU, real or not. Only the first is sure to exist.
func Open(t *testing.T, name string) backend.Backend {
	t.Helper()
	if !*Hardware {
		StandIn(t)
	} else if name != "GPU:0" && !slices.Contains(system.Devices(), name) {
		t.Skip("there is no " + name)
	}
	d, err := system.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// Slow skips, under -short, a test that has the stand-in compile many kernels. On hardware
// it still runs, since gpu/check uses -short to shrink the tests for compute-sanitizer.
func Slow(t *testing.T) {
	if testing.Short() && !*Hardware {
		t.Skip("it compiles many kernels")
	}
}

// DryRun runs f with its kernels compiled and not run. The stand-in then builds
// them in one go, and on hardware all cores compile them while the test goes on.
func DryRun(t *testing.T, f func()) {
	for _, d := range system.opened {
		must(t, d.Sync(never))
	}
	if *Hardware {
		compileOnly = true
		defer func() { compileOnly = false }()
	} else {
		s := StandIn(t)
		s.DryRun(true)
		defer s.DryRun(false)
		defer Drain()
	}
	f()
}

// Drain waits until the driver has been given all that was queued, and nothing is being compiled.
func Drain() {
	for _, d := range system.opened {
		d.queue.drain()
		for _, m := range d.modules {
			<-m.compiled
		}
	}
}

// ForgetKernels makes GPU:0 compile its kernels again, during a test.
func ForgetKernels(t *testing.T) {
	d := system.opened["GPU:0"]
	must(t, d.Sync(never))
	known := d.modules
	d.modules = map[kernel]*module{}
	t.Cleanup(func() { d.modules = known })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachSample visits each sample of an op in each dtype that the op accepts.
func eachSample(def *backend.Def, visit func(opsample.Call)) {
	for _, sample := range opsample.For(def) {
		for dtype := backend.Bool; dtype <= backend.String; dtype++ {
			if call, ok := sample.With(dtype); ok {
				visit(call)
			}
		}
	}
}

// loadSampleKernels queues every sample on garbage, dense and strided.
func loadSampleKernels(t *testing.T, d backend.Backend) {
	views := func(specs []backend.Spec) (views []backend.View) {
		for _, spec := range specs {
			b, err := d.Alloc(spec.DType, spec.Shape.Size())
			must(t, err)
			views = append(views, backend.View{Spec: spec, Buffer: b})
		}
		return views
	}
	for _, def := range backend.Defs() {
		eachSample(def, func(call opsample.Call) {
			if def.View == nil && d.Supports(call.Op, call.In) {
				l := &backend.Launch{Op: call.Op, In: views(call.In), Out: views(call.Out), Cancel: never}
				if err := d.Run(l); err != nil {
					t.Fatal(fmt.Sprint(call.Op, call.In), err)
				}
				for _, v := range append(l.In, l.Out...) {
					d.Free(v.Buffer)
				}
			}
		})
	}
}

// Collect makes a device's allocator collect, by asking for all the memory there
// is, and returns the bytes that are then in use.
func Collect(name string) int {
	d := system.opened[name]
	for size := d.gpu.Memory; ; size -= size / 64 { // a size that rounds up past the limit is refused with no collection
		before := d.MemoryStats().Collections
		if b, err := d.Alloc(backend.Uint8, size); err == nil {
			d.Free(b)
		}
		if after := d.MemoryStats(); after.Collections > before {
			return after.InUse
		}
	}
}

// Idle makes the stand-in as large as a real device, with nothing
// run or checked on it. That lasts for the process.
func Idle(b *testing.B) {
	s := StandIn(b)
	if annotate != nil && len(system.opened) > 0 {
		b.Skip("the benchmarks need a process of their own: add -run '^$'")
	}
	s.Resize(80<<30, 132)
	s.DryRun(true)
	alloc.Poison.Store(false)
	annotate, maxSlabPiece = nil, usualSlabPiece
}
