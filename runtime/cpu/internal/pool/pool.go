// Package pool spreads the tasks of one CPU kernel over persistent workers.
//
// The caller of For always works too, and is helped only by workers that are
// idle at that moment. Nobody waits for a worker to come free, so calls may
// nest and may come from many goroutines at once.
//
// The order of the tasks is chosen for the caches. Each thread starts on its own
// contiguous share of them, so from one op to the next it meets the same part of
// a tensor, and steals from other shares only at the end. Successive calls walk the
// shares in opposite directions, so each begins with what the last one touched last.
package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Threads returns the most goroutines that work on one call of For, the caller
// included. It is GOMAXPROCS as it stood at the first use of the package.
func Threads() int { return threads() }

var threads = sync.OnceValue(func() int { return runtime.GOMAXPROCS(0) })

// For calls f(0) to f(tasks-1), possibly in parallel, and returns when all have
// returned. Tasks must not wait for each other, nor rely on the caller's scope.
// A single task runs on the caller and wakes nobody.
//
// If a task panics, tasks that have not begun are dropped, and For panics with
// the same value once the running ones have ended.
func For(tasks int, f func(task int)) {
	if tasks <= 1 || Threads() == 1 {
		for task := range tasks {
			f(task)
		}
		return
	}
	j := jobs.Get().(*job)
	j.f, j.backward = f, calls.Add(1)%2 == 0
	j.divide(tasks)
	j.members.Store(1)
	defer j.finish(j.recruit())
	j.work(0)
}

// A job is one call of For.
type job struct {
	f         func(task int)
	shares    []share
	backward  bool
	abandoned atomic.Bool         // the tasks that have not begun are dropped
	members   atomic.Int32        // the caller, and the workers that hold an offer or are working
	failure   atomic.Pointer[any] // the first panic on a worker
	done      chan struct{}       // tells a sleeping caller that the last worker has left
}

// A share is the range of tasks that one thread starts on.
type share struct {
	first, count int64
	taken        atomic.Int64
	_            [104]byte // keeps other threads' counters off this cache line
}

var (
	jobs  = sync.Pool{New: func() any { return &job{shares: make([]share, Threads()), done: make(chan struct{}, 1)} }}
	calls atomic.Uint32
)

func (j *job) divide(tasks int) {
	j.abandoned.Store(false)
	j.shares = j.shares[:min(tasks, Threads())]
	for i := range j.shares {
		s, first := &j.shares[i], i*tasks/len(j.shares)
		s.first, s.count = int64(first), int64((i+1)*tasks/len(j.shares)-first)
		s.taken.Store(0)
	}
}

// recruit offers the job to idle workers, and returns all that it looked at.
func (j *job) recruit() []*worker {
	all, wanted := workers(), len(j.shares)-1
	for i, w := range all {
		j.members.Add(1)
		if !w.offer(j) {
			j.members.Add(-1)
		} else if wanted--; wanted == 0 {
			return all[:i+1]
		}
	}
	return all
}

// work runs tasks until none is left, beginning with a thread's own share.
func (j *job) work(thread int) {
	for i := range j.shares {
		s := &j.shares[(thread+i)%len(j.shares)]
		for s.taken.Load() < s.count && !j.abandoned.Load() {
			task := s.taken.Add(1) - 1
			if task >= s.count {
				break
			}
			if j.backward {
				task = s.count - 1 - task
			}
			j.f(int(s.first + task))
		}
	}
}

// finish waits for the workers that took up the job. It also runs when a task
// panics on the caller, so that no task outlives For.
func (j *job) finish(asked []*worker) {
	j.abandoned.Store(true)
	for _, w := range asked {
		if w.withdraw(j) {
			j.members.Add(-1)
		}
	}
	spin(func() bool { return j.members.Load() == 1 })
	if j.members.Add(-1) != 0 {
		<-j.done
	}
	failure := j.failure.Swap(nil)
	j.f = nil
	jobs.Put(j)
	if failure != nil {
		panic(*failure)
	}
}
