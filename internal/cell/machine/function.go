package machine

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/cell/rtype"
	"github.com/gonabla/gonabla/internal/cell/syntax"
)

// Code is the body of one interpreted function.
type Code struct {
	// Name and Source place it in tracebacks. Source is nil for code that the
	// user did not write, which tracebacks leave out.
	Name   string
	Source *syntax.Source
	// Wrapper marks a function that only forwards its call, and so is invisible
	// to recover.
	Wrapper bool
	// IsErrorMethod marks a method named Error.
	IsErrorMethod bool
	Results       []reflect.Type

	// Compile returns yaegi's function, which takes the frame, the captured
	// variables and then the arguments. It is called when the code first runs.
	Compile func() (reflect.Value, error)

	compileOnce sync.Once
	body        func([]reflect.Value) []reflect.Value
}

func (c *Code) compile() {
	function, err := c.Compile()
	c.Compile = nil
	if err == nil {
		c.body = rtype.MadeFrom(function)
		return
	}
	c.body = refusal("yaegi rejected this function, which is a fault of gonabla: " + err.Error())
}

func refusal(reason string) func([]reflect.Value) []reflect.Value {
	return func([]reflect.Value) []reflect.Value {
		abort(&Failure{Kind: Refused, Message: reason})
		return nil
	}
}

// A Function is a function value whose code can be replaced, which is how a
// redefinition reaches older callers.
type Function struct {
	code  atomic.Pointer[Code]
	value reflect.Value
}

// NewFunction returns a function that has no code yet.
func NewFunction(signature reflect.Type) *Function {
	f := new(Function)
	f.value = reflect.MakeFunc(signature, func(arguments []reflect.Value) []reflect.Value {
		return f.code.Load().call(nil, arguments)
	})
	return f
}

// SetCode makes later calls run code.
func (f *Function) SetCode(code *Code) { f.code.Store(code) }

// Value returns the function value, which never changes.
func (f *Function) Value() reflect.Value { return f.value }

// MakeClosure returns a helper that binds captured variables to code.
func MakeClosure(helper, signature reflect.Type, code *Code) reflect.Value {
	return reflect.MakeFunc(helper, func(captured []reflect.Value) []reflect.Value {
		closure := reflect.MakeFunc(signature, func(arguments []reflect.Value) []reflect.Value {
			return code.call(captured, arguments)
		})
		return pointerResult(rtype.FuncPointer(closure))
	})
}

// Unavailable returns a stand-in for a compiled function that cannot be reached.
func Unavailable(signature reflect.Type, reason string) reflect.Value {
	return reflect.MakeFunc(signature, refusal(reason))
}

func pointerResult(p unsafe.Pointer) []reflect.Value { return []reflect.Value{reflect.ValueOf(p)} }
