package lower

import (
	"go/types"
	"reflect"
	"slices"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// builtin writes a call of a built-in function.
//
// Rule builtins: yaegi does len, cap and append of slices. It lacks or mistakes
// several others, so all the rest are compiled.
func (w *writer) builtin(v *ssa.Call, name string) {
	operands := v.Call.Args
	switch name {
	case "len", "cap":
		w.length(v, name, operands[0])
	case "append":
		w.reserveAppend(operands[0], operands[1])
		w.setSlice(v, "append("+w.sequence(operands[0])+", "+w.sequence(operands[1])+"...)")
	case "min", "max":
		w.extreme(v, name, operands)
	case "real", "imag", "complex":
		w.assign(v, w.host(complexFunction(name, w.layout(operands[0]).Kind())), w.operands(operands)...)
	case "ssa:deferstack":
		w.emit("%s = frame", w.result(v))
	case "ssa:wrapnilchk":
		receiver := w.host(typemap.Text(pointee(operands[0])))
		w.assign(v, w.host(machine.CheckReceiver), w.operand(operands[0]), receiver, w.operand(operands[2]))
	case "Add", "Slice", "String", "SliceData", "StringData", "Sizeof", "Alignof":
		w.unsafeBuiltin(v, name, operands)
	default:
		function, arguments := w.builtinFunction(name, operands)
		w.assign(v, w.host(function), arguments...)
	}
}

// builtinFunction returns a built-in function that can also be deferred, and its arguments.
func (w *writer) builtinFunction(name string, operands []ssa.Value) (reflect.Value, []string) {
	arguments := w.operands(operands)
	helper := w.helperType(nil, operands...)
	switch name {
	case "panic":
		return reflect.ValueOf(machine.Panic), arguments
	case "recover":
		return reflect.ValueOf(machine.Recover), []string{"frame"}
	case "print", "println":
		return machine.Print(helper, name == "println"), arguments
	case "close":
		return reflect.ValueOf(w.channel(operands[0]).Close()), arguments
	case "delete":
		return w.mapOf(operands[0]).Update(helper), arguments
	case "copy":
		helper = typemap.FuncOf(slices.Collect(helper.Ins()), []reflect.Type{reflect.TypeFor[int]()}, false)
		return machine.Copy(helper, w.sliceLayout(operands[0])), arguments
	case "clear":
		if w.layout(operands[0]) == typemap.Pointer {
			return reflect.ValueOf(w.mapOf(operands[0]).Clear()), arguments
		}
		return machine.ClearSlice(helper, w.sliceLayout(operands[0])), arguments
	}
	refuse("the built-in function %s cannot be used this way in a cell", name)
	return reflect.Value{}, nil
}

// reserveAppend has an append that moves a large slice ask for the memory first.
func (w *writer) reserveAppend(slice, added ssa.Value) {
	size := w.sliceLayout(slice).Elem().Size()
	if size == 0 {
		return
	}
	length := w.temporary(reflect.TypeFor[int](), w.lengthOf(slice)+" + "+w.lengthOf(added))
	w.emit("if %s > %s && %[1]s > cap(%[3]s) { %s(%[1]s, cap(%[3]s), %[5]s) }",
		length, w.integer(machine.LargeAllocation/int(size)), w.variable(slice), w.host(machine.ReserveAppend), w.host(size))
}

// reserveConcatenation is reserveAppend for x + y on strings.
func (w *writer) reserveConcatenation(x, y ssa.Value) {
	length := w.temporary(reflect.TypeFor[int](), w.lengthOf(x)+" + "+w.lengthOf(y))
	w.emit("if %s > %s { %s(%[1]s, %[4]s) }", length, w.integer(machine.LargeAllocation), w.host(machine.Reserve), w.host(uintptr(1)))
}

// lengthOf returns an expression for the length of a slice or a string.
func (w *writer) lengthOf(v ssa.Value) string { return "len(" + w.variable(v) + ")" }

func (w *writer) length(v *ssa.Call, name string, x ssa.Value) {
	var helper func(unsafe.Pointer) int
	switch x.Type().Underlying().(type) {
	case *types.Map:
		helper = w.mapOf(x).Len()
	case *types.Chan:
		if helper = w.channel(x).Len(); name == "cap" {
			helper = w.channel(x).Cap()
		}
	default:
		if length := arrayLength(x.Type()); length >= 0 {
			w.emit("%s = %s", w.result(v), w.integer(length))
		} else {
			w.assign(v, name, w.variable(x))
		}
		return
	}
	w.assign(v, w.host(helper), w.operand(x))
}

func (w *writer) extreme(v *ssa.Call, name string, operands []ssa.Value) {
	result := w.result(v)
	w.emit("%s = %s", result, w.operand(operands[0]))
	for _, operand := range w.operands(operands[1:]) {
		switch kind := w.layout(v).Kind(); {
		case kind == reflect.Float32:
			w.assign(v, w.host(floatExtreme[float32](name)), result, operand)
		case kind == reflect.Float64:
			w.assign(v, w.host(floatExtreme[float64](name)), result, operand)
		case name == "min":
			w.emit("if %s < %s { %[2]s = %[1]s }", operand, result)
		default:
			w.emit("if %s > %s { %[2]s = %[1]s }", operand, result)
		}
	}
}

// floatExtreme returns min or max, which a comparison gets wrong for NaN and zeros.
func floatExtreme[T float32 | float64](name string) func(a, b T) T {
	if name == "min" {
		return func(a, b T) T { return min(a, b) }
	}
	return func(a, b T) T { return max(a, b) }
}

func complexFunction(name string, operand reflect.Kind) any {
	switch {
	case operand == reflect.Float32:
		return func(re, im float32) complex64 { return complex(re, im) }
	case operand == reflect.Float64:
		return func(re, im float64) complex128 { return complex(re, im) }
	case operand == reflect.Complex64 && name == "real":
		return func(c complex64) float32 { return real(c) }
	case operand == reflect.Complex64:
		return func(c complex64) float32 { return imag(c) }
	case name == "real":
		return func(c complex128) float64 { return real(c) }
	}
	return func(c complex128) float64 { return imag(c) }
}

// unsafeBuiltin writes a function of package unsafe.
//
// Rule unsafe: values have their compiled layouts, so these work as they do in Go.
func (w *writer) unsafeBuiltin(v *ssa.Call, name string, operands []ssa.Value) {
	x := w.operand(operands[0])
	switch name {
	case "Add":
		w.assign(v, w.host(func(p unsafe.Pointer, n int) unsafe.Pointer { return unsafe.Add(p, n) }), x, w.asInt(operands[1]))
	case "Slice":
		helper := typemap.FuncOf([]reflect.Type{typemap.Pointer, reflect.TypeFor[int]()}, w.layoutsOf(v), false)
		w.assign(v, w.host(machine.UnsafeSlice(helper)), x, w.asInt(operands[1]))
	case "String":
		w.assign(v, w.host(func(p unsafe.Pointer, n int) string { return unsafe.String((*byte)(p), n) }), x, w.asInt(operands[1]))
	case "SliceData":
		w.assign(v, w.host(machine.SliceData(w.helperType(v, operands[0]), 0)), x)
	case "StringData":
		w.assign(v, w.host(func(s string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(s)) }), x)
	case "Sizeof": // of a type parameter; any other is a constant
		w.emit("%s = %s", w.result(v), w.host(w.layout(operands[0]).Size()))
	case "Alignof":
		w.emit("%s = %s", w.result(v), w.host(uintptr(w.layout(operands[0]).Align())))
	}
}
