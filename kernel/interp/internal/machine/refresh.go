package machine

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// RefreshInterfaces gives values that are already in interfaces the methods that
// their types have gained since. Compiled code would go on seeing the old descriptor
// (see typemap.Ref). The code takes a func(...any), and calls it with pointers to the
// variables to search from.
func (c *Code) RefreshInterfaces() {
	search := func(pointers ...any) {
		r := refresher{seen: map[any]bool{}, queue: append(boxedKeys.alive(), reflect.ValueOf(pointers))}
		for len(r.queue) > 0 {
			next := r.queue[len(r.queue)-1]
			r.queue = r.queue[:len(r.queue)-1]
			r.follow(next)
		}
	}
	c.CallWith(search)
}

// boxedKeys lists the maps whose keys hold interfaces. A key's hash depends on its
// descriptor, so they must be refreshed even if no variable leads to them.
var boxedKeys mapList

// A mapList keeps none of its maps alive.
type mapList struct {
	mutex sync.Mutex
	maps  []weakMap
}

type weakMap struct {
	weak.Pointer[byte]
	t reflect.Type
}

func (l *mapList) add(m reflect.Value) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.maps) == cap(l.maps) {
		l.maps = slices.DeleteFunc(l.maps, func(w weakMap) bool { return w.Value() == nil })
		l.maps = slices.Grow(l.maps, len(l.maps)) // so that it is seldom searched
	}
	l.maps = append(l.maps, weakMap{weak.Make((*byte)(m.UnsafePointer())), m.Type()})
}

func (l *mapList) alive() (maps []reflect.Value) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, w := range l.maps {
		if m := w.Value(); m != nil {
			maps = append(maps, rtype.Direct(w.t, unsafe.Pointer(m)))
		}
	}
	return maps
}

func holdsInterface(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return holdsInterface(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field reflect.StructField) bool { return holdsInterface(field.Type) })
	default:
		return t.Kind() == reflect.Interface
	}
}

// typeOfTypes is what a reflect.Type holds. One that stands for an old descriptor is refreshed too.
var typeOfTypes = reflect.TypeOf(reflect.TypeFor[int]())

// A refresher searches for interfaces. Its queue has the pointers, slices, maps, channels
// and functions that are yet to be followed.
type refresher struct {
	seen  map[any]bool
	queue []reflect.Value
}

// visit updates the interfaces in an addressable value, and reports whether it wrote to it.
func (r *refresher) visit(v reflect.Value) (changed bool) {
	t := v.Type()
	if !rtype.HasPointers(t) {
		return false
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func:
		v = v.Convert(t) // reads it once, since a goroutine may assign to it
		key := [3]any{*(*unsafe.Pointer)(rtype.Address(v)), t}
		if v.Kind() == reflect.Slice {
			key[2] = v.Len()
		}
		if !v.IsNil() && !r.seen[key] && (v.Kind() == reflect.Map || v.Kind() == reflect.Func || rtype.HasPointers(t.Elem())) {
			r.seen[key], r.queue = true, append(r.queue, v)
		}
	case reflect.Array:
		for i := range v.Len() {
			changed = r.visit(v.Index(i)) || changed
		}
	case reflect.Struct:
		if t == reflect.TypeFor[sync.Map]() {
			r.visitSyncMap((*sync.Map)(rtype.Address(v)))
		}
		isOpen := hasOpenFields(t)
		for i := range v.NumField() {
			if isOpen || isFixedInContext(t, i) {
				changed = r.visit(rtype.As(t.Field(i).Type, v.Field(i))) || changed
			}
		}
	case reflect.Interface:
		words := (*rtype.Interface)(rtype.Address(v))
		was := *words
		found := dynamicType(was, t.NumMethod() > 0)
		if found == nil {
			return false
		}
		if found == typeOfTypes {
			held := rtype.FromWord(was.Data)
			return latest(held) != held && atomic.CompareAndSwapPointer(&words.Data, was.Data, rtype.Word(latest(held)))
		}
		if rtype.IsDirect(found) {
			r.visit(rtype.At(found, unsafe.Pointer(&was.Data)))
		} else {
			r.visit(rtype.At(found, was.Data))
		}
		if now := latest(found); now != found {
			table := rtype.Table(t, now, true)
			return table != nil && atomic.CompareAndSwapPointer(&words.Table, was.Table, table)
		}
	}
	return changed
}

// hasOpenFields reports whether a struct may be searched. Most packages may be writing their fields under locks
// of their own. These only hold what a cell has put there: its own types, layers, containers and errors.
func hasOpenFields(t reflect.Type) bool {
	path := t.PkgPath()
	return path == "" || path == typemap.CellPackage || strings.HasSuffix(path, "/gradients/nn") || strings.HasPrefix(path, "container/") ||
		t == reflect.TypeFor[atomic.Value]() || reflect.PointerTo(t).Implements(reflect.TypeFor[error]())
}

// isFixedInContext reports whether a field is a context's key, value or parent, which never change.
func isFixedInContext(t reflect.Type, field int) bool {
	return t.PkgPath() == "context" && (t.Name() == "valueCtx" || t.Field(field).Anonymous)
}

// visitSyncMap files each entry under its key's new descriptor, by which cells will look for it.
func (r *refresher) visitSyncMap(m *sync.Map) {
	for oldKey, element := range m.Range {
		key := oldKey
		if keyChanged := r.visit(reflect.ValueOf(&key).Elem()); r.visit(reflect.ValueOf(&element).Elem()) || keyChanged {
			if m.Store(key, element); key != oldKey {
				m.Delete(oldKey)
			}
		}
	}
}

func (r *refresher) follow(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		r.visit(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			r.visit(v.Index(i))
		}
	case reflect.Chan:
		r.visit(rtype.At(reflect.SliceOf(v.Type().Elem()), unsafe.Pointer(new(abi.ChannelBuffer(v.UnsafePointer())))))
	case reflect.Func:
		if function := rtype.FuncPointer(v); abi.IsCallback(function) {
			r.followClosure((*closure)(function))
		}
	case reflect.Map:
		for oldKey, oldElement := range maplock.Entries(v) {
			key, element := reflect.New(oldKey.Type()).Elem(), reflect.New(oldElement.Type()).Elem()
			key.Set(oldKey)
			element.Set(oldElement)
			if keyChanged := r.visit(key); r.visit(element) || keyChanged {
				lock := maplock.Lock(v.UnsafePointer())
				v.SetMapIndex(oldKey, reflect.Value{})
				v.SetMapIndex(key, element)
				lock.Unlock()
			}
		}
	}
}

func (r *refresher) followClosure(c *closure) {
	if c.code == nil {
		return
	}
	for i, t := range c.code.Holders {
		switch {
		case t == nil:
		case c.code.Captured[i] == typemap.Pointer:
			r.visit(rtype.At(t, unsafe.Pointer(&c.captured[i])))
		default:
			r.visit(rtype.At(t, c.captured[i]))
		}
	}
}

// latest is typemap.Latest, also for a type such as []T that no cell has used since T changed.
func latest(t reflect.Type) reflect.Type {
	if t = typemap.Latest(t); t.Name() != "" {
		return t
	}
	switch t.Kind() {
	case reflect.Pointer:
		return reflect.PointerTo(latest(t.Elem()))
	case reflect.Slice:
		return reflect.SliceOf(latest(t.Elem()))
	case reflect.Array:
		return reflect.ArrayOf(t.Len(), latest(t.Elem()))
	case reflect.Map:
		return reflect.MapOf(latest(t.Key()), latest(t.Elem()))
	}
	return t
}
