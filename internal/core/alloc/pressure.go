package alloc

import (
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
)

// A heapState is what Go's pacer goes by. It starts a collection shortly before size reaches goal.
type heapState struct {
	live, size, goal int
	cycles           uint64
	isPaced          bool // false under GOGC=off
}

// lastCycle has the bytes that had ever been allocated when the end of a collection was first seen.
var lastCycle struct {
	sync.Mutex
	number, allocated int
}

func readHeap() heapState {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/goal:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/gogc:percent"},
	}
	lastCycle.Lock()
	defer lastCycle.Unlock()
	metrics.Read(samples)
	value := func(i int) int { return int(samples[i].Value.Uint64()) }
	if lastCycle.number != value(3) {
		lastCycle.number, lastCycle.allocated = value(3), value(1)
	}
	// The metric for the heap's size would not do: it counts dead objects until they are swept.
	return heapState{value(0), value(0) + value(1) - lastCycle.allocated, value(2), uint64(value(3)), value(4) >= 0}
}

// room returns how much garbage Go lets the heap gather between collections.
func (h heapState) room() int { return max(h.goal-h.live, 1<<20) }

// AddPressure lets Go's pacer see bytes outside its heap that may have become garbage. A collection
// then starts, in the background, by the time that the calls have added up to allowance.
func AddPressure(bytes, allowance int) { readHeap().addPressure(bytes, allowance) }

// addPressure drops the same share of the heap's room, as objects that are never written and so take no
// memory. They are small beside that room, since those made during a collection count as live in the next.
func (h heapState) addPressure(bytes, allowance int) {
	if !h.isPaced {
		return
	}
	piece := max(h.room()/16, 64<<10) // smaller objects would be cleared
	share := float64(min(bytes, allowance)) / float64(allowance)
	for left := min(int(share*float64(h.room())), max(h.goal-h.size, piece)); left > 0; left -= piece {
		var untouched strings.Builder // the one way to allocate without clearing
		untouched.Grow(min(left, piece))
		runtime.KeepAlive(untouched.String())
	}
}
