package hostmemory

import (
	"fmt"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// Usage is the memory of the process at one moment, in bytes.
type Usage struct {
	// Used is what the Go runtime holds, garbage included, and what was given to [Track].
	Used int
	// Free is what the process could still take, after what other processes hold.
	Free int
}

func (u Usage) String() string {
	return fmt.Sprintf("%d MiB in use and %d MiB free", u.Used>>20, max(u.Free, 0)>>20)
}

var outsideHeap atomic.Int64

// Track counts memory that was taken straight from the system or, if bytes is
// negative, given back to it.
func Track(bytes int) {
	outsideHeap.Add(int64(bytes))
	limitHeap()
}

// sampleMaxAge is how long an answer of the system is used. Asking reads several files.
const sampleMaxAge = 10 * time.Millisecond

var sample struct {
	sync.Mutex
	taken time.Time
	// budget is what the process held then, and what was available besides.
	budget int
}

// Measure returns the present usage. It takes microseconds.
func Measure() Usage { return measure(sampleMaxAge) }

// MeasureAfresh is Measure for just after memory was given back to the system.
func MeasureAfresh() Usage { return measure(0) }

func measure(maxAge time.Duration) Usage {
	sample.Lock()
	defer sample.Unlock()
	used := Used()
	if time.Since(sample.taken) >= maxAge {
		// The system does not count pages that are yet to be written, so Total bounds it too.
		sample.budget, sample.taken = min(used+readCapacity()().available, Total()), time.Now()
	}
	return Usage{Used: used, Free: sample.budget - used}
}

// Used returns [Usage.Used] without asking the system.
func Used() int { return runtimeBytes() + int(outsideHeap.Load()) }

// runtimeBytes returns the amount to which the runtime applies its memory limit.
func runtimeBytes() int {
	values := readMetrics("/memory/classes/total:bytes", "/memory/classes/heap/released:bytes")
	return values[0] - values[1]
}

func readMetrics(names ...string) []int {
	samples, values := make([]metrics.Sample, len(names)), make([]int, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for i, s := range samples {
		values[i] = int(s.Value.Uint64())
	}
	return values
}
