package nn

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// Params returns a model's trainable variables, once each, in the order of its
// fields, elements and sorted keys. Unexported fields count too. A variable that
// has no name is named by its path, such as "Blocks.0.Weight".
func Params(model any) []*tensor.Tensor {
	var params []*tensor.Tensor
	eachVariable(model, func(path string, v *tensor.Tensor) {
		if !v.Trainable() {
			return
		}
		if v.Name() == "" {
			v.SetName(path)
		}
		params = append(params, v)
	})
	return params
}

// eachVariable calls visit for each variable in a model, with the first path that leads to it.
func eachVariable(model any, visit func(path string, v *tensor.Tensor)) {
	w := walker{visit: visit, seen: map[reference]bool{}}
	w.walk("", reflect.ValueOf(model))
}

type walker struct {
	visit func(string, *tensor.Tensor)
	seen  map[reference]bool
}

// A reference identifies a pointer, a map or a slice, any of which can close a cycle.
type reference struct {
	address unsafe.Pointer
	of      reflect.Type
	length  int
}

func (w *walker) firstVisit(v reflect.Value) bool {
	ref := reference{address: v.UnsafePointer(), of: v.Type()}
	if v.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	first := ref.address != nil && !w.seen[ref]
	w.seen[ref] = true
	return first
}

func (w *walker) walk(path string, v reflect.Value) {
	kind := v.Kind()
	if (kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice) && !w.firstVisit(v) {
		return
	}
	switch kind {
	case reflect.Interface:
		w.walk(path, v.Elem())
	case reflect.Pointer:
		if v.Type() != reflect.TypeFor[*tensor.Tensor]() {
			w.walk(path, v.Elem())
		} else if x := (*tensor.Tensor)(v.UnsafePointer()); x.IsVariable() {
			w.visit(path, x)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[Sequence]() {
			w.walk(path, v.Field(0)) // "0.Weight", as in PyTorch
			return
		}
		for i := range v.NumField() {
			w.walk(join(path, v.Type().Field(i).Name), v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && !isPlain(v.Type().Elem()); i++ {
			w.walk(join(path, strconv.Itoa(i)), v.Index(i))
		}
	case reflect.Map:
		if isPlain(v.Type().Elem()) {
			return
		}
		keys := v.MapKeys()
		slices.SortFunc(keys, compareKeys)
		for _, key := range keys {
			w.walk(join(path, fmt.Sprint(key)), v.MapIndex(key))
		}
	}
}

// isPlain reports whether a type is a number, a bool or a string, so that a model's data is skipped quickly.
func isPlain(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

func compareKeys(a, b reflect.Value) int {
	if a.CanInt() {
		return cmp.Compare(a.Int(), b.Int())
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
