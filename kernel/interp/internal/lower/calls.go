package lower

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// helperType returns the type of a function from the operands to result, which
// may be nil.
func (p *Program) helperType(result ssa.Value, operands ...ssa.Value) reflect.Type {
	var in, out []reflect.Type
	for _, operand := range operands {
		in = append(in, p.layout(operand))
	}
	if result != nil {
		out = p.layoutsOf(result)
	}
	return typemap.FuncOf(in, out, false)
}

// assign writes a call whose results, if it has any, go to result's registers.
func (w *writer) assign(result ssa.Value, function string, arguments ...string) {
	call := function + "(" + strings.Join(arguments, ", ") + ")"
	var names []string
	if result != nil {
		for _, r := range w.registersOf(result) {
			names = append(names, r.name)
		}
	}
	if len(names) > 0 {
		call = strings.Join(names, ", ") + " = " + call
	}
	w.emit("%s", call)
}

// call writes a call.
//
// Rule calls: every function is a host function value, with its variadic
// arguments already in a slice and its results going straight to registers.
// yaegi's own calls alias named results, and would bypass the machine's frames.
func (w *writer) call(v *ssa.Call) {
	c := v.Common()
	if builtin, ok := c.Value.(*ssa.Builtin); ok {
		w.builtin(v, builtin.Name())
		return
	}
	signature, arguments := w.callSignature(c)
	var function string
	fn, isStatic := c.Value.(*ssa.Function)
	switch {
	case isStatic:
		type callee struct{ *ssa.Function }
		function = w.shared(callee{fn}, "K", func() reflect.Value { return w.value(fn) })
	case c.IsInvoke():
		if method := w.overriddenMethod(c); method != "" {
			function = w.typeName(machine.Callable(signature)) + "(" + method + ").Func"
		} else {
			function = w.typeName(machine.MethodCallable(signature, methodIndex(c))) + "(" + w.variable(c.Value) + ".Table).Func"
		}
	default:
		function = w.typeName(machine.Callable(signature)) + "(" + w.variable(c.Value) + ").Func"
	}
	w.assign(v, function, arguments...)
	if !isStatic || fn.Blocks == nil { // an interpreted function checks as it returns
		w.checkpoint()
	}
}

// callSignature returns the layout of what is called, and its arguments.
func (w *writer) callSignature(c *ssa.CallCommon) (reflect.Type, []string) {
	var arguments []string
	if c.IsInvoke() {
		arguments = append(arguments, w.variable(c.Value)+".Data")
	}
	return w.callLayout(c), append(arguments, w.operands(c.Args)...)
}

// callLayout returns the layout of what is called. A method of an interface takes
// the interface's data word first.
func (p *Program) callLayout(c *ssa.CallCommon) reflect.Type {
	var in []reflect.Type
	if c.IsInvoke() {
		in = append(in, typemap.Pointer)
	}
	for _, argument := range c.Args {
		in = append(in, p.layout(argument))
	}
	return typemap.FuncOf(in, p.types.Layouts(c.Signature().Results()), false)
}

func methodIndex(c *ssa.CallCommon) int {
	return typemap.MethodIndex(c.Value.Type().Underlying().(*types.Interface), c.Method)
}

// overridableMethod returns the helper that finds the method to call through an
// interface, or nil if no method like it has an override. So a sync.Locker is as
// safe to misuse, and as easy to interrupt, as the mutex that it holds.
func overridableMethod(c *ssa.CallCommon) func(table unsafe.Pointer) unsafe.Pointer {
	return machine.OverridableMethod(c.Method.Name(), 1+len(c.Args), methodIndex(c))
}

// overriddenMethod returns a register that holds what overridableMethod finds, or "".
func (w *writer) overriddenMethod(c *ssa.CallCommon) string {
	lookup := overridableMethod(c)
	if lookup == nil {
		return ""
	}
	return w.temporary(typemap.Pointer, w.host(lookup)+"("+w.variable(c.Value)+".Table)")
}

func (w *writer) makeClosure(v *ssa.MakeClosure) {
	helper := machine.MakeClosure(w.helperType(v, v.Bindings...), w.closureCode(v))
	w.assign(v, w.host(helper), w.operands(v.Bindings)...)
}

// laterCall evaluates a call that is to be made later. It returns the layout of
// the function, and the function value followed by its arguments.
func (w *writer) laterCall(c *ssa.CallCommon) (reflect.Type, []string) {
	if builtin, ok := c.Value.(*ssa.Builtin); ok {
		function := w.builtinFunction(builtin.Name(), c.Args)
		return function.Type(), append([]string{w.host(rtype.FuncPointer(function))}, w.builtinArguments(builtin.Name(), c.Args)...)
	}
	signature, arguments := w.callSignature(c)
	function := w.operand(c.Value)
	if c.IsInvoke() {
		if function = w.overriddenMethod(c); function == "" {
			lookup := w.host(machine.TableMethod) + "(" + w.variable(c.Value) + ".Table, " + w.integer(methodIndex(c)) + ")"
			function = w.temporary(typemap.Pointer, lookup)
		}
	}
	return signature, append([]string{function}, arguments...)
}

// pointersThen returns the type of a helper that takes n pointers and then the
// parameters of signature.
func pointersThen(n int, signature reflect.Type) reflect.Type {
	return typemap.FuncOf(slices.AppendSeq(slices.Repeat([]reflect.Type{typemap.Pointer}, n), signature.Ins()), nil, false)
}

// iteratorFaults gives Go's words for the panics that go/ssa adds to range loops.
var iteratorFaults = map[string]string{
	`"yield function called after range loop exit"`: "continued iteration after function for loop body returned false",
	`"iterator call did not preserve panic"`:        "recovered a loop body panic and did not resume panicking",
}

// iteratorFault returns the words for such a panic, or "" for any other.
func iteratorFault(v *ssa.Panic) string {
	if boxed, ok := v.X.(*ssa.MakeInterface); ok && !v.Pos().IsValid() {
		return iteratorFaults[boxed.X.(*ssa.Const).Value.ExactString()]
	}
	return ""
}

func (w *writer) panicStatement(v *ssa.Panic) {
	if fault := iteratorFault(v); fault != "" {
		w.emit("%s(%s)", w.host(machine.FailIterator), w.host(fault))
	} else {
		w.emit("%s(%s)", w.host(machine.Panic), w.operand(v.X))
	}
}

// goStatement starts a goroutine.
//
// Rule goroutines: the machine starts them, so that a panic in one is an error of
// the cell and not the end of the process.
func (w *writer) goStatement(v *ssa.Go) {
	signature, operands := w.laterCall(v.Common())
	w.assign(nil, w.host(machine.Go(pointersThen(1, signature), machine.SignatureOf(signature))), operands...)
}

// deferStatement defers a call.
//
// Rule defer-and-recover: the machine keeps deferred calls and panics in its
// frames. yaegi evaluates deferred arguments late, and loses a panic's type.
func (w *writer) deferStatement(v *ssa.Defer) {
	frame := "frame"
	if v.DeferStack != nil { // in the body of a range loop, the enclosing function's
		frame = w.operand(v.DeferStack)
	}
	signature, operands := w.laterCall(v.Common())
	w.assign(nil, w.host(machine.Defer(pointersThen(2, signature), machine.SignatureOf(signature))), append([]string{frame}, operands...)...)
}
