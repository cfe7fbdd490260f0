package interp

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// cancelTimeout is how long a cancelled cell gets to end. After that it is in a
// call that cannot be cancelled, and is left to end when the call returns.
const cancelTimeout = 120 * time.Millisecond

// An execution is one run of a cell's statements, on a goroutine of its own.
type execution struct {
	engine *Engine
	task   *scope.Task
	// background gets the first failure of another goroutine while the cell runs.
	background chan *Error
	// capture, if set, gets the final expression in place of the display.
	capture func(value any)

	// The cell's goroutine writes these. Others read them once done is closed.
	done     chan struct{}
	value    display.Bundle
	failure  *machine.Failure
	handlers []scope.Handler
	started  time.Time // of the current %time
}

func (e *Engine) newExecution() *execution {
	return &execution{engine: e, task: scope.NewTask(), background: make(chan *Error, 1), done: make(chan struct{})}
}

// run runs body and waits until it ends, is interrupted or another goroutine fails.
func (run *execution) run(ctx context.Context, body func()) *Error {
	if redirect := redirectOf(ctx); redirect != nil {
		return run.runBeside(ctx, body, redirect)
	}
	e := run.engine
	machine.DropOldBodies()
	machine.Supervise(e.failInBackground)
	e.setRunning(run)
	go run.start(body, e.handlers)

	var err *Error
	select {
	case <-run.done:
		machine.AwaitPanics(cancelTimeout)
	case err = <-run.background:
	case <-ctx.Done():
		err = newError(interruptedName, "the cell was interrupted")
	}
	e.setRunning(nil)
	if err == nil && len(run.background) > 0 {
		err = <-run.background
	}

	if err != nil {
		if run.cancel() && (err.Interrupted || err.Name == outOfMemoryName) && run.failure != nil {
			err.trace = run.failure.Trace
		}
	} else if run.failure != nil {
		if err = failureError(run.failure); run.failure.Kind == machine.Exited {
			run.task.Cancel()
		}
	}
	select {
	case <-run.done:
		e.carryHandlers(run.handlers, err == nil)
	default:
	}
	return err
}

func (run *execution) start(body func(), handlers []scope.Handler) {
	defer close(run.done)
	growStack(0)
	scope.Set(scope.State{Handlers: handlers, Task: run.task})
	defer func() { run.handlers = scope.Current().Handlers }()
	machine.Run(func() {
		profile.Follow(machine.Follow())
		body()
	}, func(failure *machine.Failure) { run.failure = failure })
}

// growStack gives a new goroutine the stack that yaegi's compiler needs. It costs
// less now, while there are no frames to copy, than in several doublings later.
//
//go:noinline
func growStack(i int) byte {
	var room [32 << 10]byte
	return room[i]
}

// cancel ends the cell's goroutines, and reports whether its own ended in time.
func (run *execution) cancel() bool {
	run.task.Cancel()
	select {
	case <-run.done:
		return true
	case <-time.After(cancelTimeout):
		scope.AwaitAtomic()
		return false
	}
}

// carryHandlers keeps a cell's open scopes for the next, or closes the ones that
// it opened if it failed.
func (e *Engine) carryHandlers(handlers []scope.Handler, succeeded bool) {
	for _, handler := range slices.Backward(handlers) {
		if !succeeded && !slices.Contains(e.handlers, handler) {
			handler.Close()
		}
	}
	if !succeeded {
		handlers = e.handlers
	}
	e.handlers = slices.DeleteFunc(slices.Clone(handlers), scope.Handler.Closed)
}

func (e *Engine) setRunning(run *execution) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.running, e.dropped = run, ""
}

// failInBackground makes a goroutine's failure an error of the running cell, or
// prints it if there is none or that has failed already.
func (e *Engine) failInBackground(failure *machine.Failure) {
	err := failureError(failure)
	if failure.Kind != machine.Exited {
		err.Message += " (in a goroutine)"
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.running != nil && len(e.running.background) == 0 {
		e.running.background <- err
		return
	}
	fmt.Fprintln(os.Stderr, strings.Join(err.Traceback(false), "\n"))
}
