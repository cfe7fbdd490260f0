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
		w.assign(v, w.host(w.builtinFunction(name, operands)), w.builtinArguments(name, operands)...)
	}
}

func (w *writer) builtinArguments(name string, operands []ssa.Value) []string {
	if name == "recover" {
		return []string{"frame"}
	}
	return w.operands(operands)
}

// builtinFunction returns a built-in function that can also be deferred.
func (p *Program) builtinFunction(name string, operands []ssa.Value) reflect.Value {
	helper := p.helperType(nil, operands...)
	switch name {
	case "panic":
		return reflect.ValueOf(machine.Panic)
	case "recover":
		return reflect.ValueOf(machine.Recover)
	case "print", "println":
		return machine.Print(helper, name == "println")
	case "close":
		return reflect.ValueOf(p.channel(operands[0]).Close())
	case "delete":
		return p.mapOf(operands[0]).Update(helper)
	case "copy":
		helper = typemap.FuncOf(slices.Collect(helper.Ins()), []reflect.Type{reflect.TypeFor[int]()}, false)
		return machine.Copy(helper, p.sliceLayout(operands[0]))
	case "clear":
		if p.layout(operands[0]) == typemap.Pointer {
			return reflect.ValueOf(p.mapOf(operands[0]).Clear())
		}
		return machine.ClearSlice(helper, p.sliceLayout(operands[0]))
	}
	refuse("the built-in function %s cannot be used this way in a cell", name)
	return reflect.Value{}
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
	if helper := w.lengthFunction(name, x); helper != nil {
		w.assign(v, w.host(helper), w.operand(x))
	} else if length := arrayLength(x.Type()); length >= 0 {
		w.emit("%s = %s", w.result(v), w.integer(length))
	} else {
		w.assign(v, name, w.variable(x))
	}
}

// lengthFunction returns len or cap for a map or a channel, and else nil.
func (p *Program) lengthFunction(name string, x ssa.Value) func(unsafe.Pointer) int {
	switch x.Type().Underlying().(type) {
	case *types.Map:
		return p.mapOf(x).Len()
	case *types.Chan:
		if name == "cap" {
			return p.channel(x).Cap()
		}
		return p.channel(x).Len()
	}
	return nil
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
	switch {
	case name == "Sizeof" || name == "Alignof":
		w.emit("%s = %s", w.result(v), w.host(w.measureType(name, operands[0])))
	case len(operands) == 2:
		w.assign(v, w.host(w.unsafeFunction(v, name)), w.operand(operands[0]), w.asInt(operands[1]))
	default:
		w.assign(v, w.host(w.unsafeFunction(v, name)), w.operand(operands[0]))
	}
}

// unsafeFunction returns the helper for v. It takes any length or offset as an int.
func (p *Program) unsafeFunction(v *ssa.Call, name string) reflect.Value {
	switch name {
	case "Add":
		return reflect.ValueOf(func(p unsafe.Pointer, n int) unsafe.Pointer { return unsafe.Add(p, n) })
	case "Slice":
		return machine.UnsafeSlice(typemap.FuncOf([]reflect.Type{typemap.Pointer, reflect.TypeFor[int]()}, p.layoutsOf(v), false))
	case "String":
		return reflect.ValueOf(func(p unsafe.Pointer, n int) string { return unsafe.String((*byte)(p), n) })
	case "SliceData":
		return machine.SliceData(p.helperType(v, v.Call.Args[0]), 0)
	default:
		return reflect.ValueOf(func(s string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(s)) })
	}
}

// measureType is Sizeof or Alignof, of a type parameter. Any other is a constant.
func (p *Program) measureType(name string, x ssa.Value) uintptr {
	if name == "Sizeof" {
		return p.layout(x).Size()
	}
	return uintptr(p.layout(x).Align())
}
