package machine

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// Code is one interpreted function. It starts in yaegi, and moves to the fast tier when
// it is hot. If it has only one of Compile and Bytecode, it stays in that tier.
type Code struct {
	// Name and Source place it in tracebacks. Source is nil for code that the
	// user did not write, which tracebacks leave out.
	Name   string
	Source *syntax.Source
	// Package is the import path, and Line where it starts, for runtime.FuncForPC.
	Package string
	Line    int
	// IsLoopBody marks the body of a range loop over a function. It has the Name of the function around it.
	IsLoopBody bool
	// Parameters, if set, returns the name and the Declared type of each.
	Parameters func() []Local
	// isTestHelper is set by testing.T.Helper.
	isTestHelper atomic.Bool
	// Wrapper marks a function that only forwards its call, and so is invisible
	// to recover.
	Wrapper bool
	// IsErrorMethod marks a method named Error.
	IsErrorMethod bool
	// Shortcut, if set, can stand in for the code, which is a wrapper.
	Shortcut  *Shortcut
	Signature *Signature
	// Captured has the layouts of the captured variables' addresses, or of a bound receiver.
	Captured []reflect.Type
	// Holders has the true types of those that RefreshInterfaces must search, and nil for the others.
	Holders []reflect.Type

	// Compile returns yaegi's function, which takes the captured variables and then the arguments.
	Compile  func() (reflect.Value, error)
	Bytecode *Bytecode

	// fast is Bytecode, once the code is hot.
	fast   atomic.Pointer[Bytecode]
	direct directTarget
	// slot is the one that the code now defines, if any.
	slot  *Slot
	calls atomic.Int64
	// body is what Compile gave, and recompile is set while the code is out of date.
	body      body
	recompile func() error
}

// A directTarget holds hot bytecode that defers nothing, which other bytecode can
// enter without Frame.run. Otherwise it holds nil.
type directTarget = atomic.Pointer[Bytecode]

// hotCalls is the call at which a function moves to the fast tier.
const hotCalls = 4

// A body is yaegi's function for a Code.
type body = func([]reflect.Value) []reflect.Value

// keptCompiled is how many functions stay compiled in yaegi between cells. Each holds
// about 70 KB, and takes under a millisecond to compile again.
const keptCompiled = 300

// compiled guards what a Code runs, and lists those that have a body, oldest first. It keeps none alive.
var compiled struct {
	sync.Mutex
	codes []weak.Pointer[Code]
}

// Value returns a function value for code that captures nothing.
func (c *Code) Value() reflect.Value { return newClosure(c.Signature, c, 0).value(c.Signature) }

// CallWith calls code that takes a func(...any), and has no Signature yet.
func (c *Code) CallWith(f func(...any)) {
	c.Signature = SignatureOf(reflect.TypeFor[func(unsafe.Pointer)]())
	c.Value().Call(pointerResult(rtype.FuncPointer(reflect.ValueOf(f))))
}

// heat has the next call move the code to the fast tier.
func (c *Code) heat() {
	if c.calls.Load() < hotCalls {
		c.calls.Store(hotCalls)
	}
}

// load returns what a call is to run: the bytecode or else yaegi's function.
func (c *Code) load() (*Bytecode, body) {
	if b := c.fast.Load(); b != nil {
		return b, nil
	}
	for {
		b, made, recompile := c.chooseTier()
		if recompile == nil {
			return b, made
		}
		if err := recompile(); err != nil {
			panic(err)
		}
	}
}

func (c *Code) chooseTier() (_ *Bytecode, _ body, recompile func() error) {
	compiled.Lock()
	defer compiled.Unlock()
	switch {
	case c.recompile != nil:
		return nil, nil, c.recompile
	case c.Bytecode != nil && (c.Compile == nil || c.calls.Add(1) >= hotCalls):
		if c.fast.Load() == nil {
			c.Bytecode.prepare(c)
			c.setFast(c.Bytecode)
		}
		c.Compile, c.body = nil, nil
		return c.Bytecode, nil, nil
	case c.body == nil:
		function, err := c.Compile()
		if err != nil {
			return nil, refusal("yaegi rejected this function, which is a fault of gonabla: " + err.Error()), nil
		}
		c.body = rtype.MadeFrom(function)
		compiled.codes = append(compiled.codes, weak.Make(c))
	}
	return nil, c.body, nil
}

func refusal(reason string) body {
	return func([]reflect.Value) []reflect.Value {
		abort(&Failure{Kind: Refused, Message: reason})
		return nil
	}
}

// Invalidate drops the code's body, and with it the variables that the body
// refers to. Calls then run recompile first, which must call Replace or fail. Its
// error becomes a panic of the call. Calls that are running are not affected.
func (c *Code) Invalidate(recompile func() error) { c.Replace(&Code{recompile: recompile}) }

// Replace gives the code the body of another, which has the same captured variables,
// parameters and results, and has not run. Every function value made from it follows.
func (c *Code) Replace(other *Code) {
	compiled.Lock()
	defer compiled.Unlock()
	c.Compile, c.Bytecode, c.recompile, c.body = other.Compile, other.Bytecode, other.recompile, nil
	c.setFast(nil)
}

func (c *Code) setFast(b *Bytecode) {
	c.fast.Store(b)
	if b != nil && b.Epilogue != 0 || c.Shortcut != nil { // a shortcut is quicker still
		b = nil
	}
	if c.direct.Store(b); c.slot != nil {
		c.slot.direct.Store(b)
	}
}

// DropOldBodies keeps a long session's heap small, and so its collections quick.
// It is called between cells, so that no loop compiles one function twice.
func DropOldBodies() {
	compiled.Lock()
	defer compiled.Unlock()
	if len(compiled.codes) < 2*keptCompiled {
		return
	}
	live := slices.DeleteFunc(compiled.codes, func(code weak.Pointer[Code]) bool { return code.Value() == nil })
	old := max(len(live)-keptCompiled, 0)
	for _, pointer := range live[:old] {
		if code := pointer.Value(); code != nil {
			code.body = nil
		}
	}
	compiled.codes = slices.Delete(live, 0, old)
}
