// Package debugger stops interpreted code at breakpoints, steps through it and shows its variables.
// It speaks the Debug Adapter Protocol, with the requests that Jupyter adds.
//
// While it is on, the session compiles every function with probes, which call [Debugger.Reached].
// One goroutine stops at a time, as thread 1, and the others wait at their next statement.
// Requests arrive on another goroutine, one at a time.
package debugger

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// An Object is a message, or a part of one.
type Object = map[string]any

// A Debugger serves one engine.
type Debugger struct {
	// WithSession calls a function with the engine's session, under its lock.
	WithSession func(func(*session.Session))

	// isBusy is set while a statement that has no breakpoint may have to stop or wait.
	isBusy atomic.Bool
	// generation counts the changes to the breakpoints, so that each site can remember its answer.
	generation atomic.Int64

	mutex       sync.Mutex
	isStarted   bool
	emit        func(Object)
	sequence    int
	breakpoints map[string][]int // lines by path
	sources     map[string]*syntax.Source
	filters     []string
	stopped     *stop
	stepping    step
	// values has what each variablesReference, less one, stands for.
	values []func() []variable
}

// A stop is a goroutine that waits for the user.
type stop struct {
	stack []machine.Location
	// from is where a step would start. It is zero after a panic.
	from    step
	resumed chan struct{}
}

// A step ends at the next line that a goroutine reaches at no more than a depth. With no
// goroutine, it is a pause, which the first line of any ends. The zero step never ends.
type step struct {
	reason    string
	goroutine any
	depth     int
}

type variable struct {
	name  string
	value reflect.Value
}

// Reached implements machine.Debugger.
func (d *Debugger) Reached(at machine.Activation, site *machine.Site, isNewLine bool) {
	isBreakpoint := isNewLine && d.isBreakpoint(site)
	if !isBreakpoint && !d.isBusy.Load() || isAside() {
		return
	}
	d.stopIf(func() (reason, text string, _ *stop) {
		switch s := d.stepping; {
		case isBreakpoint:
			reason = "breakpoint"
		case s.reason != "" && (s.goroutine == nil || isNewLine && s.goroutine == at.Goroutine() && at.Depth() <= s.depth):
			reason = s.reason
		default:
			return "", "", nil
		}
		return reason, "", &stop{stack: at.Stack(), from: step{"step", at.Goroutine(), at.Depth()}}
	})
}

// isBreakpoint takes no lock, unless the breakpoints have changed since the site was last reached.
func (d *Debugger) isBreakpoint(site *machine.Site) bool {
	known := site.Breakpoint.Load()
	if generation := d.generation.Load(); known/2 != generation {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		known = 2 * generation
		if len(d.breakpoints) > 0 && d.hasBreakpoint(site) {
			known++
		}
		site.Breakpoint.Store(known)
	}
	return known%2 == 1
}

// Failed implements machine.Debugger.
func (d *Debugger) Failed(failure *machine.Failure) {
	if isAside() {
		return
	}
	d.stopIf(func() (reason, text string, _ *stop) {
		if len(d.filters) == 0 || len(failure.Trace) == 0 {
			return "", "", nil
		}
		return "exception", failure.Message, &stop{stack: failure.Trace}
	})
}

// stopIf waits while another goroutine is stopped. It then asks decide, under the lock, whether to stop this one.
func (d *Debugger) stopIf(decide func() (reason, text string, _ *stop)) {
	interrupted := scope.Current().Task.Done()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	wait := func(s *stop) (isResumed bool) {
		d.mutex.Unlock()
		defer d.mutex.Lock()
		select {
		case <-s.resumed:
			return true
		case <-interrupted:
			return false
		}
	}
	for d.stopped != nil {
		if !wait(d.stopped) {
			return
		}
	}
	if !d.isStarted || scope.Current().Task.Cancelled() {
		return
	}
	reason, text, s := decide()
	if s == nil {
		return
	}
	s.resumed, d.stopped, d.stepping = make(chan struct{}), s, step{}
	d.isBusy.Store(true)
	d.event("stopped", Object{"reason": reason, "text": text, "description": text, "threadId": threadID, "allThreadsStopped": true})
	if !wait(s) && d.stopped == s {
		d.resume(step{})
	}
}

const threadID = 1

// resume lets the goroutines go on, until a step ends.
func (d *Debugger) resume(next step) {
	d.stepping = next
	d.isBusy.Store(next.reason != "")
	if s := d.stopped; s != nil {
		d.stopped, d.values = nil, nil
		d.event("continued", Object{"threadId": threadID, "allThreadsContinued": true})
		close(s.resumed)
	}
}

// EndCell drops a step or a pause that the cell has ended before.
func (d *Debugger) EndCell() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.stopped == nil {
		d.resume(step{})
	}
}

func (d *Debugger) event(name string, body Object) {
	d.sequence++
	d.emit(Object{"type": "event", "seq": d.sequence, "event": name, "body": body})
}
