package hostmemory

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// LimitHeap keeps the runtime's soft memory limit, from now on, at what tensors and
// other processes leave to it. Without one the heap grows to twice its live data,
// whatever the container allows. A limit that the user sets, by GOMEMLIMIT or
// debug.SetMemoryLimit, is left alone.
var LimitHeap = sync.OnceFunc(func() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	heapLimit.Lock()
	heapLimit.bytes = math.MaxInt64
	heapLimit.Unlock()
	limitAfterEachCollection(struct{}{})
})

var heapLimit struct {
	sync.Mutex
	// bytes is the limit that was last set here, or 0 before LimitHeap.
	bytes int
}

func limitAfterEachCollection(struct{}) {
	runtime.AddCleanup(new(*byte), limitAfterEachCollection, struct{}{})
	limitHeap()
}

func limitHeap() {
	heapLimit.Lock()
	defer heapLimit.Unlock()
	if heapLimit.bytes == 0 {
		return
	}
	values := readMetrics("/gc/gomemlimit:bytes", "/gc/heap/live:bytes", "/memory/classes/heap/objects:bytes", "/memory/classes/heap/free:bytes")
	current, live, objects, idle := values[0], values[1], values[2], values[3]
	if current != heapLimit.bytes {
		return
	}
	held, free, margin := runtimeBytes(), Measure().Free, Margin()
	// With no room above the live data, the collector would run without a pause.
	least := held - objects - idle + live + margin/2
	limit := max(held+free-2*margin, least)
	// Setting it stops the world, so a change that is small beside what is free can wait.
	if change := max(limit-current, current-limit); change > max(margin/8, free/8) {
		debug.SetMemoryLimit(int64(limit))
		heapLimit.bytes = limit
	}
}
