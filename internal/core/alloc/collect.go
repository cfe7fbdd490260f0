package alloc

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/system/hostmemory"
)

// leastGrowth is how far the bytes in use may always grow between collections.
const leastGrowth = 64 << 20

// A thrifty allocator collects after as little as thriftyGrowth, as long as that
// takes no more than one part in collectionShare of the time.
const thriftyGrowth, collectionShare = 2 << 20, 16

// stepGarbage is how far the bytes in use may always grow in a training step.
const stepGarbage = 16 << 20

// A collector is what an allocator knows of garbage collections. The allocator's lock guards it.
type collector struct {
	survived   int    // the bytes in use after the last one
	cycles     uint64 // as they stood at the last sweep
	seenCycles uint64 // Go's own count, as it stood then
	collected  time.Time
	pause      time.Duration // about what one takes

	steps               uint64 // as they stood at the last allocation
	thisStep, wholeStep int    // the bytes allocated since the last step ended, and in the one before
	// base is the bytes in use between steps, and held the most that a collection in the middle of one has
	// found in use above that. Without it, a loop that drops many results between steps would pass for a large step.
	base, held int
	// known is the bytes in use that Go's pacer has been told of, or that have survived a collection.
	// allowance is how much garbage it may let gather, and left what the last step to leave any has left.
	known, allowance, left int
}

var cycles, steps atomic.Uint64

// countCycles makes cycles rise after each garbage collection.
var countCycles = sync.OnceFunc(awaitCycle)

func awaitCycle() {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		cycles.Add(1)
		awaitCycle()
	}, struct{}{})
}

// ExpectGarbage marks the end of a training step: many buffers have probably just become
// unreachable, as a forward pass's do after the backward one.
func ExpectGarbage() { steps.Add(1) }

// Steps returns how many training steps have ended.
func Steps() uint64 { return steps.Load() }

// followSteps counts an allocation. At the first of a step, it shows Go's pacer what the last one
// left behind, which then goes with the heap's own garbage. A step that frees all its buffers adds nothing.
func (a *Allocator[M]) followSteps(size int) {
	if a.thisStep += size; a.steps == steps.Load() {
		return
	}
	a.steps, a.wholeStep, a.thisStep = steps.Load(), a.thisStep, 0
	a.survived = min(a.survived, a.base) // what survived in the middle of a step has probably gone since
	a.base = a.survived
	if a.stats.InUse > a.known {
		heap := readHeap()
		a.sweepAfterGo(heap)
		a.left = a.stats.InUse - a.known
		if a.allowance = 0; heap.isPaced && a.Thrifty {
			// A collection beside every step would take a core from it.
			a.allowance = min(max(heap.room(), min(2*a.left, leastGrowth)), a.limit/16)
		} else if heap.isPaced { // a device has more memory to spare than its host has time
			a.allowance = min(max(stepGarbage, a.wholeStep/2), a.limit/16)
		}
		heap.addPressure(a.left, max(1, a.allowance))
	}
	a.known = a.stats.InUse
}

// sweepAfterGo follows a collection that Go has started by itself, if there was one. Cleanups, and so
// cycles, lag behind: to trust them would take newer garbage for what survived.
func (a *Allocator[M]) sweepAfterGo(heap heapState) {
	if a.cycles = cycles.Load(); heap.cycles == a.seenCycles {
		return
	}
	a.seenCycles = heap.cycles
	if a.sweep(); a.isInStep() {
		a.survived = min(a.known, a.stats.InUse)
		a.base = a.survived
	}
}

func (a *Allocator[M]) isWorthCollecting(growth int) bool {
	return a.Thrifty && growth >= max(thriftyGrowth, a.survived/8) && time.Since(a.collected) >= collectionShare*a.pause
}

// collectionIsDue reports whether to wait for a collection rather than obtain more memory. In a training
// loop, a step's own buffers and the garbage that Go's pacer knows of are no reason to.
func (a *Allocator[M]) collectionIsDue(size int) bool {
	growth := a.stats.InUse - a.survived
	if growth >= hostmemory.Margin()/2 && a.hostIsTight(size, 2*hostmemory.Margin()) {
		return true
	}
	// While a collection runs in the background, the steps go on, and leave more.
	if a.isInStep() && a.stats.InUse-a.known < min(2*a.wholeStep, 6*a.held)+stepGarbage && a.known-a.survived < 2*a.allowance+4*a.left+stepGarbage {
		return false
	}
	return growth >= max(leastGrowth, a.survived) || a.isWorthCollecting(growth)
}

// isInStep reports whether a step has ended before, and this one is not yet much longer.
func (a *Allocator[M]) isInStep() bool { return a.steps > 0 && a.thisStep < a.wholeStep+a.wholeStep/2 }

// collect waits for a collection, and takes back what it finds.
func (a *Allocator[M]) collect(runCollector func()) {
	if a.Thrifty {
		a.trimAfter((a.stats.InUse - a.survived) / 2)
	} else {
		a.trim(1)
	}
	start := time.Now()
	runCollector()
	a.timeCollection(start)
	a.seenCycles = readHeap().cycles
	a.sweep()
	if a.survived = a.stats.InUse; a.isInStep() {
		a.held = max(a.held, a.survived-a.base)
	} else {
		a.held = 0
	}
	a.known = min(a.known, a.stats.InUse)
	a.stats.Collections++
}

func (a *Allocator[M]) timeCollection(start time.Time) {
	a.collected = time.Now()
	a.pause = min(a.collected.Sub(start), a.pause+max(a.pause/4, time.Millisecond)) // one slow collection says little
}

// sweep takes back the blocks whose leases are unreachable. Weak pointers,
// unlike cleanups, give the answer as soon as a collection ends.
func (a *Allocator[M]) sweep() {
	a.cycles = cycles.Load()
	for _, b := range slices.Backward(a.leased) {
		if b.lease.Value() == nil {
			a.recycle(b)
			a.known = max(0, a.known-b.bytes)
		}
	}
	a.survived = min(a.survived, a.stats.InUse)
}
