package machine

import (
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// The steps here work on maps as compiled code does, but under the map's lock.

// An entryFinder finds entries by the runtime's quickest way for one type of map.
type entryFinder struct {
	t   *abi.Type
	key reflect.Kind // Int, String, or Invalid for any other
}

func (t Map) finder() entryFinder {
	e := entryFinder{t: rtype.Descriptor(t.Type)}
	if t.Type.Elem().Size() <= abi.MaxInlineElement {
		switch t.Type.Key().Kind() {
		case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64:
			e.key = reflect.Int
		case reflect.String:
			e.key = reflect.String
		default:
		}
	}
	return e
}

func (e entryFinder) access(m, key unsafe.Pointer) (unsafe.Pointer, bool) {
	switch e.key {
	case reflect.Int:
		return abi.MapAccessInt(e.t, m, *(*uint64)(key))
	case reflect.String:
		return abi.MapAccessString(e.t, m, *(*string)(key))
	default:
		return abi.MapAccess(e.t, m, key)
	}
}

func (e entryFinder) assign(m, key unsafe.Pointer) unsafe.Pointer {
	switch e.key {
	case reflect.Int:
		return abi.MapAssignInt(e.t, m, *(*uint64)(key))
	case reflect.String:
		return abi.MapAssignString(e.t, m, *(*string)(key))
	default:
		return abi.MapAssign(e.t, m, key)
	}
}

// LookupStep is result, ok = m[key], where the result has a layout.
func (t Map) LookupStep(result, ok, m, key Register, layout reflect.Type) Step {
	finder, move, zero := t.finder(), moverOf(layout), clearerOf(layout)
	return func(f *Frame) {
		defer maplock.Lock(f.pointer(m)).Unlock()
		element, found := finder.access(f.pointer(m), f.address(key))
		if found {
			move(f.address(result), element)
		} else {
			zero(f.address(result))
		}
		f.setBool(ok, found)
	}
}

// UpdateStep is m[key] = value, where the value has a layout.
func (t Map) UpdateStep(m, key, value Register, layout reflect.Type) Step {
	finder, move := t.finder(), moverOf(layout)
	return func(f *Frame) {
		defer maplock.Lock(f.pointer(m)).Unlock()
		move(finder.assign(f.pointer(m), f.address(key)), f.address(value))
	}
}

// AddStep is m[key] += value, for a float64 or a 64-bit integer. It hashes the key once.
func (t Map) AddStep(m, key, value Register) Step {
	if t.Type.Elem().Kind() == reflect.Float64 {
		return addStep[float64](t.finder(), m, key, value)
	}
	return addStep[int64](t.finder(), m, key, value)
}

func addStep[T int64 | float64](finder entryFinder, m, key, value Register) Step {
	return func(f *Frame) {
		defer maplock.Lock(f.pointer(m)).Unlock()
		*(*T)(finder.assign(f.pointer(m), f.address(key))) += *at[T](f, value)
	}
}

// DeleteStep is delete(m, key).
func (t Map) DeleteStep(m, key Register) Step {
	descriptor := rtype.Descriptor(t.Type)
	return func(f *Frame) {
		defer maplock.Lock(f.pointer(m)).Unlock()
		abi.MapDelete(descriptor, f.pointer(m), f.address(key))
	}
}

// MapIterator is the layout of the state of a range loop over a map. It starts as the map, and then zeroes.
var MapIterator = reflect.TypeFor[mapLoop]()

type mapLoop struct {
	m unsafe.Pointer
	abi.MapIterator
}

// NextStep advances a MapIterator. It sets whether there was an entry and, if so, its key and element.
func (t Map) NextStep(ok, key, element, iterator Register, keyLayout, elementLayout reflect.Type) Step {
	descriptor, moveKey, moveElement := rtype.Descriptor(t.Type), moverOf(keyLayout), moverOf(elementLayout)
	return func(f *Frame) {
		loop := at[mapLoop](f, iterator)
		defer maplock.Lock(loop.m).Unlock()
		if loop.Type == nil {
			abi.MapFirst(descriptor, loop.m, &loop.MapIterator)
		} else {
			abi.MapNext(&loop.MapIterator)
		}
		if f.setBool(ok, loop.Key != nil); loop.Key != nil {
			moveKey(f.address(key), loop.Key)
			moveElement(f.address(element), loop.Element)
		}
	}
}
