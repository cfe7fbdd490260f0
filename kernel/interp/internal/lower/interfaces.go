package lower

import (
	"go/types"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

func hasMethods(iface types.Type) bool { return iface.Underlying().(*types.Interface).NumMethods() > 0 }

func (w *writer) ref(t types.Type) *typemap.Ref {
	ref, _ := w.types.Ref(t)
	return ref
}

// tableMayChange reports whether a later cell could give v's operand new methods.
func (w *writer) tableMayChange(v *ssa.MakeInterface) bool {
	_, concrete := w.types.Ref(v.X.Type())
	_, iface := w.types.Ref(v.Type())
	return concrete || iface
}

func (w *writer) table(v *ssa.MakeInterface) unsafe.Pointer {
	return rtype.Table(w.types.Type(v.Type()), w.types.Type(v.X.Type()), false)
}

// makeInterface boxes a value.
//
// Rule interfaces: an interface value is the runtime's own two words, for the
// value's true type. yaegi's interfaces have no type identity, and are opaque to
// compiled code.
func (w *writer) makeInterface(v *ssa.MakeInterface) {
	if w.isConstant(v) {
		return
	}
	result, layout := w.result(v), w.layout(v.X)
	var table string
	if w.tableMayChange(v) {
		table = w.temporary(typemap.Pointer, w.host(machine.TableOf(w.ref(v.Type()), w.ref(v.X.Type()), w.table(v)))+"()")
	} else {
		table = w.host(w.table(v))
	}
	w.emit("%s.Table = %s", result, table)

	data := w.operand(v.X)
	switch {
	case layout == typemap.Pointer:
	case rtype.IsDirect(w.types.Type(v.X.Type())):
		data = "*" + w.cast(typemap.Pointer, w.untyped("&"+w.variable(v.X)))
	default:
		box := w.temporary(typemap.Pointer, w.newVariable(layout))
		w.emit("*%s = %s", w.cast(layout, box), data)
		data = box
	}
	w.emit("%s.Data = %s", result, data)
}

// constantInterface boxes a constant once, for every time that it is used.
func (w *writer) constantInterface(v *ssa.MakeInterface) rtype.Interface {
	value := rtype.As(w.types.Type(v.X.Type()), constantValue(v.X.(*ssa.Const), w.layout(v.X)))
	return rtype.Interface{Table: w.table(v), Data: rtype.Split(value.Interface()).Data}
}

func (w *writer) changeInterface(v, x ssa.Value) {
	w.assign(v, w.host(machine.ChangeInterface(hasMethods(x.Type()), w.ref(v.Type()))), w.operand(x))
}

// typeAssert writes an assertion, or one case of a type switch.
//
// Rule type-assertions: the machine compares true types, and asks the runtime
// whether they implement an interface.
func (w *writer) typeAssert(v *ssa.TypeAssert) {
	if len(*v.Referrers()) == 0 && types.Identical(v.X.Type(), v.AssertedType) { // a method value's check for nil
		w.emit("%s", w.cast(typemap.Pointer, w.variable(v.X)+".Table"))
		return
	}
	helper := machine.TypeAssert(w.helperType(v, v.X), w.types.Type(v.X.Type()), w.ref(v.AssertedType))
	w.assign(v, w.host(helper), w.operand(v.X))
}
