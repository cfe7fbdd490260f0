package machine

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// Printers and encoders walk a value in compiled code, which takes no map locks and
// has no bound on its stack. A map that another goroutine writes, or a value that
// contains itself, would end the process. So they are given a snapshot: the value
// with a private copy of each map that they will read. In it, a value that was put in an
// interface before its type gained a method has that method.

// A traversal says which parts of a value a printer or an encoder reads.
type traversal struct {
	// methods are interfaces such as fmt.Stringer. A value that implements one formats itself, and is not entered.
	methods []reflect.Type
	// encodes is set for an encoder, which follows all pointers and reads only exported
	// fields. fmt reads all fields, and follows only the outermost pointer.
	encodes bool
	// tag is the key of the struct tag by which "-" omits a field.
	tag string
}

// snapshot returns what to hand over in place of value. ok is false if value contains itself.
func (t *traversal) snapshot(value any) (snapshot any, ok bool) {
	if renewed := withLatestMethods(reflect.ValueOf(&value).Elem()); renewed.IsValid() {
		value = renewed.Interface()
	}
	v := reflect.ValueOf(value)
	if !v.IsValid() || !mayHoldMapOrCycle(v.Type()) {
		return value, true
	}
	w := walk{traversal: t}
	if copied := w.visit(v, true); copied.IsValid() && !w.foundCycle {
		return copied.Interface(), true
	}
	return value, !w.foundCycle
}

// withLatestMethods returns what an interface holds, under the newest descriptor of its
// type. It returns the zero Value if there is none newer, or if v is no interface.
func withLatestMethods(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface && !v.IsNil() && v.CanInterface() {
		held := v.Elem()
		if t := typemap.Latest(held.Type()); t != held.Type() && t.Implements(v.Type()) {
			return rtype.As(t, held)
		}
	}
	return reflect.Value{}
}

func mayHoldMapOrCycle(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Map, reflect.Interface:
		return true
	case reflect.Struct:
		return rtype.HasPointers(t)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return t.Elem().Kind() != reflect.String && rtype.HasPointers(t.Elem())
	}
	return false
}

// maxDepth keeps an encoder that follows a linked list from overflowing the stack.
const maxDepth = 100_000

// A walk makes one snapshot.
type walk struct {
	*traversal
	// path holds the maps, slices and pointers that lead to the value being visited.
	path       map[reference]bool
	foundCycle bool
}

type reference struct {
	address unsafe.Pointer
	length  int
	t       reflect.Type
}

// visit returns a copy of v with its maps copied too, or the zero Value if v can serve as it is.
func (w *walk) visit(v reflect.Value, outermost bool) reflect.Value {
	if w.foundCycle || !v.IsValid() || !mayHoldMapOrCycle(v.Type()) {
		return reflect.Value{}
	}
	if v.Kind() == reflect.Interface {
		renewed := withLatestMethods(v)
		if !renewed.IsValid() {
			return w.visit(v.Elem(), false)
		}
		if copied := w.visit(renewed, false); copied.IsValid() {
			return copied
		}
		return renewed
	}
	if v.CanInterface() && w.formatsItself(v.Type()) || w.encodes && v.CanAddr() && w.formatsItself(reflect.PointerTo(v.Type())) {
		return reflect.Value{}
	}
	switch v.Kind() {
	case reflect.Struct:
		return w.visitFields(v)
	case reflect.Array:
		return w.visitElements(v)
	}
	if v.IsNil() || v.Kind() == reflect.Pointer && !w.encodes && (!outermost || !isComposite(v.Type().Elem().Kind())) {
		return reflect.Value{}
	}

	self := reference{address: v.UnsafePointer(), t: v.Type()}
	if v.Kind() == reflect.Slice {
		self.length = v.Len()
	}
	if w.foundCycle = w.path[self]; w.foundCycle {
		return reflect.Value{}
	}
	if w.encodes && len(w.path) == maxDepth {
		panic(runtimeError(fmt.Sprintf("cannot encode a value that is nested more than %d deep: keep a long list in a slice", maxDepth)))
	}
	if w.path == nil {
		w.path = map[reference]bool{}
	}
	w.path[self] = true
	defer delete(w.path, self)

	var copied reflect.Value
	switch v.Kind() {
	case reflect.Map:
		return w.copyMap(v)
	case reflect.Slice:
		copied = w.visitElements(v)
	default:
		if target := w.visit(v.Elem(), false); target.IsValid() {
			copied = reflect.New(v.Type().Elem())
			copied.Elem().Set(target)
			copied = rtype.As(v.Type(), copied)
		}
	}
	if copied.IsValid() && w.encodes && w.mustStayInPlace(v.Type().Elem()) {
		return reflect.Value{}
	}
	return copied
}

func isComposite(kind reflect.Kind) bool {
	return kind == reflect.Struct || kind == reflect.Array || kind == reflect.Slice || kind == reflect.Map
}

func (w *walk) formatsItself(t reflect.Type) bool {
	return t.NumMethod() > 0 && slices.ContainsFunc(w.methods, t.Implements)
}

// mustStayInPlace reports whether an encoder calls a method with the address of a part
// of a t. Given a copy, that method could wait for ever on a copy of a held lock.
func (w *walk) mustStayInPlace(t reflect.Type) bool {
	if w.formatsItself(t) {
		return false
	}
	if t.Name() != "" && w.formatsItself(reflect.PointerTo(t)) {
		return true
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if w.reads(field) && w.mustStayInPlace(field.Type) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Array && w.mustStayInPlace(t.Elem())
}

func (w *walk) reads(field reflect.StructField) bool {
	return !w.encodes || (field.IsExported() || field.Anonymous && w.tag != "") && field.Tag.Get(w.tag) != "-"
}

func (w *walk) visitFields(v reflect.Value) (copied reflect.Value) {
	for i := range v.NumField() {
		if w.encodes && !w.reads(v.Type().Field(i)) {
			continue
		}
		if part := w.visit(v.Field(i), false); part.IsValid() {
			if !copied.IsValid() {
				copied = shallowCopy(v)
			}
			exposed(copied.Field(i)).Set(part)
		}
	}
	return copied
}

func (w *walk) visitElements(v reflect.Value) (copied reflect.Value) {
	if v.Kind() == reflect.Slice {
		v = v.Slice(0, v.Len()) // another goroutine may append to the variable meanwhile
	}
	for i := range v.Len() {
		if part := w.visit(v.Index(i), false); part.IsValid() {
			if !copied.IsValid() {
				copied = shallowCopy(v)
			}
			copied.Index(i).Set(part)
		}
	}
	return copied
}

func (w *walk) copyMap(m reflect.Value) reflect.Value {
	copied := reflect.MakeMap(m.Type())
	for key, element := range maplock.Entries(m) {
		if part := w.visit(element, false); part.IsValid() {
			element = part
		}
		if renewed := withLatestMethods(key); renewed.IsValid() {
			key = renewed
		}
		copied.SetMapIndex(exposed(key), exposed(element))
	}
	return copied
}

// shallowCopy copies a struct, an array, or a slice with its elements.
func shallowCopy(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Slice {
		return reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), exposed(v))
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(exposed(v))
	return copied
}

// exposed returns v without the restrictions on what is reached through an unexported field.
func exposed(v reflect.Value) reflect.Value { return rtype.As(v.Type(), v) }
