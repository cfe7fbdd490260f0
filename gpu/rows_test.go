//go:build linux && !nogpu

package gpu

import (
	"testing"
	"time"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
)

func TestRowsAreSharedOut(t *testing.T) {
	j := &job{device: &device{gpu: cuda.Device{Processors: 132}}}
	for _, c := range []struct {
		count, length, members, chunks int
		held                           bool
	}{
		{16384, 384, warpThreads, 1, true},
		{16384, 4096, blockThreads, 1, true},
		{16384, 50257, blockThreads, 1, false},
		{1, 50257, blockThreads, 13, false},
		{1, 1 << 30, blockThreads, 1024, false},
		{1000, 1 << 20, blockThreads, 256, false},
	} {
		r := j.split(rowsOf(backend.Float32, backend.Shape{c.count, c.length}))
		if r.members != c.members || r.chunks != c.chunks || r.held() != c.held {
			t.Errorf("got %+v, want %+v", r, c)
		}
	}
}

func BenchmarkNap(b *testing.B) {
	for b.Loop() {
		nap(100 * time.Microsecond)
	}
}
