// Package pool spreads the tasks of one CPU kernel over persistent workers.
//
// The caller of For always works too, and is helped only by workers that are
// idle at that moment. Nobody waits for a worker to come free, so calls may
// nest and may come from many goroutines at once.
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
	j.f, j.tasks = f, int64(tasks)
	j.next.Store(0)
	j.members.Store(1)
	defer j.finish(j.recruit())
	j.work()
}

// A job is one call of For.
type job struct {
	f       func(task int)
	tasks   int64
	next    atomic.Int64        // the first task that nobody has taken
	members atomic.Int32        // the caller, and the workers that hold an offer or are working
	failure atomic.Pointer[any] // the first panic on a worker
	done    chan struct{}       // tells a sleeping caller that the last worker has left
}

var jobs = sync.Pool{New: func() any { return &job{done: make(chan struct{}, 1)} }}

// recruit offers the job to idle workers, and returns all that it looked at.
func (j *job) recruit() []*worker {
	all, wanted := workers(), j.tasks-1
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

// work runs tasks until none is left.
func (j *job) work() {
	for task := j.next.Add(1) - 1; task < j.tasks; task = j.next.Add(1) - 1 {
		j.f(int(task))
	}
}

// abandon drops the tasks that have not begun.
func (j *job) abandon() { j.next.Store(j.tasks) }

// finish waits for the workers that took up the job. It also runs when a task
// panics on the caller, so that no task outlives For.
func (j *job) finish(asked []*worker) {
	j.abandon()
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
