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

// stepGarbage is how much a training step must leave behind to be followed by a collection, whatever that costs.
const stepGarbage = 16 << 20

// A collector is what an allocator knows of garbage collections. The allocator's lock guards it.
type collector struct {
	survived  int    // the bytes in use after the last one
	cycles    uint64 // as they stood at the last sweep
	collected time.Time
	pause     time.Duration // about what one takes
	awaited   int           // the growth for which one is running in the background, or 0

	steps               uint64 // as they stood at the last allocation
	thisStep, wholeStep int    // the bytes allocated since the last step ended, and in the one before
	// base is the bytes in use between steps, and held the most that a collection in the middle of one has
	// found in use above that. Without it, a loop that drops many results between steps would pass for a large step.
	base, held int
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

// followSteps counts an allocation. At the first of a step, it has what earlier steps
// left behind collected in the background. A step that frees all its buffers starts nothing.
func (a *Allocator[M]) followSteps(size int) {
	if a.thisStep += size; a.steps == steps.Load() {
		return
	}
	a.steps, a.wholeStep, a.thisStep = steps.Load(), a.thisStep, 0
	a.survived = min(a.survived, a.base) // what survived in the middle of a step has probably gone since
	a.base = a.survived
	enough := stepGarbage
	if !a.Thrifty { // a device has more memory to spare than its host has time
		enough = max(enough, min(a.wholeStep/2, a.limit/16))
	}
	if growth := a.stats.InUse - a.survived; a.awaited == 0 && (growth >= enough || a.isWorthCollecting(growth)) {
		a.awaited = growth
		go a.collectInBackground(a.stats.InUse)
	}
}

func (a *Allocator[M]) collectInBackground(inUse int) {
	start := time.Now()
	runtime.GC()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timeCollection(start)
	a.awaited, a.survived = 0, max(0, min(inUse-a.sweep(), a.stats.InUse))
	a.base = a.survived
}

func (a *Allocator[M]) isWorthCollecting(growth int) bool {
	return a.Thrifty && growth >= max(thriftyGrowth, a.survived/8) && time.Since(a.collected) >= collectionShare*a.pause
}

// collectionIsDue reports whether to wait for a collection rather than obtain more memory. In a training
// loop, a step's own buffers and the garbage of the one before are no reason to.
func (a *Allocator[M]) collectionIsDue(size int) bool {
	growth := a.stats.InUse - a.survived
	if growth >= hostmemory.Margin()/2 && a.hostIsTight(size, 2*hostmemory.Margin()) {
		return true
	}
	excused := max(2*a.awaited, 6*a.held)
	if !a.Thrifty && a.held > 0 {
		excused += a.limit / 16 // what followSteps lets pile up
	}
	if a.isInStep() && growth < min(2*a.wholeStep, excused)+stepGarbage {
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
	a.sweep()
	if a.survived = a.stats.InUse; a.isInStep() {
		a.held = max(a.held, a.survived-a.base)
	} else {
		a.held = 0
	}
	a.stats.Collections++
}

func (a *Allocator[M]) timeCollection(start time.Time) {
	a.collected = time.Now()
	a.pause = min(a.collected.Sub(start), a.pause+max(a.pause/4, time.Millisecond)) // one slow collection says little
}

// sweep takes back the blocks whose leases are unreachable, and returns their size. Weak
// pointers, unlike cleanups, give the answer as soon as a collection ends.
func (a *Allocator[M]) sweep() (bytes int) {
	a.cycles = cycles.Load()
	for _, b := range slices.Backward(a.leased) {
		if b.lease.Value() == nil {
			a.recycle(b)
			bytes += b.bytes
		}
	}
	a.survived = min(a.survived, a.stats.InUse)
	return bytes
}
