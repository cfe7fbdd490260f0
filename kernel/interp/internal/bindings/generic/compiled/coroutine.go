package compiled

import (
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
	c.next, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		c.adoptCaller()
		panicked := body(func() bool {
			more := yield(struct{}{})
			c.adoptCaller()
			return more
		})
		if panicked != nil {
			panic(panicked)
		}
	})
	return c
}

func (c *Coroutine) adoptCaller() {
	state := *c.caller
	state.Locator = scope.Current().Locator
	scope.Set(state)
}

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
