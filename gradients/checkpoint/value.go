package checkpoint

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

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
	if seen[t] || marshalsItself(t) {
		return
	}
	seen[t] = true
	if t == reflect.TypeFor[tensor.Tensor]() {
		failf("%q holds tensors that are not variables; give each a part of its own, as in &x", name)
	}
	switch t.Kind() {
	case reflect.Map:
		needStorable(name, t.Key(), seen)
		needStorable(name, t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		needStorable(name, t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			needStorable(name, t.Field(i).Type, seen)
		}
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		failf("%q has no variables, and holds a %v, which cannot be saved", name, t)
	}
}

// fieldOf returns a field that can be read and set, even if it is unexported.
func fieldOf(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem()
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

func encodeValue(name string, v reflect.Value) json.RawMessage {
	return mustMarshal(treeOf(name, v, 0))
}

func mustMarshal(tree any) json.RawMessage {
	text, err := json.Marshal(tree)
	if err != nil {
		failf("%w", err)
	}
	return text
}

// treeOf returns a value in the types that encoding/json keeps exactly.
func treeOf(name string, v reflect.Value, depth int) any {
	if depth++; depth > deepest {
		failf("%q refers to itself, or is nested more than %d deep", name, deepest)
	}
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	switch kind := v.Kind(); {
	case marshalsItself(v.Type()):
		data, err := v.Addr().Interface().(marshaler).MarshalBinary()
		if err != nil {
			failf("%q: %w", name, err)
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
	case kind == reflect.String:
		return escape(v.String())
	case kind == reflect.Struct:
		fields := map[string]any{}
		for i := range v.NumField() {
			fields[v.Type().Field(i).Name] = treeOf(name, fieldOf(v, i), depth)
		}
		return fields
	case kind != reflect.Array && v.IsNil():
		return nil
	case kind == reflect.Pointer:
		return treeOf(name, v.Elem(), depth)
	case kind == reflect.Map:
		members := map[string]any{}
		for key, element := range v.Seq2() {
			text := escape(key.String())
			if key.Kind() != reflect.String {
				text = string(mustMarshal(treeOf(name, key, depth)))
			}
			members[text] = treeOf(name, element, depth)
		}
		return members
	}
	elements := make([]any, v.Len())
	for i := range elements {
		elements[i] = treeOf(name, v.Index(i), depth)
	}
	return elements
}

// decodeValue sets v, which is zero, to what encodeValue gave.
func decodeValue(name string, text json.RawMessage, v reflect.Value) (err error) {
	defer status.Catch(&err)
	if text == nil {
		failf("%q is not a Go value in the checkpoint", name)
	}
	decode(name, text, v)
	return nil
}

func decode(path string, text []byte, v reflect.Value) {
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
	case kind == reflect.String:
		read(&s)
		v.SetString(unescape(s))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		decode(path, text, v.Elem())
	case kind == reflect.Struct || kind == reflect.Map:
		var members map[string]json.RawMessage
		if read(&members); kind == reflect.Struct {
			decodeStruct(path, members, v)
		} else {
			decodeMap(path, members, v)
		}
	default:
		var elements []json.RawMessage
		if read(&elements); kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), len(elements), len(elements)))
		}
		need(v.Len() == len(elements))
		for i, element := range elements {
			decode(fmt.Sprint(path, ".", i), element, v.Index(i))
		}
	}
}

func decodeStruct(path string, members map[string]json.RawMessage, v reflect.Value) {
	for i := range v.NumField() {
		name := v.Type().Field(i).Name
		if name != "_" {
			if members[name] == nil {
				failf("%q is missing", path+"."+name)
			}
			decode(path+"."+name, members[name], fieldOf(v, i))
		}
		delete(members, name)
	}
	for name := range members {
		failf("%q names no field", path+"."+name)
	}
}

func decodeMap(path string, members map[string]json.RawMessage, v reflect.Value) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(members)))
	for text, member := range members {
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if key.Kind() == reflect.String {
			key.SetString(unescape(text))
		} else {
			decode(path, []byte(text), key)
		}
		decode(path+"."+text, member, element)
		v.SetMapIndex(key, element)
	}
}
