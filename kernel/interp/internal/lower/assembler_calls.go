package lower

import (
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// emitCall writes a call of a function that is known now.
func (a *assembler) emitCall(function reflect.Value, results machine.Register, arguments ...machine.Register) {
	call, pointer := machine.NewCall(function.Type(), arguments, results), rtype.FuncPointer(function)
	a.emit(machine.Instruction{Op: machine.OpToCall(pointer), B: a.literal(pointer), Call: call})
}

// callHost has a helper that both tiers use compute v.
func (a *assembler) callHost(v ssa.Value, helper reflect.Value, arguments ...machine.Register) {
	var results machine.Register
	if helper.Type().NumOut() > 0 {
		results = a.result(v)
	}
	a.emitCall(helper, results, arguments...)
}

// extendSingle extends a result. The members of a tuple are extended as they are extracted.
func (a *assembler) extendSingle(v ssa.Value) {
	if _, isTuple := v.Type().(*types.Tuple); !isTuple {
		a.extend(a.result(v), a.layout(v))
	}
}

// call writes a call.
//
// Rule register-calls: bytecode enters other bytecode directly. To and from compiled
// code, values pass in the processor's registers, or by reflect if they do not fit.
func (a *assembler) call(v *ssa.Call) {
	c := v.Common()
	if name := builtinName(v); name != "" {
		a.builtin(v, name, c.Args)
		return
	}
	if a.intrinsic(v) {
		return
	}
	fn, isStatic := c.Value.(*ssa.Function)
	in := machine.Instruction{Op: machine.CallFunction}
	switch {
	case isStatic:
		pointer := rtype.FuncPointer(a.value(fn))
		in.Op, in.B = machine.OpToCall(pointer), a.literal(pointer)
	case c.IsInvoke() && overridableMethod(c) == nil:
		in.Op, in.B, in.E = machine.CallMethod, a.operand(c.Value), machine.Register(methodIndex(c))
	default:
		in.B = a.callee(c)
	}
	var results machine.Register
	if c.Signature().Results().Len() > 0 {
		results = a.result(v)
	}
	in.Call = machine.NewCall(a.callLayout(c), a.arguments(c), results)
	a.emit(in)
}

// intrinsics are the library functions that are less work than a call of them would be.
var intrinsics = []string{"math.Sqrt", "math.Abs", "cmp.Compare"}

// intrinsic writes a call of one of them, and reports whether v is one.
func (a *assembler) intrinsic(v *ssa.Call) bool {
	switch operands := v.Call.Args; libraryName(v) {
	case "math.Sqrt":
		a.operate(machine.SqrtFloat64, a.result(v), a.operand(operands[0]), 0)
	case "math.Abs":
		a.operate(machine.AndNot, a.result(v), a.operand(operands[0]), a.signBit(a.layout(v)))
	case "cmp.Compare":
		a.step(machine.CompareStep(a.result(v), a.operand(operands[0]), a.operand(operands[1]), token.SUB, classOf(a.layout(operands[0]))))
	default:
		return false
	}
	return true
}

// arguments returns the registers of a call's arguments, in the order of callLayout.
func (a *assembler) arguments(c *ssa.CallCommon) []machine.Register {
	if c.IsInvoke() {
		return append([]machine.Register{a.operand(c.Value) + machine.WordSize}, a.operands(c.Args)...)
	}
	return a.operands(c.Args)
}

// callee returns a register that holds the function value which a call is to.
func (a *assembler) callee(c *ssa.CallCommon) machine.Register {
	if !c.IsInvoke() {
		return a.operand(c.Value)
	}
	method := a.temporary(typemap.Pointer)
	if lookup := overridableMethod(c); lookup != nil {
		a.emitCall(reflect.ValueOf(lookup), method, a.operand(c.Value))
	} else {
		a.emitCall(reflect.ValueOf(machine.TableMethod), method, a.operand(c.Value), a.integer(methodIndex(c)))
	}
	return method
}

// laterCall evaluates the call of a go or defer statement.
func (a *assembler) laterCall(c *ssa.CallCommon) (call *machine.Call, function machine.Register) {
	if builtin, ok := c.Value.(*ssa.Builtin); ok {
		helper := a.builtinFunction(builtin.Name(), c.Args)
		return machine.NewCall(helper.Type(), a.builtinArguments(builtin.Name(), c.Args), 0), a.literal(rtype.FuncPointer(helper))
	}
	return machine.NewCall(a.callLayout(c), a.arguments(c), 0), a.callee(c)
}

func (a *assembler) deferStatement(v *ssa.Defer) {
	frame := machine.Self
	if v.DeferStack != nil {
		frame = a.operand(v.DeferStack)
	}
	call, function := a.laterCall(v.Common())
	a.step(call.DeferStep(frame, function))
}

func (a *assembler) panicStatement(v *ssa.Panic) {
	if fault := iteratorFault(v); fault != "" {
		a.emitCall(reflect.ValueOf(machine.FailIterator), 0, a.literal(fault))
	} else {
		a.emitCall(reflect.ValueOf(machine.Panic), 0, a.operand(v.X))
	}
	a.emit(machine.Instruction{Op: machine.Return}) // never reached, but every block ends so
}

func (a *assembler) builtinArguments(name string, operands []ssa.Value) []machine.Register {
	if name == "recover" {
		return []machine.Register{machine.Self}
	}
	return a.operands(operands)
}

func (a *assembler) builtin(v *ssa.Call, name string, operands []ssa.Value) {
	switch name {
	case "len", "cap":
		a.length(v, name, operands[0])
	case "append":
		a.appendTo(v, operands[0], operands[1])
	case "copy":
		a.step(machine.CopyStep(a.result(v), a.operand(operands[0]), a.operand(operands[1]), a.sliceLayout(operands[0]).Elem()))
	case "delete":
		a.step(a.mapOf(operands[0]).DeleteStep(a.operand(operands[0]), a.operand(operands[1])))
	case "min", "max":
		a.extreme(v, name == "min", a.operands(operands))
	case "real", "imag", "complex":
		a.callHost(v, reflect.ValueOf(complexFunction(name, a.layout(operands[0]).Kind())), a.operands(operands)...)
	case "ssa:deferstack":
		a.operate(machine.MovePointer, a.result(v), machine.Self, 0)
	case "ssa:wrapnilchk":
		method := a.constantOf(operands[2]).String()
		a.step(machine.CheckReceiverStep(a.result(v), a.operand(operands[0]), typemap.Text(pointee(operands[0])), method))
	case "Sizeof", "Alignof":
		a.operate(machine.Move, a.result(v), a.literal(a.measureType(name, operands[0])), 0)
	case "Add", "Slice", "String", "SliceData", "StringData":
		a.callHost(v, a.unsafeFunction(v, name), a.operands(operands)...)
	default:
		a.callHost(v, a.builtinFunction(name, operands), a.builtinArguments(name, operands)...)
	}
}

func (a *assembler) length(v *ssa.Call, name string, x ssa.Value) {
	if helper := a.lengthFunction(name, x); helper != nil {
		a.callHost(v, reflect.ValueOf(helper), a.operand(x))
	} else if length := arrayLength(x.Type()); length >= 0 {
		a.operate(machine.Move, a.result(v), a.integer(length), 0)
	} else {
		_, offset := a.containerOf(v)
		a.operate(machine.Move, a.result(v), a.operand(x)+a.offset(offset), 0)
	}
}
