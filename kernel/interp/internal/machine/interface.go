package machine

import (
	"cmp"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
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
	type known struct {
		iface, concrete reflect.Type
		table           unsafe.Pointer
	}
	var last atomic.Pointer[known]
	return func() unsafe.Pointer {
		k := last.Load()
		if k == nil || rtype.Word(k.iface) != rtype.Word(iface.Type()) || rtype.Word(k.concrete) != rtype.Word(concrete.Type()) {
			k = &known{iface: iface.Type(), concrete: concrete.Type()}
			k.table = cmp.Or(rtype.Table(k.iface, k.concrete, true), original)
			last.Store(k)
		}
		return k.table
	}
}

// smallWords is what an interface that holds a small number points to, as in compiled code.
var smallWords = func() (words [256]uint64) {
	for i := range words {
		words[i] = uint64(i)
	}
	return words
}()

// A Boxing makes interfaces of values of a layout.
type Boxing struct {
	Layout reflect.Type
	// IsDirect is set if a value is itself the interface's data word.
	IsDirect bool
	Table    func() unsafe.Pointer
}

// Helper boxes the value at an address, since it may be too large to pass.
func (b Boxing) Helper(value unsafe.Pointer) rtype.Interface {
	if b.IsDirect {
		return rtype.Interface{Table: b.Table(), Data: *(*unsafe.Pointer)(value)}
	}
	t := rtype.Descriptor(b.Layout)
	box := abi.New(t)
	abi.Move(t, box, value)
	return rtype.Interface{Table: b.Table(), Data: box}
}

// Step is Helper for bytecode.
func (b Boxing) Step(result, value Register) Step {
	t, move := rtype.Descriptor(b.Layout), moverOf(b.Layout)
	isWord := b.Layout.Size() == WordSize && !rtype.HasPointers(b.Layout)
	return func(f *Frame) {
		var data unsafe.Pointer
		switch {
		case b.IsDirect:
			data = f.pointer(value)
		case isWord && *at[uint](f, value) < uint(len(smallWords)):
			data = unsafe.Pointer(&smallWords[*at[uint](f, value)])
		default:
			data = abi.New(t)
			move(data, f.address(value))
		}
		*at[rtype.Interface](f, result) = rtype.Interface{Table: b.Table(), Data: data}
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
	layout, a := helper.Out(0), newAssertion(from, to, helper.NumOut() == 2)
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		result := reflect.New(layout)
		ok := a.run(result.UnsafePointer(), *(*rtype.Interface)(rtype.Address(operands[0])), moverOf(layout))
		return []reflect.Value{result.Elem(), reflect.ValueOf(ok)}[:helper.NumOut()]
	})
}

// TypeAssertStep is TypeAssert for bytecode.
func TypeAssertStep(result, ok, operand Register, layout, from reflect.Type, to *typemap.Ref, canFail bool) Step {
	a, move, zero := newAssertion(from, to, canFail), moverOf(layout), clearerOf(layout)
	isCase := canFail && layout != typemap.Interface
	return func(f *Frame) {
		v := *at[rtype.Interface](f, operand)
		// Most cases of a type switch fail, and that takes one comparison.
		fails := isCase && v.Table != nil && a.typeWord(v) != rtype.Word(to.Type()) && !to.Replaced()
		holds := !fails && a.run(f.address(result), v, move)
		if f.setBool(ok, holds); !holds {
			zero(f.address(result))
		}
	}
}

// An assertion is v.(T).
type assertion struct {
	from                reflect.Type
	to                  *typemap.Ref
	hasMethods, canFail bool
}

func newAssertion(from reflect.Type, to *typemap.Ref, canFail bool) *assertion {
	return &assertion{from, to, from.NumMethod() > 0, canFail}
}

// typeWord returns the descriptor of what v, which is not nil, holds.
func (a *assertion) typeWord(v rtype.Interface) unsafe.Pointer {
	if a.hasMethods {
		return unsafe.Pointer((*abi.Itab)(v.Table).Concrete)
	}
	return v.Table
}

// run reports whether v holds a T, and if so writes that to result.
func (a *assertion) run(result unsafe.Pointer, v rtype.Interface, move mover) bool {
	wanted := a.to.Type()
	if v.Table != nil && a.typeWord(v) == rtype.Word(wanted) {
		return unbox(result, v, wanted, move)
	}
	found := dynamicType(v, a.hasMethods)
	toInterface := reflect.Kind(rtype.Descriptor(wanted).Kind) == reflect.Interface
	switch {
	case found == nil:
	case toInterface:
		if v.Table = findTable(wanted, found, a.canFail); v.Table != nil {
			*(*rtype.Interface)(result) = v
			return true
		}
	case typemap.Latest(found) == wanted:
		return unbox(result, v, wanted, move)
	}
	switch {
	case a.canFail:
		return false
	case toInterface:
		panic(rtype.AssertionError(nil, found, wanted)) // the runtime does not name it
	}
	panic(rtype.AssertionError(a.from, found, wanted))
}

func unbox(result unsafe.Pointer, v rtype.Interface, t reflect.Type, move mover) (ok bool) {
	if rtype.IsDirect(t) {
		*(*unsafe.Pointer)(result) = v.Data
	} else {
		move(result, v.Data)
	}
	return true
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

// EqualStep is Equal for bytecode.
func EqualStep(result, x, y Register, t reflect.Type) Step {
	descriptor := rtype.Descriptor(t)
	return func(f *Frame) { f.setBool(result, descriptor.Equal(f.address(x), f.address(y))) }
}
