package machine

import (
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// Invalidate drops the code's body, and with it the variables that the body
// refers to. Calls then run recompile first, which must call Replace or fail. Its
// error becomes a panic of the call. Calls that are running are not affected.
func (c *Code) Invalidate(recompile func() error) {
	stub := reflect.MakeFunc(reflect.TypeFor[func()](), func(arguments []reflect.Value) []reflect.Value {
		if err := recompile(); err != nil {
			panic(err)
		}
		return c.loadBody()(arguments)
	})
	c.setCompile(func() (reflect.Value, error) { return stub, nil })
}

// Replace gives the code the body of another, which has the same captured
// variables, parameters and results. Every function value made from it follows.
func (c *Code) Replace(other *Code) { c.setCompile(other.Compile) }

func (c *Code) setCompile(compile func() (reflect.Value, error)) {
	compiled.Lock()
	defer compiled.Unlock()
	c.Compile = compile
	c.body.Store(nil)
}

// RefreshInterfaces gives values that are already in interfaces the methods that
// their types have gained since. Compiled code would go on seeing the old descriptor
// (see typemap.Ref). The code takes a func(...any), and calls it with pointers to the
// variables to search from.
func (c *Code) RefreshInterfaces() {
	search := func(pointers ...any) {
		r := refresher{seen: map[any]bool{}, queue: []reflect.Value{reflect.ValueOf(pointers)}}
		for len(r.queue) > 0 {
			next := r.queue[len(r.queue)-1]
			r.queue = r.queue[:len(r.queue)-1]
			r.follow(next)
		}
	}
	c.call(nil, pointerResult(rtype.FuncPointer(reflect.ValueOf(search))))
}

// A refresher searches for interfaces. Its queue has the pointers, slices and maps
// that are yet to be followed.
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
	case reflect.Pointer, reflect.Slice, reflect.Map:
		v = v.Convert(t) // reads it once, since a goroutine may assign to it
		key := [3]any{v.UnsafePointer(), t}
		if v.Kind() == reflect.Slice {
			key[2] = v.Len()
		}
		if !v.IsNil() && !r.seen[key] && (v.Kind() == reflect.Map || rtype.HasPointers(t.Elem())) {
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
		// Other packages may be writing their fields under locks of their own.
		path := t.PkgPath()
		isOpen := path == "" || path == typemap.CellPackage || strings.HasSuffix(path, "/gradients/nn") || strings.HasPrefix(path, "container/")
		for i := range v.NumField() {
			if isOpen || path == "context" && (t.Name() == "valueCtx" || t.Field(i).Anonymous) {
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
