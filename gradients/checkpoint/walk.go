package checkpoint

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A place is a field or an element in a model. Unlike nn's walk, which finds each variable
// once, this one meets every place that leads to a thing, and can write there.
type place struct {
	key string
	// value can be set. It is a copy if the place is in a map or an interface, and commit then writes
	// it back. commit is nil if there is nothing to write to, as in a model that is passed by value.
	value  reflect.Value
	commit func()
	// owner is the user's package whose type holds the place. It is empty within a library's type.
	owner string
	// excluded is set by the tag `checkpoint:"-"`.
	excluded bool
}

// A reference identifies a pointer, a map or a slice.
type reference struct {
	address unsafe.Pointer
	of      reflect.Type
	length  int
}

func referenceOf(v reflect.Value) (ref reference, ok bool) {
	if kind := v.Kind(); kind != reflect.Pointer && kind != reflect.Map && kind != reflect.Slice || v.IsNil() {
		return ref, false
	}
	if ref = (reference{address: v.UnsafePointer(), of: v.Type()}); v.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	return ref, true
}

type walker struct {
	// visit reports whether to go into a place. The walk goes into what is shared only once.
	visit func(place) bool
	// names has the keys of variables, which may be the keys of a map.
	names map[*tensor.Tensor]string
	root  string
	seen  map[reference]bool
}

// walkModel visits the places of the part of a state with a name.
func (w walker) walkModel(name string, model any) {
	w.root, w.seen = name, map[reference]bool{}
	w.walk(place{key: name, value: copyOf(reflect.ValueOf(model)), owner: "main"})
}

func copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func inPlace() {}

func (w *walker) walk(at place) {
	v := at.value
	if !w.visit(at) || v.Type() == tensorType {
		return
	}
	if ref, ok := referenceOf(v); ok {
		if w.seen[ref] {
			return
		}
		w.seen[ref] = true
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		w.walkStruct(at)
	case kind == reflect.Pointer && !v.IsNil():
		w.walk(place{key: at.key, value: v.Elem(), commit: inPlace, owner: at.owner})
	case kind == reflect.Interface && !v.IsNil():
		inner := place{key: at.key, value: copyOf(v.Elem()), owner: at.owner}
		if at.commit != nil {
			inner.commit = func() { v.Set(inner.value); at.commit() }
		}
		w.walk(inner)
	case (kind == reflect.Slice || kind == reflect.Array) && !isScalar(v.Type().Elem()):
		if kind == reflect.Slice {
			at.commit = inPlace
		}
		for i := range v.Len() {
			w.walk(place{key: pathOf(at.key, strconv.Itoa(i)), value: v.Index(i), commit: at.commit, owner: at.owner})
		}
	case kind == reflect.Map && !isScalar(v.Type().Elem()):
		w.walkMap(at)
	}
}

func (w *walker) walkMap(at place) {
	name := func(key reflect.Value) string {
		if x, ok := key.Interface().(*tensor.Tensor); ok && w.names[x] != "" {
			return w.names[x]
		}
		return fmt.Sprint(key)
	}
	type entry struct{ key, element reflect.Value }
	var entries []entry
	for key, element := range maplock.Entries(at.value) {
		entries = append(entries, entry{key, copyOf(element)})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.key.CanInt() { // as nn does, so that both find what is shared under one path
			return cmp.Compare(a.key.Int(), b.key.Int())
		}
		return cmp.Compare(name(a.key), name(b.key))
	})
	for _, e := range entries {
		w.walk(place{key: pathOf(at.key, name(e.key)), value: e.element, commit: func() { at.value.SetMapIndex(e.key, e.element) }, owner: at.owner})
	}
}

var (
	nnPackage   = reflect.TypeFor[nn.Mode]().PkgPath()
	thisPackage = reflect.TypeFor[place]().PkgPath()
	module      = strings.TrimSuffix(nnPackage, "gradients/nn")
)

func (w *walker) walkStruct(at place) {
	t, owner := at.value.Type(), ""
	switch pkg := t.PkgPath(); {
	case pkg == nnPackage:
	case strings.HasPrefix(pkg, module) && pkg != thisPackage:
		return // an optimiser, a tape, a Dataset and their kin hold nothing of the model's
	case pkg == "":
		owner = at.owner
	case pkg == "main" || pkg == at.owner || at.key == w.root || isLayer(t):
		owner = pkg
	}
	for i := range t.NumField() {
		field := t.Field(i)
		inner := place{key: pathOf(at.key, field.Name), value: fieldOf(at.value, i), commit: at.commit, owner: owner, excluded: isExcluded(field)}
		switch {
		case field.Name == "_":
		case t.PkgPath() != nnPackage:
			w.walk(inner)
		case t == reflect.TypeFor[nn.SequentialLayer]():
			inner.key = at.key // "0.Weight", as in PyTorch
			w.walk(inner)
		case t == reflect.TypeFor[nn.FuncLayer]() && field.Type == reflect.TypeFor[[]any]():
			// These are copies of what the function has captured, so setting one would not reach it.
			for i := range inner.value.Len() {
				w.walk(place{key: pathOf(at.key, strconv.Itoa(i)), value: inner.value.Index(i), owner: "main"})
			}
		case field.IsExported():
			w.walk(inner)
		}
	}
}

func isExcluded(field reflect.StructField) bool { return field.Tag.Get("checkpoint") == "-" }

// isLayer reports whether a struct is part of a model, unlike a mutex, a file or a logger that a model may hold too.
func isLayer(t reflect.Type) bool {
	layer := reflect.TypeFor[nn.Layer]()
	for field := range t.Fields() {
		held := field.Type
		if held.Kind() == reflect.Slice {
			held = held.Elem()
		}
		if held == tensorType || held.Implements(layer) {
			return true
		}
	}
	return reflect.PointerTo(t).Implements(layer)
}
