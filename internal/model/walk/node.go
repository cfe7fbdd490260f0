// Package walk takes the user's Go values apart by reflection. It is how nn.Params, checkpoints,
// replicas, displays and graph.Compile find the tensors in structs, slices and maps.
//
// [Node.Parts] goes down one level of any value. [Model] goes through a whole model, and gives
// each place in it a path, such as "Blocks.0.Weight".
package walk

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// TensorType is the type of a *tensor.Tensor.
var TensorType = reflect.TypeFor[*tensor.Tensor]()

// A Node is a value, and where it lies in the value that holds it. Its Value can
// be read and, if it is addressable, set, even if it came from an unexported field.
type Node struct {
	reflect.Value
	// Key is the key of a map's element.
	Key reflect.Value
	// NameKey, if it is not nil, names the keys of the maps below. Where it returns "", they are printed.
	NameKey func(key reflect.Value) string

	whole   reflect.Type
	index   int
	keyName string
	// unexported is set if the way here led through an unexported field.
	unexported bool
}

// Parts yields the fields of a struct, the elements of a slice or an array, those of a map
// in the order of their keys, or the one value that a pointer or an interface holds.
// A tensor has no parts. A map may be one that a cell's goroutine is writing.
func (n Node) Parts() iter.Seq[Node] { return func(yield func(Node) bool) { n.eachPart(yield) } }

func (n Node) eachPart(yield func(Node) bool) {
	part := Node{NameKey: n.NameKey, whole: n.Type(), unexported: n.unexported}
	switch n.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !n.IsNil() && n.Type() != TensorType {
			part.Value = n.Elem()
			yield(part)
		}
	case reflect.Slice, reflect.Array:
		for part.index = range n.Len() {
			if part.Value = n.Index(part.index); !yield(part) {
				return
			}
		}
	case reflect.Struct:
		whole := Addressable(n.Value)
		for part.index = range whole.NumField() {
			if part.Value, part.unexported = whole.Field(part.index), n.unexported; !part.CanInterface() {
				part.Value = reflect.NewAt(part.Type(), unsafe.Pointer(part.Value.UnsafeAddr())).Elem()
				promotes := (part.Kind() == reflect.Struct || part.Kind() == reflect.Pointer) && part.Field().Anonymous
				part.unexported = n.unexported || !promotes
			}
			if !yield(part) {
				return
			}
		}
	case reflect.Map:
		for _, element := range part.elementsOf(n.Value) {
			if !yield(element) {
				return
			}
		}
	}
}

// elementsOf returns a node like n for each element of a map, sorted.
func (n Node) elementsOf(m reflect.Value) (elements []Node) {
	for n.Key, n.Value = range maplock.Entries(m) {
		if n.NameKey != nil {
			n.keyName = n.NameKey(n.Key)
		}
		if n.NameKey == nil || n.keyName == "" {
			n.keyName = Node{Value: n.Key, unexported: n.unexported}.String()
		}
		elements = append(elements, n)
	}
	slices.SortFunc(elements, func(a, b Node) int {
		if a.Key.CanInt() {
			return cmp.Compare(a.Key.Int(), b.Key.Int())
		}
		return cmp.Compare(a.keyName, b.keyName)
	})
	return elements
}

// Field returns the struct field that the node is, or else the zero StructField.
func (n Node) Field() (field reflect.StructField) {
	if n.whole != nil && n.whole.Kind() == reflect.Struct {
		return n.whole.Field(n.index)
	}
	return field
}

// Name returns the node's field name, index or key. It reports false
// for a root, and for the value in a pointer or an interface.
func (n Node) Name() (string, bool) {
	switch {
	case n.whole == nil || n.whole.Kind() == reflect.Pointer || n.whole.Kind() == reflect.Interface:
		return "", false
	case n.whole.Kind() == reflect.Struct:
		return n.Field().Name, true
	case n.whole.Kind() == reflect.Map:
		return n.keyName, true
	}
	return strconv.Itoa(n.index), true
}

// String prints the value as fmt does, which calls no String method below an
// unexported field. The keys in stored checkpoints depend on that.
func (n Node) String() string {
	v := n.Value
	if n.unexported {
		if v = reflect.ValueOf(struct{ hidden any }{n.Interface()}).Field(0); n.Kind() != reflect.Interface {
			v = v.Elem()
		}
	}
	return fmt.Sprint(v)
}

// A Reference identifies a pointer, a map or a slice, any of which can be shared or close a cycle.
type Reference struct {
	address unsafe.Pointer
	of      reflect.Type
	length  int
}

// Reference reports false if the node is of another kind, or is nil.
func (n Node) Reference() (ref Reference, ok bool) {
	if kind := n.Kind(); kind != reflect.Pointer && kind != reflect.Map && kind != reflect.Slice || n.IsNil() {
		return ref, false
	}
	if ref = (Reference{address: n.UnsafePointer(), of: n.Type()}); n.Kind() == reflect.Slice {
		ref.length = n.Len()
	}
	return ref, true
}

// Tensor returns the tensor that the node is, or nil.
func (n Node) Tensor() *tensor.Tensor {
	if n.Type() != TensorType {
		return nil
	}
	return (*tensor.Tensor)(n.UnsafePointer())
}

// IsScalar reports whether a type is a number, a bool or a string.
func IsScalar(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

// Addressable returns v if it can be set, and otherwise a copy.
func Addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	return Copy(v)
}

// Copy returns a shallow copy of v that can be set.
func Copy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}
