package machine

import (
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// dynamicType returns the type of what v holds, or nil. hasMethods says whether
// v's own interface type has any.
func dynamicType(v rtype.Interface, hasMethods bool) reflect.Type {
	switch {
	case v.Table == nil:
		return nil
	case hasMethods:
		return rtype.Concrete(v.Table)
	}
	return rtype.FromWord(v.Table)
}

// TableOf returns a helper that gives the method table (itab) of a concrete type for
// an interface, with the methods that later cells have added. If a later cell has
// removed a method that the interface needs, it gives the original table.
func TableOf(iface, concrete *typemap.Ref, original unsafe.Pointer) func() unsafe.Pointer {
	return func() unsafe.Pointer {
		if table := rtype.Table(iface.Type(), concrete.Type(), true); table != nil {
			return table
		}
		return original
	}
}

// ChangeInterface returns a helper that converts to another interface type,
// which the checker has found to be implemented.
func ChangeInterface(hasMethods bool, to *typemap.Ref) func(rtype.Interface) rtype.Interface {
	return func(v rtype.Interface) rtype.Interface {
		if found := dynamicType(v, hasMethods); found != nil {
			v.Table = findTable(to.Type(), found, false)
		}
		return v
	}
}

func findTable(iface, found reflect.Type, canFail bool) unsafe.Pointer {
	if latest := typemap.Latest(found); latest != found {
		if table := rtype.Table(iface, latest, true); table != nil {
			return table
		}
	}
	return rtype.Table(iface, found, canFail)
}

// TypeAssert returns a helper for v.(T). It has two results if the assertion
// may fail without a panic.
func TypeAssert(helper reflect.Type, from reflect.Type, to *typemap.Ref) reflect.Value {
	layout, canFail, hasMethods := helper.Out(0), helper.NumOut() == 2, from.NumMethod() > 0
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		v := (*rtype.Interface)(rtype.Address(operands[0]))
		found, wanted := dynamicType(*v, hasMethods), to.Type()
		var address unsafe.Pointer // of the result
		switch {
		case found == nil:
		case wanted.Kind() == reflect.Interface:
			if v.Table = findTable(wanted, found, canFail); v.Table != nil {
				address = unsafe.Pointer(v)
			}
		case typemap.Latest(found) != wanted:
		case rtype.IsDirect(wanted):
			address = unsafe.Pointer(&v.Data)
		default:
			address = v.Data
		}
		switch {
		case address != nil:
			return []reflect.Value{rtype.At(layout, address), reflect.ValueOf(true)}[:helper.NumOut()]
		case canFail:
			return []reflect.Value{reflect.Zero(layout), reflect.ValueOf(false)}
		case wanted.Kind() == reflect.Interface:
			panic(rtype.AssertionError(nil, found, wanted)) // the runtime does not name it
		}
		panic(rtype.AssertionError(from, found, wanted))
	})
}

// InterfacesEqual returns a helper that compares two values of one interface type.
func InterfacesEqual(hasMethods bool) func(a, b rtype.Interface) bool {
	asAny := func(v rtype.Interface) any {
		if found := dynamicType(v, hasMethods); found != nil {
			v.Table = rtype.Word(typemap.Latest(found))
		}
		return v.Any()
	}
	return func(a, b rtype.Interface) bool { return asAny(a) == asAny(b) }
}

// Equal returns a helper that compares two structs or arrays of type t.
func Equal(helper, t reflect.Type) reflect.Value {
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		return []reflect.Value{reflect.ValueOf(rtype.As(t, operands[0]).Interface() == rtype.As(t, operands[1]).Interface())}
	})
}
