//go:build linux && !nogpu

package gpu

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
)

// The other tests are worth only as much as the stand-in notices.
func TestTheStandInNoticesMisuse(t *testing.T) {
	s := StandIn(t)
	d, other := Open(t, "GPU:0").(*device), Open(t, "GPU:1").(*device)
	arange := kernelOf("index", "Arange")
	load := func(name, body string) (k cuda.Kernel) {
		source, _ := arange.source()
		source += partMarker + "\"test\"\nstruct Test_" + name + " { i64 unused; void run() const { " + body + " } };\nKERNEL(" + name + ", Test_" + name + ")\n"
		must(t, d.do(func() { k = d.stream.Load(append([]byte(source), 0), name) }))
		return k
	}
	diverging, greedy := load("diverging", "if (threadIdx.x < 9) __syncthreads();"), load("greedy", "SHARED(all, Team::Slots<Team::Slots<char>>);")
	halfWarp := load("halfWarp", "if (threadIdx.x < 16) shuffled(1, 1);")
	for want, misuse := range map[string]func(*job, backend.View){
		"out of bounds": func(j *job, v backend.View) { j.launch(arange, 4, v, 4) },
		"misaligned":    func(j *job, v backend.View) { j.launch(arange, 1, int(addressOf(v))+4, 1) },
		"a misaligned": func(j *job, v backend.View) {
			v.DType, v.Offset = backend.Float32, 1
			j.launch(kernelOf("softmax", "Softmax", v.DType).when(false).when(true), 1, v, v, 0, rowsOf(v.DType, backend.Shape{4}))
		},
		"another device's": func(j *job, _ backend.View) { j.launch(arange, 1, int(other.faults.record), 1) },
		"wrong size":       func(j *job, v backend.View) { j.launch(arange, 3, v) },
		"blockX":           func(j *job, _ backend.View) { j.stream.Launch(greedy, 1, 2048, []uint64{0}) },
		"gridX":            func(j *job, _ backend.View) { j.stream.Launch(greedy, 0, 1, []uint64{0}) },
		"shared memory":    func(j *job, _ backend.View) { j.stream.Launch(greedy, 1, 1, []uint64{0}) },
		"barrier":          func(j *job, _ backend.View) { j.stream.Launch(diverging, 1, 32, []uint64{0}) },
		"or a shuffle":     func(j *job, _ backend.View) { j.stream.Launch(halfWarp, 1, 32, []uint64{0}) },
		"one whole warp":   func(j *job, _ backend.View) { j.stream.Launch(halfWarp, 1, 16, []uint64{0}) },
		"isPinned":         func(j *job, v backend.View) { j.stream.ToHost(make([]byte, 8), addressOf(v)) },
		"inContext":        func(*job, backend.View) { other.stream.Synchronize() },
		"freed": func(j *job, _ backend.View) {
			v := backend.View{Buffer: j.newBuffer(backend.Int64, 1)}
			address := addressOf(v)
			j.Free(v.Buffer)
			j.launch(arange, 1, address, 1)
		},
		"lda >=": func(j *job, v backend.View) {
			v.DType = backend.Float32
			m := matricesAt(v, 0, 1, 0, false)
			j.multiply(cuda.Product{C: m, A: m, B: m, Batch: 1, Rows: 2, Columns: 2, Depth: 2})
		},
	} {
		j := &job{device: d}
		_ = d.do(func() { misuse(j, j.temporary(backend.Int64, 3)) }) // some are refused at once, and some as they run
		j.end()
		must(t, d.Sync(never))
		if got := s.Violations(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
