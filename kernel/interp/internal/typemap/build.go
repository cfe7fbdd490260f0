package typemap

import (
	"go/types"
	"maps"
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

var directions = [...]reflect.ChanDir{
	types.SendRecv: reflect.BothDir, types.SendOnly: reflect.SendDir, types.RecvOnly: reflect.RecvDir,
}

// build sets e to the true type of t.
func (m *Mapper) build(t types.Type, e *entry) {
	switch t := t.(type) {
	case *types.Named:
		if e.reflected = Linked(t); e.reflected == nil {
			m.declare(t, t.Obj().Pkg().Path(), e)
		}
	case *types.Struct:
		if slices.ContainsFunc(slices.Collect(t.Fields()), (*types.Var).Embedded) {
			m.declare(t, "", e)
		} else {
			e.reflected = m.structure(t)
		}
	default:
		// If a cycle built it meanwhile, that one is in use already.
		if built := m.structure(t); e.reflected == nil {
			e.reflected = built
		}
	}
}

// Linked returns the reflect type of a named type that is compiled into the binary, and else nil.
func Linked(t types.Type) reflect.Type {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || Mentions(t, isInterpreted) {
		return nil
	}
	pkg := named.Obj().Pkg()
	if pkg == nil {
		return reflect.TypeFor[error]()
	}
	return rtype.Linked(pkg.Path(), Text(t))
}

// structure makes a type that has no name, no methods and no embedded fields.
func (m *Mapper) structure(t types.Type) reflect.Type {
	switch t := types.Default(t).(type) {
	case *types.Pointer:
		if array, ok := types.Unalias(t.Elem()).(*types.Array); ok && m.ViewLayout(array).Size() > maxValueBytes {
			return reflect.PointerTo(reflect.ArrayOf(int(array.Len()), m.Type(array.Elem())))
		}
		return reflect.PointerTo(m.Type(t.Elem()))
	case *types.Slice:
		return reflect.SliceOf(m.Type(t.Elem()))
	case *types.Array:
		m.Layout(t) // refuses one that is too large
		return reflect.ArrayOf(int(t.Len()), m.Type(t.Elem()))
	case *types.Map:
		return reflect.MapOf(m.Type(t.Key()), m.Type(t.Elem()))
	case *types.Chan:
		return reflect.ChanOf(directions[t.Dir()], m.Type(t.Elem()))
	case *types.Signature:
		return FuncOf(mapTuple(t.Params(), m.Type), mapTuple(t.Results(), m.Type), t.Variadic())
	case *types.Struct:
		fields := make([]reflect.StructField, t.NumFields())
		for i := range fields {
			field := t.Field(i)
			fields[i] = reflect.StructField{
				Name: field.Name(), PkgPath: privateTo(field), Type: m.Type(field.Type()), Tag: reflect.StructTag(t.Tag(i)),
			}
		}
		return reflect.StructOf(fields)
	case *types.Interface:
		var methods []rtype.Method
		for method := range t.Methods() {
			methods = append(methods, m.describe(method))
		}
		return rtype.InterfaceOf(Text(t), methods)
	}
	return m.Layout(t)
}

// privateTo returns the package of an unexported name, and else "".
func privateTo(obj types.Object) string {
	if obj.Exported() {
		return ""
	}
	return obj.Pkg().Path()
}

func (m *Mapper) describe(method *types.Func) rtype.Method {
	return rtype.Method{Name: method.Name(), PkgPath: privateTo(method), Signature: m.structure(method.Type())}
}

// MethodIndex returns the place of a method in the method tables of an interface.
func MethodIndex(iface *types.Interface, method *types.Func) int {
	order := func(f *types.Func) rtype.Method { return rtype.Method{Name: f.Name(), PkgPath: privateTo(f)} }
	index := 0
	for other := range iface.Methods() {
		if rtype.CompareMethods(order(other), order(method)) < 0 {
			index++
		}
	}
	return index
}

// declare makes a type that reflect cannot: one with a name or embedded fields.
func (m *Mapper) declare(t types.Type, pkgPath string, e *entry) {
	spec := rtype.Spec{Text: textOf(t, m.Local), PkgPath: pkgPath, Layout: m.Layout(t), Comparable: types.Comparable(t)}
	spec.Kind = spec.Layout.Kind()
	switch u := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		spec.ComparesBytes = m.comparesBytes(u)
	case *types.Pointer:
		spec.Kind = reflect.Pointer
	case *types.Map:
		spec.Kind = reflect.Map
	case *types.Chan:
		spec.Kind = reflect.Chan
	case *types.Interface:
		spec.Kind = reflect.Interface
	case *types.Signature:
		spec.Kind, spec.Parameters = reflect.Func, u.Params().Len()+u.Results().Len()
	}
	onValue, onPointer := runTimeMethods(t), runTimeMethods(types.NewPointer(t))
	if spec.Kind != reflect.Interface {
		spec.Methods, spec.PointerMethods = len(onValue), len(onPointer)
	}

	shell := rtype.Declare(spec)
	e.reflected = shell.Type()
	shell.Define(m.structure(t.Underlying()))
	if u, ok := t.Underlying().(*types.Struct); ok {
		for i := range u.NumFields() {
			if u.Field(i).Embedded() {
				shell.Embed(i)
			}
		}
	}

	var methods []rtype.Method
	for _, id := range slices.Sorted(maps.Keys(onPointer)) {
		selection := onPointer[id]
		method := m.describe(selection.Obj().(*types.Func))
		method.OnPointer = m.method(selection)
		if byValue := onValue[id]; byValue != nil {
			method.OnValue = m.method(byValue)
		}
		methods = append(methods, method)
	}
	if err := shell.SetMethods(methods); err != nil {
		panic(Unsupported{err.Error()})
	}
}

// runTimeMethods returns, by Id, the methods that t's descriptor lists. Generic
// ones are left out, as the compiler leaves them out.
func runTimeMethods(t types.Type) map[string]*types.Selection {
	methods := map[string]*types.Selection{}
	for selection := range types.NewMethodSet(t).Methods() {
		if !IsGenericMethod(selection.Obj()) {
			methods[selection.Obj().Id()] = selection
		}
	}
	return methods
}

// IsGenericMethod reports whether obj is a method with type parameters of its own.
func IsGenericMethod(obj types.Object) bool {
	method, ok := obj.(*types.Func)
	return ok && method.Signature().Recv() != nil && method.Signature().TypeParams().Len() > 0
}
