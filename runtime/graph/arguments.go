package graph

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Arguments and results are trees: slices, arrays, maps, structs and interfaces hold
// tensors and other values. Pointers are not followed, and variables count as other values.

var tensorType = reflect.TypeFor[*tensor.Tensor]()

// mostDepth bounds a tree, since a slice or a map can hold itself.
const mostDepth = 100

// tensorsIn appends the tensors of trees to a list, in a fixed order.
func tensorsIn(list []*eager.Tensor, trees []reflect.Value) []*eager.Tensor {
	var visit func(v reflect.Value, depth int)
	visit = func(v reflect.Value, depth int) {
		needShallow(depth)
		switch x := valueIn(v); {
		case x != nil:
			list = append(list, x)
		case !mayHoldTensors(v.Type(), 0):
		case v.Kind() == reflect.Interface:
			if !v.IsNil() {
				visit(v.Elem(), depth+1)
			}
		case v.Kind() == reflect.Map:
			for _, e := range sortedEntries(v) {
				visit(e.value, depth+1)
			}
		case v.Kind() != reflect.Pointer:
			eachPart(v, func(part reflect.Value) { visit(part, depth+1) })
		}
	}
	for _, tree := range trees {
		visit(tree, 0)
	}
	return list
}

// mayHoldTensors spares a walk over plain data. It looks only so deep, since a type can hold itself.
func mayHoldTensors(t reflect.Type, depth int) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		return depth > 3 || mayHoldTensors(t.Elem(), depth+1)
	case reflect.Struct:
		for i := range t.NumField() {
			if mayHoldTensors(t.Field(i).Type, depth+1) {
				return true
			}
		}
	}
	return t == tensorType || t.Kind() == reflect.Interface
}

func needShallow(depth int) {
	if depth > mostDepth {
		failf("Compile", "an argument or a result is nested more than %d deep; pass a pointer to it", mostDepth)
	}
}

// valueIn returns the tensor that v is, or nil if it is anything else or a variable.
func valueIn(v reflect.Value) *eager.Tensor {
	if v.Type() != tensorType {
		return nil
	}
	if x := (*eager.Tensor)(v.UnsafePointer()); x != nil && x.Variable() == nil {
		return x
	}
	return nil
}

// addressable returns v, or else a copy that can be set.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	return copyOf(v)
}

func copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// eachPart visits the elements of a slice or an array, or the fields of a struct, private ones too.
func eachPart(v reflect.Value, visit func(reflect.Value)) {
	if v.Kind() != reflect.Struct {
		for i := range v.Len() {
			visit(v.Index(i))
		}
		return
	}
	v = addressable(v)
	for i := range v.NumField() {
		field := v.Field(i)
		visit(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
	}
}

type entry struct {
	order      string
	key, value reflect.Value
}

func sortedEntries(m reflect.Value) (entries []entry) {
	for key, value := range m.Seq2() {
		order, inner := "%#v", key
		if key.Kind() == reflect.Interface {
			inner = key.Elem()
		}
		if inner.Kind() == reflect.Pointer {
			order = "%p"
		}
		entries = append(entries, entry{fmt.Sprintf(order, inner), key, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.order, b.order) })
	return entries
}

// substitute copies trees, with each tensor replaced, in a fixed order.
func substitute(trees []reflect.Value, replace func(*eager.Tensor) *eager.Tensor) []reflect.Value {
	copies := make([]reflect.Value, len(trees))
	for i, tree := range trees {
		copies[i] = substituted(tree, replace, 0)
	}
	return copies
}

func substituted(v reflect.Value, replace func(*eager.Tensor) *eager.Tensor, depth int) reflect.Value {
	needShallow(depth)
	if x := valueIn(v); x != nil {
		return reflect.ValueOf(raw.Public(replace(x)))
	}
	var copied reflect.Value
	switch kind := v.Kind(); {
	case !mayHoldTensors(v.Type(), 0):
		return v
	case kind == reflect.Array || kind == reflect.Struct:
		copied = copyOf(v)
	case kind == reflect.Slice && !v.IsNil():
		copied = reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(copied, v)
	case kind == reflect.Interface && !v.IsNil():
		copied = copyOf(v)
		copied.Set(substituted(v.Elem(), replace, depth+1))
		return copied
	case kind == reflect.Map && !v.IsNil():
		copied = reflect.MakeMapWithSize(v.Type(), v.Len())
		for _, e := range sortedEntries(v) {
			copied.SetMapIndex(e.key, substituted(e.value, replace, depth+1))
		}
		return copied
	default:
		return v
	}
	eachPart(copied, func(part reflect.Value) { part.Set(substituted(part, replace, depth+1)) })
	return copied
}
