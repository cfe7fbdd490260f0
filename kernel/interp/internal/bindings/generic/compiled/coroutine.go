package compiled

import (
	"errors"
	"iter"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// A Coroutine runs a sequence a step at a time, for iter.Pull.
//
// It has a goroutine of its own, but works for whoever resumes it, which may be a
// later cell than the one that made it. So each step runs under that caller's
// task and handlers: the caller's interrupt ends it, and the caller's tape
// records it.
type Coroutine struct {
	next   func() (struct{}, bool)
	stop   func()
	caller *scope.State
}

// NewCoroutine prepares body, which pauses by calling yield. It must recover its
// own panic and return the value, since the engine takes a panic that leaves a
// goroutine's outermost interpreted function for a crash. The value is raised
// again in the caller of Next or Stop.
func NewCoroutine(body func(yield func() bool) (panicked any)) *Coroutine {
	c := new(Coroutine)
	var adopted, own *scope.State
	adoptCaller := func() {
		if c.caller != adopted || scope.Current() != own { // a loop's steps share one state
			state := *c.caller
			state.Locator = scope.Current().Locator
			scope.Set(state)
			adopted, own = c.caller, scope.Current()
		}
	}
	interrupted := false
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		returned := false
		defer func() { interrupted = !returned && c.caller.Task.Cancelled() }()
		adoptCaller()
		panicked := body(func() bool {
			more := yield(struct{}{})
			adoptCaller()
			return more
		})
		if returned = true; panicked != nil {
			panic(panicked)
		}
	})
	c.next, c.stop = func() (struct{}, bool) {
		if interrupted { // false would say that the data had run out
			panic(errInterrupted)
		}
		return next()
	}, stop
	return c
}

var errInterrupted = errors.New("an interrupt ended this iterator in the middle of a step, so it cannot go on; call iter.Pull again")

// Next runs the body until it yields, and reports false if it ended instead.
func (c *Coroutine) Next() (yielded bool) {
	c.resume(func() { _, yielded = c.next() })
	return yielded
}

// Stop makes yield return false, and runs the body to its end.
func (c *Coroutine) Stop() { c.resume(c.stop) }

func (c *Coroutine) resume(step func()) {
	// An interrupted body ends its caller by a bare Goexit. Leaving by scope.Exit
	// instead gives the caller's deferred calls their time to run.
	defer scope.ExitIfCancelled()
	c.caller = scope.Current()
	step()
}
