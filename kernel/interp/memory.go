package interp

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

const outOfMemoryName = "OutOfMemory"

// A memoryWatch stops interpreted code before it fills the memory, which would end
// the process and lose every variable. It polls, more often as less is free.
type memoryWatch struct {
	// engine is the one that last ran a cell.
	engine atomic.Pointer[Engine]
	// baseline is what the process held when memory was last plentiful, or code last ended.
	baseline atomic.Int64
}

// processMemory is the one watch, since all engines share the memory.
var processMemory memoryWatch

// watch starts the polling if need be, and directs it at an engine.
func (w *memoryWatch) watch(e *Engine) {
	if w.engine.Swap(e) == nil {
		hostmemory.LimitHeap()
		w.resetBaseline()
		w.poll()
	}
}

// resetBaseline keeps what has grown so far from counting against the code that runs next.
func (w *memoryWatch) resetBaseline() { w.baseline.Store(int64(hostmemory.Used())) }

const (
	// fastestGrowth, in bytes a second, is about the rate at which a system hands out new pages.
	fastestGrowth             = 4 << 30
	shortestPoll, longestPoll = 4 * time.Millisecond, time.Second
)

func (w *memoryWatch) poll() {
	usage := hostmemory.Measure()
	if w.isRunningOut(usage) {
		machine.WhilePaused(func() {
			if usage = alloc.Reclaim(); w.isRunningOut(usage) {
				w.engine.Load().stopForMemory(usage)
				w.resetBaseline()
			}
		})
	}
	if spare(usage) >= 2*hostmemory.Margin() || int64(usage.Used) < w.baseline.Load() {
		w.baseline.Store(int64(usage.Used))
	}
	wait := time.Duration(float64(spare(usage)-hostmemory.Margin()) / fastestGrowth * float64(time.Second))
	time.AfterFunc(min(max(wait, shortestPoll), longestPoll), w.poll)
}

// isRunningOut reports whether little is free, and the process has grown by more than
// that since the baseline. So a cell is not stopped for what other processes take,
// and after one was stopped, a modest cell that saves the work can still run.
func (w *memoryWatch) isRunningOut(usage hostmemory.Usage) bool {
	free := spare(usage)
	return free < hostmemory.Margin() && usage.Used-int(w.baseline.Load()) > max(free, hostmemory.Margin()/16)
}

// spare returns what would be free during an interrupt, when the stack of each
// goroutine may double as it runs its deferred calls.
func spare(usage hostmemory.Usage) int {
	const stackGrowth = 16 << 10
	return usage.Free - runtime.NumGoroutine()*stackGrowth
}

// stopForMemory interrupts the running cell or, if there is none, what earlier cells left running.
func (e *Engine) stopForMemory(usage hostmemory.Usage) {
	const cure = "The variables are kept: set large ones to nil, or use %reset"
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if run := e.running; run != nil && !run.task.Cancelled() {
		if len(run.background) == 0 {
			run.background <- newError(outOfMemoryName, fmt.Sprintf("the cell was stopped before it ran out of memory, with %v. %s", usage, cure))
		}
		run.task.Cancel()
		return
	}
	for _, pointer := range e.tasks {
		if task := pointer.Value(); task != nil {
			task.Cancel()
		}
	}
	fmt.Fprintf(os.Stderr, "%s: any goroutines of earlier cells were stopped before they ran out of memory, with %v. %s\n", outOfMemoryName, usage, cure)
}

func (e *Engine) noteTask(task *scope.Task) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.tasks) == cap(e.tasks) {
		e.tasks = slices.DeleteFunc(e.tasks, func(pointer weak.Pointer[scope.Task]) bool { return pointer.Value() == nil })
		e.tasks = slices.Grow(e.tasks, len(e.tasks)) // so that it is seldom searched
	}
	e.tasks = append(e.tasks, weak.Make(task))
}
