package nn

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// A walker finds what a model holds, each thing once, by the first path that leads to it.
type walker struct {
	// Any of the functions may be nil.
	variable func(path string, v *tensor.Tensor)
	mode     func(*Mode)
	function func(*FuncLayer)
	// holder gets a pointer to each struct that has an address, before its fields.
	holder func(path string, pointer any)

	op   string
	seen map[reference]bool
}

func (w walker) walkModel(op string, model any) {
	v := reflect.ValueOf(model)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		failf(op, "the model is nil")
	}
	if isPlain(v.Type()) || v.Kind() == reflect.Func {
		failf(op, "a %T is not a model; pass a layer, or a struct, slice or map that holds layers and variables", model)
	}
	w.op, w.seen = op, map[reference]bool{}
	w.walk("", v)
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
		} else if x := (*tensor.Tensor)(v.UnsafePointer()); w.variable != nil && x.IsVariable() {
			w.variable(path, x)
		}
	case reflect.Struct:
		w.walkStruct(path, v)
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

func (w *walker) walkStruct(path string, v reflect.Value) {
	if w.holder != nil && v.CanAddr() {
		w.holder(path, reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface())
	}
	switch t := v.Type(); {
	case t == reflect.TypeFor[SequentialLayer]():
		if v.CanAddr() {
			(*SequentialLayer)(v.Addr().UnsafePointer()).needNoCycle(w.op, nil)
		}
		w.walk(path, v.Field(0)) // "0.Weight", as in PyTorch
	case t == reflect.TypeFor[FuncLayer]():
		if w.function != nil && v.CanAddr() {
			w.function((*FuncLayer)(v.Addr().UnsafePointer()))
		}
		w.walk(path, v.FieldByName("parts"))
		w.walk(join(path, "mode"), v.FieldByName("mode"))
	case t == reflect.TypeFor[Mode]():
		if w.mode != nil && v.CanAddr() {
			w.mode((*Mode)(v.Addr().UnsafePointer()))
		}
	case !isBystander(t):
		for i := range v.NumField() {
			w.walk(join(path, t.Field(i).Name), v.Field(i))
		}
	}
}

// isBystander reports whether a type is a tape, an optimiser or a display. A struct
// may keep one beside its layers, but what that refers to is not part of the model.
func isBystander(t reflect.Type) bool {
	module := strings.TrimSuffix(reflect.TypeFor[Mode]().PkgPath(), "gradients/nn")
	pkg, ours := strings.CutPrefix(t.PkgPath(), module)
	return ours && (pkg == "gradients" || pkg == "gradients/optim" || pkg == "viz")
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
