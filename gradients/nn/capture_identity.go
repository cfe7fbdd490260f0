package nn

// This file tells which of a model's layers a call belongs to. Mostly the receiver's address does. But a
// layer with no fields has no address of its own, and a method that takes its receiver by value sees a copy.

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/model/walk"
)

// A census has all the values of a model that may be layers, by their types, whether or not they were asked for.
type census map[reflect.Type][]resident

type resident struct {
	path    string
	address unsafe.Pointer
}

func (c census) add(root reflect.Value, prefix string) {
	walk.Model(walk.Node{Value: root}, func(at *walk.Place) bool {
		path := func() string { return strings.Trim(prefix+"."+at.Path, ".") }
		switch t, kind := at.Type(), at.Kind(); {
		case at.First != nil && (kind == reflect.Pointer || kind == reflect.Slice) && t.Elem().Size() == 0:
			c.add(at.Value, path()) // it only looks shared
		case t.PkgPath() != "" && kind != reflect.Interface:
			c[t] = append(c[t], resident{path(), at.Addr().UnsafePointer()})
		}
		return true
	})
}

// twins returns the paths of two of the model's layers that equal the value at an address, or nil if there are not two.
func (c census) twins(t reflect.Type, address unsafe.Pointer) []string {
	var first *resident
	for i, r := range c[t] {
		switch {
		case !identical(t, r.address, address):
		case first == nil:
			first = &c[t][i]
		case first.address != r.address || t.Size() == 0:
			return []string{first.path, r.path}
		}
	}
	return nil
}

// isTwin reports whether the calls of the layer at a place would look like those of another.
func (c census) isTwin(at *walk.Place) bool {
	_, byValue := at.Type().MethodByName("Forward")
	return (byValue || at.Type().Size() == 0) && c.twins(at.Type(), at.Addr().UnsafePointer()) != nil
}

// identify returns the target that was called with the receiver at an address, or nil.
// If that cannot be known, it notes why in the target that it may have been.
func (c *capture) identify(t reflect.Type, address unsafe.Pointer, isCopy bool) *target {
	layer := c.find(t, address, isCopy)
	if layer == nil && !isCopy {
		// A loop over a slice of structs calls copies of them.
		i := slices.IndexFunc(c.targets[t], func(l *target) bool { return l.inline && identical(t, l.value.Addr().UnsafePointer(), address) })
		if i < 0 || slices.ContainsFunc(c.census[t], func(r resident) bool { return r.address == address }) {
			return nil
		}
		layer, isCopy = c.targets[t][i], true
		if variables, _ := named.OfModel("Capture", []any{layer.value.Addr().Interface()}); len(variables) == 0 {
			layer.copied = true // or it is another model's, with the same settings
			return nil
		}
	}
	if layer != nil && (isCopy || t.Size() == 0) {
		if twins := c.census.twins(t, address); twins != nil {
			layer.twins = twins
			return nil
		}
	}
	return layer
}

// find returns the target at an address, or the one of which a copy is there, or nil.
func (c *capture) find(t reflect.Type, address unsafe.Pointer, isCopy bool) *target {
	for _, layer := range c.targets[t] {
		if own := layer.value.Addr().UnsafePointer(); own == address || isCopy && identical(t, own, address) {
			return layer
		}
	}
	return nil
}

// identical reports whether two values of a type have the same bits, apart from padding.
func identical(t reflect.Type, a, b unsafe.Pointer) bool {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Type.Size() > 0 && !identical(field.Type, unsafe.Add(a, field.Offset), unsafe.Add(b, field.Offset)) {
				return false
			}
		}
		return true
	case reflect.Array:
		for offset := uintptr(0); offset < t.Size(); offset += t.Elem().Size() {
			if !identical(t.Elem(), unsafe.Add(a, offset), unsafe.Add(b, offset)) {
				return false
			}
		}
		return true
	}
	return bytes.Equal(unsafe.Slice((*byte)(a), t.Size()), unsafe.Slice((*byte)(b), t.Size()))
}
