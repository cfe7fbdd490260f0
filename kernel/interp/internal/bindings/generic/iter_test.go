package generic_test

import (
	"fmt"
	"iter"
	"runtime"
	"testing"

	"github.com/gonabla/gonabla/internal/core/scope"
	ouriter "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/iter"
)

// outcome returns the results of f as text, or its panic.
func outcome(f func() string) (text string) {
	defer func() {
		if p := recover(); p != nil {
			text = fmt.Sprint("panic: ", p)
		}
	}()
	return f()
}

// pulling returns a function that pulls from a sequence as its arguments say.
func pulling(pull func(iter.Seq2[int, string]) (func() (int, string, bool), func())) any {
	return func(length, panicAt int, steps []uint8) string {
		log := ""
		next, stop := pull(func(yield func(int, string) bool) {
			defer func() { log += " ended" }()
			for i := range length {
				more := yield(i+1, "value")
				if i == panicAt {
					panic("in the sequence")
				}
				if !more {
					return
				}
			}
		})
		for _, step := range append(steps[:len(steps):len(steps)], 0, 1) {
			text := outcome(func() string {
				if step == 0 {
					stop()
					return " stopped"
				}
				return fmt.Sprint(next())
			})
			log += text
		}
		return log
	}
}

// keysOnly makes a Pull look like a Pull2.
func keysOnly(pull func(iter.Seq[int]) (func() (int, bool), func())) any {
	return pulling(func(seq iter.Seq2[int, string]) (func() (int, string, bool), func()) {
		next, stop := pull(func(yield func(int) bool) { seq(func(k int, _ string) bool { return yield(k) }) })
		return func() (int, string, bool) {
			k, ok := next()
			return k, "", ok
		}, stop
	})
}

func TestPull(t *testing.T) {
	compare(t, keysOnly(ouriter.Pull), keysOnly(iter.Pull))
	compare(t, pulling(ouriter.Pull2), pulling(iter.Pull2))
}

type line int

func (l line) Position() scope.Position { return scope.Position{Line: int(l)} }

type handler struct{ scope.Handler }

func TestPullWorksForItsCaller(t *testing.T) {
	defer scope.Restore(scope.Current())
	var seen scope.State
	next, stop := ouriter.Pull(func(yield func(int) bool) {
		own := *scope.Current()
		own.Locator = line(1)
		scope.Set(own)
		for more := true; more; seen = *scope.Current() {
			seen = *scope.Current()
			more = yield(0)
		}
	})
	for i, resume := range []func(){func() { next() }, func() { next() }, stop} {
		caller := scope.State{Task: scope.NewTask(), Handlers: []scope.Handler{&handler{}}, Locator: line(2)}
		scope.Set(caller)
		resume()
		if seen.Task != caller.Task || seen.Handlers[0] != caller.Handlers[0] || seen.Locator != line(1) {
			t.Errorf("step %d ran under %+v, for a caller with %+v", i, seen, caller)
		}
	}
}

func TestPullEndsItsCallerWithTheSequence(t *testing.T) {
	for _, exit := range []func(){runtime.Goexit, func() { scope.Current().Task.Cancel(); scope.Exit() }} {
		cancelled := make(chan bool)
		go func() {
			defer func() { cancelled <- scope.Current().Task.Cancelled() }()
			scope.Set(scope.State{Task: scope.NewTask()})
			next, _ := ouriter.Pull(func(func(int) bool) { exit() })
			next()
			t.Error("the caller went on")
		}()
		if <-cancelled {
			t.Error("the caller's deferred calls had no time to run")
		}
	}
}
