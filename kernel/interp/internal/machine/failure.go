package machine

import (
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// Kind is a way in which interpreted code can end a cell.
type Kind int

// The kinds of Failure.
const (
	Panicked    Kind = iota
	Exited           // os.Exit or log.Fatal
	Overflow         // runaway recursion
	Refused          // something that cannot be run rightly
	MagicFailed      // a magic among the statements
	Goexit           // the cell's own goroutine exited, as it does when interrupted
)

// A Failure is how a goroutine ended, if that concerns the whole cell.
type Failure struct {
	Kind     Kind
	Message  string
	ExitCode int
	// Trace lists the user's calls, innermost first.
	Trace []Location
}

// A Location is a line of one of the user's functions.
type Location struct {
	Function string
	Source   *syntax.Source
	Line     int
	// Calls counts the nested calls that this stands for.
	Calls int
	// Locals are the variables of the innermost of them. They are set after a panic, and for a debugger.
	Locals []Local

	frame *Frame
}

func (f *Frame) location() (Location, bool) {
	if f.code.Source == nil || f.line() == 0 {
		return Location{}, false
	}
	return Location{Function: f.code.Name, Source: f.code.Source, Line: f.line(), Calls: 1, frame: f}, true
}

// longestTrace bounds a trace. The calls in the middle of a longer one count as one Location.
const longestTrace = 100

func (t *thread) trace() []Location {
	trace := []Location{}
	for f := t.top; f != nil; f = f.caller {
		location, ok := f.location()
		switch last := len(trace) - 1; {
		case !ok:
		case last >= 0 && trace[last].Line == location.Line && trace[last].Source == location.Source && trace[last].Function == location.Function:
			trace[last].Calls++
		case len(trace) == longestTrace:
			trace[last-1].Calls += trace[last].Calls
			trace[last] = location
		default:
			trace = append(trace, location)
		}
	}
	return trace
}

// withoutFrames lets go of the stack, for a trace that is to be kept.
func withoutFrames(trace []Location) []Location {
	for i := range trace {
		trace[i].frame = nil
	}
	return trace
}

var supervisor atomic.Pointer[func(*Failure)]

// Supervise has report called with the failures of all goroutines that Run did
// not start, on the goroutine that failed. There is one supervisor in a process,
// as there is one exit status.
func Supervise(report func(*Failure)) { supervisor.Store(&report) }

// Run calls the body of a cell. If that fails, it reports the failure and ends
// the calling goroutine.
func Run(body func(), report func(*Failure)) { runThread(body, report) }

// runThread gives the calling goroutine a thread, and runs body on it. A panic
// that leaves body would end the process, so it ends only the goroutine. report
// is nil for any goroutine but a cell's own.
func runThread(body func(), report func(*Failure)) {
	t := &thread{report: report, stack: abi.CurrentStack(), idle: make([]*Frame, 8)}
	t.goroutine.Store(abi.Goroutine())
	outer := setLocator(t)
	// A bad address, from unsafe or from a data race on a slice, is then only a panic.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	returned := false
	defer func() {
		if !returned && !t.aborted && report != nil {
			report(&Failure{Kind: Goexit, Trace: withoutFrames(t.lastTrace)})
		}
		t.lastTrace = nil
		t.setUnwinding(false)
		t.goroutine.Store(0) // the runtime will give the number to another goroutine
		t.idle = nil         // goroutines that it started still refer to it
		setLocator(outer)
		if t.wentDeep {
			time.AfterFunc(10*time.Millisecond, runtime.GC) // once the goroutine has left its stack
		}
	}()
	defer func() {
		if value := recover(); value != nil {
			failure := &Failure{Kind: Panicked, Trace: withLocals(t.lastTrace)}
			failure.Message = fmt.Sprint(Displayable(value))
			if d := debugger.Load(); d != nil {
				(*d).Failed(failure)
			}
			abort(failure)
		}
	}()
	body()
	returned = true
}

// unwindingThreads counts the goroutines, other than cells' own, that are panicking.
var unwindingThreads atomic.Int64

func (t *thread) setUnwinding(on bool) {
	if t.report != nil || t.unwinding == on {
		return
	}
	if t.unwinding = on; on {
		unwindingThreads.Add(1)
	} else {
		unwindingThreads.Add(-1)
	}
}

// AwaitPanics gives goroutines that are panicking a moment to be reported or to
// recover. A deferred wg.Done lets a cell end before the panic has come out.
func AwaitPanics(limit time.Duration) {
	for start := time.Now(); unwindingThreads.Load() > 0 && time.Since(start) < limit; {
		time.Sleep(100 * time.Microsecond)
	}
}

func setLocator(locator scope.Locator) (previous scope.Locator) {
	state := *scope.Current()
	previous, state.Locator = state.Locator, locator
	scope.Set(state)
	return previous
}

// abort reports a failure and ends the goroutine, without its deferred calls.
func abort(failure *Failure) {
	report := *supervisor.Load()
	if t := currentThread(); t != nil {
		t.aborted = true
		if t.report != nil {
			report = t.report
		}
		if failure.Trace == nil {
			failure.Trace = withoutFrames(t.trace())
		}
	}
	report(failure)
	runtime.Goexit()
}

// FailMagic ends the calling goroutine's cell with an error of a magic.
func FailMagic(err error) { abort(&Failure{Kind: MagicFailed, Message: err.Error()}) }

// Go returns a helper that takes a function value and its arguments.
func Go(helper reflect.Type, signature *Signature) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		newCall(signature, operands).start()
		return nil
	})
}
