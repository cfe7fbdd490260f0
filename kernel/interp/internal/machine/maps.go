package machine

import (
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/internal/system/maplock"
	generics "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// mapOverrides covers reflect.DeepEqual, which must not see a map while it is written.
func mapOverrides() map[string]any {
	return map[string]any{
		genericsPrefix + "CloneMap": cloneMap,
		"reflect.DeepEqual": func(a, b any) (equal bool) {
			maplock.WithAll(func() { equal = reflect.DeepEqual(a, b) })
			return equal
		},
	}
}

func cloneMap(m any) any {
	v := reflect.ValueOf(m)
	const slotsForEachEntry = 3 // at most, just after a map has grown
	Reserve(slotsForEachEntry*maplock.Len(v), v.Type().Key().Size()+v.Type().Elem().Size())
	clone := generics.CloneMap(m)
	if holdsInterface(v.Type().Key()) {
		boxedKeys.add(reflect.ValueOf(clone))
	}
	return clone
}

// A Map makes the helpers for one map type. The first operand of each is the map.
type Map struct{ Type reflect.Type }

func (t Map) at(m unsafe.Pointer) reflect.Value { return rtype.Direct(t.Type, m) }

// Make returns the helper for make.
func (t Map) Make() func(size int) unsafe.Pointer {
	// Past this a map grows a little at a time, and so can be interrupted before memory runs out.
	largestHint := 4 * LargeAllocation / int(t.Type.Key().Size()+t.Type.Elem().Size()+1)
	hasBoxedKeys := holdsInterface(t.Type.Key())
	return func(size int) unsafe.Pointer {
		m := reflect.MakeMapWithSize(t.Type, min(max(size, 0), largestHint))
		if hasBoxedKeys {
			boxedKeys.add(m)
		}
		return m.UnsafePointer()
	}
}

// Len returns the helper for len.
func (t Map) Len() func(unsafe.Pointer) int {
	return func(m unsafe.Pointer) int { return maplock.Len(t.at(m)) }
}

// Clear returns the helper for clear.
func (t Map) Clear() func(unsafe.Pointer) {
	return func(m unsafe.Pointer) {
		defer maplock.Lock(m).Unlock()
		t.at(m).Clear()
	}
}

// Lookup returns the helper for m[key], with one result or two.
func (t Map) Lookup(helper reflect.Type) reflect.Value {
	key, layout, results := t.Type.Key(), helper.Out(0), helper.NumOut()
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		m := operands[0].UnsafePointer()
		defer maplock.Lock(m).Unlock()
		if found := t.at(m).MapIndex(rtype.As(key, operands[1])); found.IsValid() {
			return []reflect.Value{rtype.As(layout, found), reflect.ValueOf(true)}[:results]
		}
		return []reflect.Value{reflect.Zero(layout), reflect.ValueOf(false)}[:results]
	})
}

// Update returns the helper for m[key] = value or, if it takes no value, for delete.
func (t Map) Update(helper reflect.Type) reflect.Value {
	key, element := t.Type.Key(), t.Type.Elem()
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		var value reflect.Value
		if len(operands) == 3 {
			value = rtype.As(element, operands[2])
		}
		m := operands[0].UnsafePointer()
		defer maplock.Lock(m).Unlock()
		t.at(m).SetMapIndex(rtype.As(key, operands[1]), value)
		return nil
	})
}

type mapIterator struct {
	m unsafe.Pointer
	*reflect.MapIter
}

// Range returns the helper that starts a range loop.
func (t Map) Range() func(unsafe.Pointer) unsafe.Pointer {
	return func(m unsafe.Pointer) unsafe.Pointer { return unsafe.Pointer(&mapIterator{m, t.at(m).MapRange()}) }
}

// NextInMap returns the helper that advances what Range returned, and gives
// whether there was an entry, its key and its value.
func NextInMap(helper reflect.Type) reflect.Value {
	key, element := helper.Out(1), helper.Out(2)
	return reflect.MakeFunc(helper, func(operands []reflect.Value) []reflect.Value {
		iterator := (*mapIterator)(operands[0].UnsafePointer())
		defer maplock.Lock(iterator.m).Unlock()
		if !iterator.Next() {
			return []reflect.Value{reflect.ValueOf(false), reflect.Zero(key), reflect.Zero(element)}
		}
		return []reflect.Value{reflect.ValueOf(true), rtype.As(key, iterator.Key()), rtype.As(element, iterator.Value())}
	})
}
