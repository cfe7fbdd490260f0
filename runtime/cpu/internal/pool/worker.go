package pool

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
)

const (
	// spinTime is how long a goroutine polls before it sleeps. It covers the
	// gaps in a training step, of which the longest is a compiled function's Go code.
	spinTime = 500 * time.Microsecond
	// yieldTime is how long polling may keep other goroutines off a thread.
	yieldTime = 25 * time.Microsecond
)

// A worker is a goroutine that helps with one job at a time.
type worker struct {
	inbox  atomic.Pointer[job] // nil when idle, busy when working, otherwise an offer
	asleep atomic.Bool
	// missedOn is the core of a caller that finished before the worker came, perhaps because they share it.
	missedOn atomic.Int32
	wake     chan struct{}
	thread   int      // counted from 1, since the caller is 0
	_        [96]byte // gives each polled inbox a cache line of its own
}

var (
	busy      = new(job)
	errGoexit = errors.New("pool: a task called runtime.Goexit")
)

var workers = sync.OnceValue(func() []*worker {
	all := make([]*worker, Threads()-1)
	for i := range all {
		all[i] = &worker{wake: make(chan struct{}, 1), thread: i + 1}
		go all[i].serve()
	}
	return all
})

// offer hands j to the worker, unless it has other work.
func (w *worker) offer(j *job) bool {
	if !w.inbox.CompareAndSwap(nil, j) {
		return false
	}
	if w.asleep.Swap(false) {
		w.wake <- struct{}{}
	}
	return true
}

// withdraw takes back an offer of j, unless the worker has accepted it.
func (w *worker) withdraw(j *job) bool {
	if !w.inbox.CompareAndSwap(j, nil) {
		return false
	}
	if w.missedOn.Load() == 0 {
		w.missedOn.Store(currentCore())
	}
	return true
}

// poll is offered for a spinning worker, which meanwhile gets out of its caller's way.
func (w *worker) poll() bool {
	if core := w.missedOn.Load(); core != 0 {
		if w.missedOn.Store(0); core == currentCore() {
			leaveCore(core)
		}
	}
	return w.offered()
}

func (w *worker) offered() bool { return w.inbox.Load() != nil }

func (w *worker) serve() {
	scope.Set(scope.State{})
	for {
		if !spin(w.poll) {
			w.sleep()
		}
		if j := w.inbox.Load(); j != nil && w.inbox.CompareAndSwap(j, busy) {
			w.help(j)
		}
	}
}

// sleep blocks until the next offer. Whoever clears asleep decides whether a
// wake-up is sent, so none is lost and none is left over.
func (w *worker) sleep() {
	w.asleep.Store(true)
	if w.offered() && w.asleep.Swap(false) {
		return
	}
	<-w.wake
}

// help works on j, and passes a task's panic to the caller of For.
func (w *worker) help(j *job) {
	returned := false
	defer func() {
		var failure any
		if !returned {
			failure = recover()
			j.fail(failure)
		}
		w.inbox.Store(nil)
		if !returned && failure == nil {
			go w.serve() // nothing stops Goexit, so another goroutine takes over
		}
		if j.members.Add(-1) == 0 {
			j.done <- struct{}{}
		}
	}()
	j.work(w.thread)
	returned = true
}

// fail ends the job with what a worker recovered, which is nil after Goexit.
func (j *job) fail(recovered any) {
	if recovered == nil {
		recovered = errGoexit
	}
	j.failure.CompareAndSwap(nil, &recovered)
	j.abandoned.Store(true)
}

// spin polls ready for at most spinTime, and reports whether it came true.
func spin(ready func() bool) bool {
	if ready() {
		return true
	}
	start, nextYield := time.Now(), yieldTime
	for !ready() {
		waited := time.Since(start)
		if waited > spinTime {
			return false
		}
		if waited > nextYield {
			runtime.Gosched()
			yieldCore() // on a busy machine, the thread that has the work may be waiting for this very core
			nextYield = waited + yieldTime
		}
	}
	return true
}
