//go:build linux && !nogpu

package gpu

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
)

func TestTheStandInNoticesMisuseOfCapture(t *testing.T) {
	s := StandIn(t)
	d := Open(t, "GPU:0").(*device)
	must(t, d.do(func() { d.capturer.open(d.gpu) }))
	stream := d.capturer.stream
	for want, misuse := range map[string]func(){
		"cuMemAlloc":           func() { stream.Alloc(8) },
		"cuMemFree":            func() { stream.Free(d.faults.record) },
		"cuStreamSynchronize":  stream.Synchronize,
		"cuEventRecord":        func() { stream.Record(d.progress.events[0]) },
		"cuEventQuery":         func() { stream.Reached(d.progress.events[0]) },
		"cuMemcpyDtoH":         func() { stream.ToHost(d.faults.pinned, d.faults.record) },
		"cuModuleLoadData":     func() { stream.Load([]byte{0}, "none") },
		"cuStreamBeginCapture": func() { stream.Capture(func() {}) },
	} {
		if err := d.do(func() { stream.Capture(misuse) }); err == nil {
			t.Errorf("%s was captured", want)
		}
		if got := s.Violations(); !strings.Contains(got, want) || !strings.Contains(got, "during a capture") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	m := cuda.Matrices{Address: d.faults.record, DType: backend.Float32, Leading: 1}
	_ = d.do(func() {
		d.stream.Capture(func() { d.multiplier.Multiply(cuda.Product{C: m, A: m, B: m, Batch: 1, Rows: 1, Columns: 1, Depth: 1}) })
	})
	if got := s.Violations(); !strings.Contains(got, "workspace") {
		t.Errorf("a product with no workspace gave %q", got)
	}
}

// LimitRecordings leaves so many bytes for GPU:0's further recordings, until the test ends.
func LimitRecordings(t *testing.T, bytes int) {
	d := Open(t, "GPU:0").(*device)
	var taken int
	must(t, d.do(func() {
		taken = d.gpu.Memory/recordedShare - d.stats.Recorded - bytes
		d.stats.Recorded += taken
	}))
	t.Cleanup(func() { must(t, d.do(func() { d.stats.Recorded -= taken })) })
}

// WithFailingCaptures runs f while GPU:0's captures fail, as they begin or else at their first product.
func WithFailingCaptures(t *testing.T, atOnce bool, f func()) {
	s, d, other := StandIn(t), Open(t, "GPU:0").(*device), Open(t, "GPU:1").(*device)
	var good capturer
	must(t, d.do(func() {
		d.capturer.open(d.gpu)
		if good = d.capturer; atOnce {
			d.capturer.stream = other.stream
		} else {
			d.capturer.multiplier = good.blas.NewMultiplier(good.stream) // which has no workspace
		}
	}))
	f()
	must(t, d.do(func() { d.capturer = good }))
	if got := s.Violations(); strings.Count(got, "\n") != 1 {
		t.Errorf("one capture should have been tried, and have failed, but the driver saw %q", got)
	}
}
