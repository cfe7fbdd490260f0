package lower

import (
	"go/token"
	"go/types"
	"math"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// classOf returns the kind that a register of a layout is computed with. That is Int64
// for a signed integer, and Uint64 for an unsigned one, a bool or a pointer.
func classOf(layout reflect.Type) reflect.Kind {
	switch kind := layout.Kind(); {
	case reflect.Int <= kind && kind <= reflect.Int64:
		return reflect.Int64
	case reflect.Uint <= kind && kind <= reflect.Uintptr, kind == reflect.Bool, kind == reflect.UnsafePointer:
		return reflect.Uint64
	default:
		return kind
	}
}

func isInteger(layout reflect.Type) bool {
	return reflect.Int <= layout.Kind() && layout.Kind() <= reflect.Uintptr
}

// keepsRegister reports whether a conversion leaves every bit of a register as it is.
func keepsRegister(from, to reflect.Type) bool {
	if from == to || !isInteger(from) || !isInteger(to) {
		return from == to
	}
	return to.Size() == machine.WordSize || to.Size() > from.Size() && (isUnsigned(from) || !isUnsigned(to))
}

// wrap writes result = T(x), where x is a 64-bit integer and T has a layout.
func (a *assembler) wrap(result, x machine.Register, layout reflect.Type) {
	switch bits := layout.Bits(); {
	case bits == 64 && result == x:
	case isUnsigned(layout):
		a.operate(machine.And, result, x, a.literal(uint64(math.MaxUint64)>>(64-bits)))
	default:
		a.emit(machine.Instruction{Op: machine.SignExtend, A: result, B: x, E: machine.Register(64 - bits)})
	}
}

type operator struct {
	token token.Token
	class reflect.Kind
}

// operators has the instruction for each operator. Unsigned integers use the signed one if they have none.
var operators = map[operator]machine.Op{
	{token.ADD, reflect.Int64}: machine.Add, {token.SUB, reflect.Int64}: machine.Subtract, {token.MUL, reflect.Int64}: machine.Multiply,
	{token.QUO, reflect.Int64}: machine.Divide, {token.QUO, reflect.Uint64}: machine.DivideUnsigned,
	{token.REM, reflect.Int64}: machine.Remainder, {token.REM, reflect.Uint64}: machine.RemainderUnsigned,
	{token.AND, reflect.Int64}: machine.And, {token.OR, reflect.Int64}: machine.Or,
	{token.XOR, reflect.Int64}: machine.Xor, {token.AND_NOT, reflect.Int64}: machine.AndNot,
	{token.SHL, reflect.Int64}: machine.ShiftLeft,
	{token.SHR, reflect.Int64}: machine.ShiftRight, {token.SHR, reflect.Uint64}: machine.ShiftRightUnsigned,

	{token.ADD, reflect.Float64}: machine.AddFloat64, {token.SUB, reflect.Float64}: machine.SubtractFloat64,
	{token.MUL, reflect.Float64}: machine.MultiplyFloat64, {token.QUO, reflect.Float64}: machine.DivideFloat64,
	{token.ADD, reflect.Float32}: machine.AddFloat32, {token.SUB, reflect.Float32}: machine.SubtractFloat32,
	{token.MUL, reflect.Float32}: machine.MultiplyFloat32, {token.QUO, reflect.Float32}: machine.DivideFloat32,

	{token.EQL, reflect.Int64}: machine.IfEqual, {token.LSS, reflect.Int64}: machine.IfLess, {token.LSS, reflect.Uint64}: machine.IfLessUnsigned,
	{token.EQL, reflect.Float64}: machine.IfEqualFloat64, {token.LSS, reflect.Float64}: machine.IfLessFloat64,
	{token.LEQ, reflect.Float64}: machine.IfLessOrEqualFloat64,
}

func instructionFor(op token.Token, class reflect.Kind) machine.Op {
	if found, ok := operators[operator{op, class}]; ok {
		return found
	}
	return operators[operator{op, reflect.Int64}]
}

func (a *assembler) binary(v *ssa.BinOp) {
	if isComparison(v.Op) {
		a.compare(v)
		return
	}
	result, x, y, layout := a.result(v), a.operand(v.X), a.operand(v.Y), a.layout(v)
	switch class := classOf(layout); class {
	case reflect.String:
		a.step(machine.ConcatenateStep(result, x, y))
	case reflect.Complex64, reflect.Complex128:
		a.step(machine.ComplexStep(result, x, y, v.Op, class))
	default:
		a.emit(machine.Instruction{Op: instructionFor(v.Op, class), A: result, B: x, C: y, Unsigned: isUnsigned(a.layout(v.Y))})
		mayOverflow := v.Op == token.ADD || v.Op == token.SUB || v.Op == token.MUL || v.Op == token.SHL || v.Op == token.QUO && class == reflect.Int64
		if mayOverflow && isInteger(layout) {
			a.wrap(result, result, layout)
		}
	}
}

func isComparison(op token.Token) bool { return op.Precedence() == token.EQL.Precedence() }

// comparedWords returns the operands of a comparison, and the class in which to compare
// them. A slice or an interface is compared with nil by its first word.
func (p *Program) comparedWords(v *ssa.BinOp) (x, y ssa.Value, class reflect.Kind) {
	switch v.X.Type().Underlying().(type) {
	case *types.Slice:
		return v.X, v.Y, reflect.Uint64
	case *types.Interface:
		if isZero(v.X) || isZero(v.Y) {
			return v.X, v.Y, reflect.Uint64
		}
	}
	return v.X, v.Y, classOf(p.layout(v.X))
}

// canonical returns a comparison as ==, < or <=, and whether its result is the opposite.
func (a *assembler) canonical(v *ssa.BinOp) (op token.Token, x, y machine.Register, class reflect.Kind, opposite bool) {
	left, right, class := a.comparedWords(v)
	x, y = a.operand(left), a.operand(right)
	switch v.Op {
	case token.NEQ:
		return token.EQL, x, y, class, true
	case token.GTR:
		return token.LSS, y, x, class, false
	case token.GEQ:
		return token.LEQ, y, x, class, false
	default:
		return v.Op, x, y, class, false
	}
}

func (a *assembler) compareAndBranch(v *ssa.BinOp, yes, no label) {
	op, x, y, class, opposite := a.canonical(v)
	if op == token.LEQ && class != reflect.Float64 {
		op, x, y, opposite = token.LSS, y, x, true
	}
	if opposite {
		yes, no = no, yes
	}
	a.emitBranch(instructionFor(op, class), x, y, yes, no)
}

func (a *assembler) compare(v *ssa.BinOp) {
	result := a.result(v)
	op, x, y, class, opposite := a.canonical(v)
	in := machine.Instruction{Op: machine.IsEqual, A: result, B: x, C: y}
	if opposite {
		in.E = 1
	}
	switch {
	case op == token.LSS && class == reflect.Int64:
		in.Op = machine.IsLess
		fallthrough
	case op == token.EQL && (class == reflect.Int64 || class == reflect.Uint64):
		a.emit(in)
		return
	case class != reflect.Struct && class != reflect.Array:
		a.step(machine.CompareStep(result, x, y, op, class))
	case types.IsInterface(v.X.Type()):
		a.callHost(v, reflect.ValueOf(machine.InterfacesEqual(hasMethods(v.X.Type()))), x, y)
	default:
		a.step(machine.EqualStep(result, x, y, a.types.Type(v.X.Type())))
	}
	if opposite {
		a.operate(machine.Xor, result, result, a.integer(1))
	}
}

func (a *assembler) unary(v *ssa.UnOp) {
	switch v.Op {
	case token.MUL:
		a.load(a.result(v), a.addressOf(v.X), a.layout(v))
		return
	case token.ARROW:
		a.step(a.channel(v.X).ReceiveStep(a.member(v, 0), a.member(v, 1), a.operand(v.X)))
		a.extendSingle(v)
		return
	}
	result, x, layout := a.result(v), a.operand(v.X), a.layout(v)
	switch class := classOf(layout); {
	case v.Op == token.NOT:
		a.operate(machine.Xor, result, x, a.integer(1))
	case v.Op == token.XOR:
		a.operate(machine.Xor, result, x, a.integer(-1))
		a.wrap(result, result, layout)
	case isInteger(layout):
		a.operate(machine.Subtract, result, a.integer(0), x)
		a.wrap(result, result, layout)
	case class == reflect.Float32 || class == reflect.Float64:
		a.operate(machine.Xor, result, x, a.signBit(layout))
	default:
		a.step(machine.ComplexStep(result, x, x, token.NOT, class))
	}
}

func (a *assembler) signBit(float reflect.Type) machine.Register {
	return a.literal(uint64(1) << (float.Bits() - 1))
}

func (a *assembler) convert(v *ssa.Convert) {
	result, x, from, to := a.result(v), a.operand(v.X), a.layout(v.X), a.layout(v)
	switch helper := stringConversion(from, to); {
	case keepsRegister(from, to), from == typemap.Pointer, to == typemap.Pointer:
		a.move(result, x, to)
	case helper != nil:
		a.callHost(v, reflect.ValueOf(helper), x)
	case isInteger(from) && isInteger(to):
		a.wrap(result, x, to)
	case to.Kind() == reflect.Float64 && isInteger(from) && (classOf(from) == reflect.Int64 || from.Size() < machine.WordSize):
		a.operate(machine.IntToFloat64, result, x, 0)
	default:
		a.step(machine.ConvertStep(result, x, classOf(from), to.Kind()))
	}
}

func (a *assembler) extreme(v *ssa.Call, isMin bool, operands []machine.Register) {
	result, best, class := a.result(v), operands[0], classOf(a.layout(v))
	if len(operands) == 1 {
		a.move(result, best, a.layout(v))
	}
	for _, next := range operands[1:] {
		switch {
		case class != reflect.Int64:
			a.step(machine.ExtremeStep(result, best, next, isMin, class))
		case isMin:
			a.operate(machine.Min, result, best, next)
		default:
			a.operate(machine.Max, result, best, next)
		}
		best = result
	}
}
