package alloc

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// PaceCollector keeps a loop of small ops from spending much of its time in the
// collector, which with little live data runs after every few megabytes. While
// collections are frequent it holds a heap ballast, so that they come further apart.
var PaceCollector = sync.OnceFunc(func() { afterCollection(&pacer{since: time.Now()}) })

const (
	ballastBytes = 16 << 20
	pacedCycles  = 8 // the rate is judged over so many collections
	// The ballast is taken on below the first interval between collections, and dropped above the second.
	thickInterval, thinInterval = 30 * time.Millisecond, time.Second
)

type pacer struct {
	since   time.Time
	cycles  uint64
	ballast []byte
}

func afterCollection(p *pacer) { runtime.AddCleanup(new(*byte), (*pacer).adjust, p) }

func (p *pacer) adjust() {
	defer afterCollection(p)
	count := []metrics.Sample{{Name: "/gc/cycles/automatic:gc-cycles"}}
	metrics.Read(count)
	p.observe(count[0].Value.Uint64(), time.Now())
}

func (p *pacer) observe(cycles uint64, now time.Time) {
	passed := cycles - p.cycles
	switch interval := now.Sub(p.since) / time.Duration(max(1, passed)); {
	case interval > thinInterval:
		p.ballast = nil
	case passed < pacedCycles:
		return
	case interval < thickInterval && p.ballast == nil && p.cycles > 0:
		p.ballast = make([]byte, ballastBytes)
	}
	p.since, p.cycles = now, cycles
}
