package graph

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/internal/watch"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Arguments and results are trees: slices, arrays, maps, structs and interfaces hold
// tensors and plain values. Pointers, functions and variables count by identity,
// and what a pointer leads to is watched.

var tensorType = reflect.TypeFor[*tensor.Tensor]()

// mostDepth bounds a tree, since a slice or a map can hold itself.
const mostDepth = 100

// A signature is all that a trace may assume of a call's arguments.
type signature struct {
	// key is readable text up to a newline, and then the devices of new tensors.
	key     []byte
	tensors []*eager.Tensor // each once
	indices map[*eager.Tensor]int
	// pointers holds what counts by identity.
	pointers []reflect.Value
}

func signatureOf(arguments []reflect.Value) *signature {
	s := &signature{key: make([]byte, 0, 128)}
	for _, argument := range arguments {
		s.add(argument, 0)
	}
	s.key = append(append(s.key, '\n'), eager.DefaultDevice().Name()...)
	if eager.MixedPrecision() {
		s.key = append(s.key, " mixed"...)
	}
	for _, h := range scope.Current().Handlers {
		if device := eager.ScopeDevice(h); device != nil {
			s.key = append(append(s.key, ' '), device.Name()...)
		}
	}
	return s
}

// watchPointers makes the open trace depend on what the arguments point to.
func (s *signature) watchPointers() {
	forms := watch.Forms{}
	for _, v := range s.pointers {
		address := v.Addr().UnsafePointer()
		scope.Tracing().Depend(address, func() scope.Guard {
			return watch.Guard("what a "+v.Type().String()+" argument points to", address, forms.Of(v.Type()))
		})
	}
}

func describeKey(key []byte) string {
	text, _, _ := strings.Cut(string(key), "\n")
	return fmt.Sprintf("%.200s", strings.TrimSuffix(text, ", "))
}

// indexOf returns the place of a tensor among the signature's, or -1.
func (s *signature) indexOf(x *eager.Tensor) int {
	const few = 16
	if len(s.tensors) <= few {
		return slices.Index(s.tensors, x)
	}
	if s.indices == nil {
		s.indices = map[*eager.Tensor]int{}
	}
	for i := len(s.indices); i < len(s.tensors); i++ {
		s.indices[s.tensors[i]] = i
	}
	if i, ok := s.indices[x]; ok {
		return i
	}
	return -1
}

func (s *signature) add(v reflect.Value, depth int) {
	needShallow(depth)
	switch kind := v.Kind(); {
	case valueIn(v) != nil:
		s.addTensor(valueIn(v))
	case v.CanInt():
		s.key = strconv.AppendInt(s.key, v.Int(), 10)
	case v.CanUint():
		s.key = strconv.AppendUint(s.key, v.Uint(), 10)
	case v.CanFloat():
		s.key = strconv.AppendFloat(s.key, v.Float(), 'g', -1, 64)
	case v.CanComplex():
		s.key = fmt.Append(s.key, v.Complex())
	case kind == reflect.Bool:
		s.key = strconv.AppendBool(s.key, v.Bool())
	case kind == reflect.String:
		s.key = strconv.AppendQuote(s.key, v.String())
	case kind != reflect.Array && kind != reflect.Struct && v.IsNil():
		s.key = append(s.key, "nil"...)
	case kind == reflect.Interface: // two types may have one name
		s.key = fmt.Appendf(s.key, "%v@%p ", v.Elem().Type(), v.Elem().Type())
		s.add(v.Elem(), depth+1)
	case kind == reflect.Map:
		s.key = append(s.key, '{')
		for _, e := range sortedEntries(v, depth) {
			s.add(e.key, depth+1)
			s.add(e.value, depth+1)
		}
		s.key = append(s.key, '}')
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Struct:
		s.key = append(s.key, '{')
		eachPart(v, func(part reflect.Value) { s.add(part, depth+1) })
		s.key = append(s.key, '}')
	default: // for a function, this is the closure and not just its code
		v = copyOf(v)
		s.key, s.pointers = fmt.Appendf(s.key, "%p", *(*unsafe.Pointer)(v.Addr().UnsafePointer())), append(s.pointers, v)
	}
	s.key = append(s.key, ", "...)
}

func (s *signature) addTensor(x *eager.Tensor) {
	if i := s.indexOf(x); i >= 0 { // a tape would know the two as one
		s.key = strconv.AppendInt(append(s.key, "tensor "...), int64(i), 10)
		return
	}
	if x.Spec().DType == 0 {
		failf("Compile", "a zero Tensor holds nothing; make one with tensor.Of or tensor.Zeros")
	}
	s.tensors = append(s.tensors, x)
	s.key = append(append(s.key, x.Spec().DType.String()...), '[')
	for axis, n := range x.Spec().Shape {
		if axis > 0 {
			s.key = append(s.key, ' ')
		}
		s.key = strconv.AppendInt(s.key, int64(n), 10)
	}
	s.key = append(append(s.key, "] on "...), x.Device().Name()...)
	if x.Uneven() {
		s.key = fmt.Append(s.key, x.ComponentShapes("Compile"))
	}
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

func sortedEntries(m reflect.Value, depth int) (entries []entry) {
	for key, value := range m.Seq2() {
		var s signature
		if s.add(key, depth+1); len(s.tensors) > 0 {
			failf("Compile", "a map whose keys are tensors cannot be an argument or a result")
		}
		entries = append(entries, entry{string(s.key), key, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.order, b.order) })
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
		for _, e := range sortedEntries(v, depth) {
			copied.SetMapIndex(e.key, substituted(e.value, replace, depth+1))
		}
		return copied
	default:
		return v
	}
	eachPart(copied, func(part reflect.Value) { part.Set(substituted(part, replace, depth+1)) })
	return copied
}
