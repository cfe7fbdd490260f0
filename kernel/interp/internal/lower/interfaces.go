package lower

import (
	"go/types"
	"reflect"
	"slices"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

func hasMethods(iface types.Type) bool { return iface.Underlying().(*types.Interface).NumMethods() > 0 }

func (p *Program) ref(t types.Type) *typemap.Ref {
	ref, _ := p.types.Ref(t)
	return ref
}

// tableMayChange reports whether a later cell could give v's operand new methods.
func (p *Program) tableMayChange(v *ssa.MakeInterface) bool {
	_, concrete := p.types.Ref(v.X.Type())
	_, iface := p.types.Ref(v.Type())
	return concrete || iface
}

func (p *Program) table(v *ssa.MakeInterface) unsafe.Pointer {
	return rtype.Table(p.types.Type(v.Type()), p.types.Type(v.X.Type()), false)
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
	w.assign(v, w.host(w.boxing(v).Helper), w.untyped("&"+w.variable(v.X)))
}

func (p *Program) boxing(v *ssa.MakeInterface) machine.Boxing {
	known := p.table(v)
	b := machine.Boxing{Layout: p.layout(v.X), IsDirect: rtype.IsDirect(p.types.Type(v.X.Type())), Table: func() unsafe.Pointer { return known }}
	if p.tableMayChange(v) {
		b.Table = machine.TableOf(p.ref(v.Type()), p.ref(v.X.Type()), known)
	}
	return b
}

// closureCode returns the code of a closure, and tells it which captured variables may lead to an interface.
func (p *Program) closureCode(v *ssa.MakeClosure) *machine.Code {
	fn := v.Fn.(*ssa.Function)
	code := p.code(fn)
	if code.Holders == nil && !p.isImported() && !code.IsLoopBody {
		code.Holders = make([]reflect.Type, len(fn.FreeVars))
		for i, captured := range fn.FreeVars {
			if leadsToInterface(captured.Type(), map[types.Type]bool{}) {
				code.Holders[i] = p.types.Type(captured.Type())
			}
		}
	}
	return code
}

func isStruct(t types.Type) bool {
	_, ok := t.Underlying().(*types.Struct)
	return ok
}

func leadsToInterface(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	if _, isNamed := types.Unalias(t).(*types.Named); isNamed && typemap.Shareable(t) && isStruct(t) {
		return typemap.Linked(t) != nil // a library's struct is searched only if its descriptor costs nothing
	}
	switch t := t.Underlying().(type) {
	case *types.Interface, *types.Signature:
		return true
	case *types.Basic:
		return false
	default:
		return slices.ContainsFunc(slices.Collect(typemap.Parts(t)), func(part types.Type) bool { return leadsToInterface(part, seen) })
	}
}

// constantInterface boxes a constant once, for every time that it is used.
func (p *Program) constantInterface(v *ssa.MakeInterface) rtype.Interface {
	value := rtype.As(p.types.Type(v.X.Type()), constantValue(v.X.(*ssa.Const), p.layout(v.X)))
	return rtype.Interface{Table: p.table(v), Data: rtype.Split(value.Interface()).Data}
}

func (w *writer) changeInterface(v, x ssa.Value) {
	w.assign(v, w.host(w.interfaceChanger(v, x)), w.operand(x))
}

// interfaceChanger returns the helper that converts the interface x to v's type.
func (p *Program) interfaceChanger(v, x ssa.Value) reflect.Value {
	return reflect.ValueOf(machine.ChangeInterface(hasMethods(x.Type()), p.ref(v.Type())))
}

// isNilCheck reports whether v is only a method value's check that its interface is not nil.
func isNilCheck(v *ssa.TypeAssert) bool {
	return len(*v.Referrers()) == 0 && types.Identical(v.X.Type(), v.AssertedType)
}

// typeAssert writes an assertion, or one case of a type switch.
//
// Rule type-assertions: the machine compares true types, and asks the runtime
// whether they implement an interface.
func (w *writer) typeAssert(v *ssa.TypeAssert) {
	if isNilCheck(v) {
		w.emit("%s", w.cast(typemap.Pointer, w.variable(v.X)+".Table"))
		return
	}
	helper := machine.TypeAssert(w.helperType(v, v.X), w.types.Type(v.X.Type()), w.ref(v.AssertedType))
	w.assign(v, w.host(helper), w.operand(v.X))
}
