package lower

import (
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// binary writes an operator.
//
// Rule arithmetic: yaegi computes one operator on two operands of one basic
// type rightly, and gets nothing more to do.
func (w *writer) binary(v *ssa.BinOp) {
	if (v.Op == token.EQL || v.Op == token.NEQ) && !isBasic(v.X.Type()) {
		w.equality(v)
		return
	}
	if v.Op == token.ADD && w.layout(v).Kind() == reflect.String {
		w.reserveConcatenation(v.X, v.Y)
	}
	x, y := w.operand(v.X), w.operand(v.Y)
	if w.isConstant(v.Y) {
		x = w.variable(v.X)
	}
	if isShift := v.Op == token.SHL || v.Op == token.SHR; isShift && reflect.Zero(w.layout(v.Y)).CanInt() {
		if count, ok := v.Y.(*ssa.Const); !ok || count.Int64() < 0 {
			y = w.asInt(v.Y)
			w.emit("if %s < %s { %s(%[1]s) }", y, w.integer(0), w.host(machine.FailShift))
		}
	}
	w.setCondition(v, x+" "+v.Op.String()+" "+y)
}

// setCondition assigns expression to v, or leaves it for a branch to test.
func (w *writer) setCondition(v *ssa.BinOp, expression string) {
	if _, ok := w.next.(*ssa.If); ok && w.onlyUsedByNext(v) {
		w.conditions[v] = expression
		return
	}
	w.emit("%s = %s", w.result(v), expression)
}

// equality writes == or != for the types that are not basic.
//
// Rule equality: interfaces, structs and arrays are compared by the runtime
// under their true types, which know blank fields, NaNs and what cannot be compared.
func (w *writer) equality(v *ssa.BinOp) {
	x, y := v.X, v.Y
	if isZero(x) {
		x, y = y, x
	}
	operator := " " + v.Op.String() + " "
	var equal string
	switch u := x.Type().Underlying().(type) {
	case *types.Slice:
		w.setCondition(v, w.variable(x)+operator+"nil")
		return
	case *types.Interface:
		if isZero(y) {
			w.setCondition(v, w.variable(x)+".Table"+operator+w.nilPointer())
			return
		}
		equal = w.host(machine.InterfacesEqual(u.NumMethods() > 0))
	case *types.Struct, *types.Array:
		equal = w.host(machine.Equal(w.helperType(v, x, y), w.types.Type(x.Type())))
	default:
		w.setCondition(v, w.variable(x)+operator+w.operand(y))
		return
	}
	w.assign(v, equal, w.operand(x), w.operand(y))
	if v.Op == token.NEQ {
		w.emit("%s = !%[1]s", w.result(v))
	}
}

func isZero(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.Value == nil
}

func (w *writer) unary(v *ssa.UnOp) {
	switch v.Op {
	case token.MUL:
		w.emit("%s = %s", w.result(v), w.place(v.X).variable())
	case token.ARROW:
		w.assign(v, w.host(w.channel(v.X).Receive(w.helperType(v, v.X))), w.operand(v.X))
	default:
		w.emit("%s = %s%s", w.result(v), v.Op, w.variable(v.X))
	}
}

// convert writes a conversion that changes the bytes.
//
// Rule conversions: numbers go through machine.Convert and strings through
// compiled functions, because reflect's conversions round differently.
func (w *writer) convert(v *ssa.Convert) {
	from, to := w.layout(v.X), w.layout(v)
	switch helper := stringConversion(from, to); {
	case from == to:
		w.emit("%s = %s", w.result(v), w.variable(v.X))
	case helper == nil:
		w.emit("%s = %s(%s)", w.result(v), w.typeName(to), w.variable(v.X))
	case isInteger(from):
		w.assign(v, w.host(helper), w.asInt(v.X))
	default:
		w.assign(v, w.host(helper), w.variable(v.X))
	}
}

// stringConversion returns the function for a conversion to or from a string, or nil
// for any other. It takes an integer as an int.
func stringConversion(from, to reflect.Type) any {
	isBytes := func(t reflect.Type) bool { return t.Elem().Kind() == reflect.Uint8 }
	switch {
	case from == to:
		return nil
	case to.Kind() == reflect.Slice && isBytes(to):
		return func(s string) []byte { return []byte(s) }
	case to.Kind() == reflect.Slice:
		return func(s string) []rune { return []rune(s) }
	case to.Kind() != reflect.String:
		return nil
	case from.Kind() != reflect.Slice:
		return machine.RuneString
	case isBytes(from):
		return func(b []byte) string { return string(b) }
	default:
		return func(r []rune) string { return string(r) }
	}
}

// changeType writes a conversion that keeps the bytes.
func (w *writer) changeType(v *ssa.ChangeType) {
	if w.layout(v) == typemap.Interface && hasMethods(v.Type()) {
		w.changeInterface(v, v.X) // a method table names its interface
		return
	}
	w.emit("%s = %s", w.result(v), w.operand(v.X))
}
