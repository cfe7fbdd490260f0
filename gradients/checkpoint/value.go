package checkpoint

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A user's values are stored as JSON, but not as encoding/json would store them. That
// drops unexported fields, refuses a best loss of +Inf, and spoils a token that is half a rune.

const (
	// bytesMark starts a string that is stored in base64.
	bytesMark = "base64:"
	// deepest stops at a cycle.
	deepest = 200
)

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func marshalsItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]())
}

// needStorable refuses a type at once, and not at the first save that meets a value of it.
func needStorable(name string, t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] || t == walk.TensorType || marshalsItself(t) {
		return
	}
	seen[t] = true
	if t == reflect.TypeFor[tensor.Tensor]() {
		failf("%q holds a tensor.Tensor; use a *tensor.Tensor", name)
	}
	switch t.Kind() {
	case reflect.Map:
		if t.Key() == walk.TensorType {
			failf("%q has no variables, and holds a map whose keys are tensors, which cannot be saved", name)
		}
		needStorable(name, t.Key(), seen)
		needStorable(name, t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		needStorable(name, t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			needStorable(name, t.Field(i).Type, seen)
		}
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Uintptr:
		failf("%q has no variables, and holds a %v, which cannot be saved", name, t)
	}
}

func escape(s string) string {
	if utf8.ValidString(s) && !strings.HasPrefix(s, bytesMark) {
		return s
	}
	return bytesMark + base64.StdEncoding.EncodeToString([]byte(s))
}

func unescape(s string) string {
	if coded, ok := strings.CutPrefix(s, bytesMark); ok {
		decoded, _ := base64.StdEncoding.DecodeString(coded) // the checksum has vouched for it
		return string(decoded)
	}
	return s
}

// An encoder turns Go values into JSON. It is the function that says what stands there for a tensor.
type encoder func(path string, x *tensor.Tensor) any

func (e encoder) encode(path string, v reflect.Value) json.RawMessage {
	return mustMarshal(e.treeOf(path, walk.Node{Value: v}, 0))
}

// pathOf returns the key of a field or an element of a part, or of what a part holds.
func pathOf(parent, name string) string {
	if strings.Contains(parent, "/") {
		return parent + "." + name
	}
	return parent + "/" + name
}

func mustMarshal(tree any) json.RawMessage {
	text, err := json.Marshal(tree)
	if err != nil {
		failf("%w", err)
	}
	return text
}

// treeOf returns a value in the types that encoding/json keeps exactly.
func (e encoder) treeOf(path string, v walk.Node, depth int) any {
	if depth++; depth > deepest {
		failf("%q refers to itself, or is nested more than %d deep", partOf(path), deepest)
	}
	switch kind := v.Kind(); {
	case v.Type() == walk.TensorType && !v.IsNil():
		return e(path, v.Tensor())
	case marshalsItself(v.Type()):
		data, err := walk.Addressable(v.Value).Addr().Interface().(marshaler).MarshalBinary()
		if err != nil {
			failf("%q: %w", path, err)
		}
		return escape(string(data))
	case kind == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		text := strconv.FormatFloat(v.Float(), 'g', -1, 64)
		if !json.Valid([]byte(text)) {
			return text // "NaN", "+Inf" or "-Inf"
		}
		return json.Number(text)
	case v.CanComplex():
		return strconv.FormatComplex(v.Complex(), 'g', -1, 128)
	case kind == reflect.String:
		return escape(v.Value.String())
	case kind != reflect.Struct && kind != reflect.Array && v.IsNil():
		return nil
	case kind == reflect.Pointer:
		return e.treeOf(path, walk.Node{Value: v.Elem()}, depth)
	case kind == reflect.Struct || kind == reflect.Map:
		members := map[string]any{}
		v.NameKey = func(key reflect.Value) string {
			if key.Kind() == reflect.String {
				return escape(key.String())
			}
			return string(mustMarshal(e.treeOf(path, walk.Node{Value: key}, depth)))
		}
		for part := range v.Parts() {
			name, _ := part.Name()
			members[name] = e.treeOf(pathOf(path, name), part, depth)
		}
		return members
	}
	elements := make([]any, 0, v.Len())
	for part := range v.Parts() {
		inner := path
		if !walk.IsScalar(part.Type()) { // there may be millions of those, and none needs a path
			inner = pathOf(path, strconv.Itoa(len(elements)))
		}
		elements = append(elements, e.treeOf(inner, part, depth))
	}
	return elements
}

