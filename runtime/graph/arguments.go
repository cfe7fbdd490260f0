package graph

import (
	"fmt"
	"reflect"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
)

// Arguments and results are trees: slices, arrays, maps, structs and interfaces hold
// tensors and other values. Pointers are not followed, and variables count as other values.

// mostDepth bounds a tree, since a slice or a map can hold itself.
const mostDepth = 100

// tensorsIn appends the tensors of trees to a list, in a fixed order.
func tensorsIn(list []*eager.Tensor, trees []reflect.Value) []*eager.Tensor {
	for _, tree := range trees {
		list = appendTensors(list, walk.Node{Value: tree, NameKey: keyOrder}, 0)
	}
	return list
}

func appendTensors(list []*eager.Tensor, n walk.Node, depth int) []*eager.Tensor {
	if needShallow(depth); valueIn(n) != nil {
		return append(list, valueIn(n))
	}
	if mayHoldTensors(n.Type(), 0) {
		for part := range n.Parts() {
			list = appendTensors(list, part, depth+1)
		}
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
	return t == walk.TensorType || t.Kind() == reflect.Interface
}

func needShallow(depth int) {
	if depth > mostDepth {
		raw.Failf("Compile", "an argument or a result is nested more than %d deep; pass a pointer to it", mostDepth)
	}
}

// valueIn returns the tensor that n is, or nil if it is anything else or a variable.
func valueIn(n walk.Node) *eager.Tensor {
	if x := raw.Inner(n.Tensor()); x != nil && x.Variable() == nil {
		return x
	}
	return nil
}

// keyOrder returns a text to sort a map's keys by. It does not print what a pointer points to, which may change or be a tensor.
func keyOrder(key reflect.Value) string {
	if key.Kind() == reflect.Interface {
		key = key.Elem()
	}
	if key.Kind() == reflect.Pointer {
		return fmt.Sprintf("%p", key.UnsafePointer())
	}
	return fmt.Sprintf("%#v", key)
}

// substitute copies trees, with each tensor replaced, in a fixed order.
func substitute(trees []reflect.Value, replace func(*eager.Tensor) *eager.Tensor) []reflect.Value {
	return lists.Map(trees, func(tree reflect.Value) reflect.Value {
		return substituted(walk.Node{Value: tree, NameKey: keyOrder}, replace, 0)
	})
}

func substituted(n walk.Node, replace func(*eager.Tensor) *eager.Tensor, depth int) reflect.Value {
	if needShallow(depth); valueIn(n) != nil {
		return reflect.ValueOf(raw.Public(replace(valueIn(n))))
	}
	if !mayHoldTensors(n.Type(), 0) || n.IsZero() {
		return n.Value
	}
	copied := walk.Copy(n.Value)
	switch n.Kind() {
	case reflect.Map:
		copied = reflect.MakeMapWithSize(n.Type(), n.Len())
	case reflect.Slice:
		copied = reflect.AppendSlice(reflect.MakeSlice(n.Type(), 0, n.Len()), n.Value)
		fallthrough
	default:
		n.Value = copied
	}
	for part := range n.Parts() {
		switch value := substituted(part, replace, depth+1); n.Kind() {
		case reflect.Map:
			copied.SetMapIndex(part.Key, value)
		case reflect.Interface:
			copied.Set(value)
		default:
			part.Set(value)
		}
	}
	return copied
}