// A decoder is the inverse of an encoder.
type decoder func(path string, text []byte) *tensor.Tensor

// value returns the value of a type that was encoded as text.
func (d decoder) value(path string, text json.RawMessage, t reflect.Type) (v reflect.Value, err error) {
	defer status.Catch(&err)
	if text == nil {
		failf("%q is not a Go value in the checkpoint", path)
	}
	v = reflect.New(t).Elem()
	d.decode(path, text, v)
	return v, nil
}

func (d decoder) decode(path string, text []byte, v reflect.Value) {
	need := func(ok bool) {
		if !ok {
			failf("%q is %.40s, which does not fit its type, %v", path, text, v.Type())
		}
	}
	read := func(into any) { need(json.Unmarshal(text, into) == nil) }
	var s string
	switch kind := v.Kind(); {
	case string(text) == "null":
		need(kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice)
	case v.Type() == walk.TensorType:
		v.Set(reflect.ValueOf(d(path, text)))
	case marshalsItself(v.Type()):
		read(&s)
		need(v.Addr().Interface().(marshaler).UnmarshalBinary([]byte(unescape(s))) == nil)
	case kind == reflect.Bool:
		need(string(text) == "true" || string(text) == "false")
		v.SetBool(string(text) == "true")
	case v.CanInt():
		n, err := strconv.ParseInt(string(text), 10, v.Type().Bits())
		need(err == nil)
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(string(text), 10, v.Type().Bits())
		need(err == nil)
		v.SetUint(n)
	case v.CanFloat():
		x, err := strconv.ParseFloat(strings.Trim(string(text), `"`), v.Type().Bits())
		need(err == nil)
		v.SetFloat(x)
	case v.CanComplex():
		read(&s)
		z, err := strconv.ParseComplex(s, v.Type().Bits())
		need(err == nil)
		v.SetComplex(z)
	case kind == reflect.String:
		read(&s)
		v.SetString(unescape(s))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(path, text, v.Elem())
	case kind == reflect.Struct || kind == reflect.Map:
		var members map[string]json.RawMessage
		if read(&members); kind == reflect.Struct {
			d.decodeStruct(path, members, v)
		} else {
			d.decodeMap(path, members, v)
		}
	default:
		var elements []json.RawMessage
		if read(&elements); kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), len(elements), len(elements)))
		}
		need(v.Len() == len(elements))
		for i, element := range elements {
			d.decode(pathOf(path, strconv.Itoa(i)), element, v.Index(i))
		}
	}
}

func (d decoder) decodeStruct(path string, members map[string]json.RawMessage, v reflect.Value) {
	for part := range (walk.Node{Value: v}).Parts() {
		name, _ := part.Name()
		if name != "_" {
			if members[name] == nil {
				failf("%q is missing", pathOf(path, name))
			}
			d.decode(pathOf(path, name), members[name], part.Value)
		}
		delete(members, name)
	}
	for name := range members {
		failf("%q names no field", pathOf(path, name))
	}
}

func (d decoder) decodeMap(path string, members map[string]json.RawMessage, v reflect.Value) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(members)))
	for text, member := range members {
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if key.Kind() == reflect.String {
			key.SetString(unescape(text))
		} else {
			d.decode(path, []byte(text), key)
		}
		d.decode(pathOf(path, text), member, element)
		v.SetMapIndex(key, element)
	}
}
