package debugger

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz"
)

// The most members that are listed, and that a summary shows; and the most bytes of a text in one.
const mostListed, mostSummarised, longestText = 200, 6, 200

func named(names []string, pointers func() []any) (variables []variable) {
	for i, pointer := range pointers() {
		variables = append(variables, variable{names[i], reflect.ValueOf(pointer).Elem()})
	}
	return variables
}

func (d *Debugger) globals() []variable {
	var names []string
	var pointers func() []any
	d.WithSession(func(s *session.Session) { names, pointers = s.Variables() })
	return named(names, pointers)
}

func localVariables(withSession func(func(*session.Session)), locals []machine.Local) []variable {
	var names []string
	var pointers func() []any
	withSession(func(s *session.Session) { names, pointers = s.Locals(locals) })
	return named(names, pointers)
}

// Describe returns a line for each of a call's variables.
func Describe(withSession func(func(*session.Session)), locals []machine.Local) (lines []string, err error) {
	err = runAside(func() {
		for _, v := range localVariables(withSession, locals) {
			lines = append(lines, v.name+" = "+summary(v.value, 2))
		}
	})
	return lines, err
}

func (d *Debugger) reference(members func() []variable) (number int) {
	d.locked(func() {
		d.values = append(d.values, members)
		number = len(d.values)
	})
	return number
}

func (d *Debugger) list(members func() []variable) (Object, error) {
	variables := []Object{}
	if err := runAside(func() {
		for _, v := range members() {
			variables = append(variables, d.describe(v))
		}
	}); err != nil {
		return nil, err
	}
	return Object{"variables": variables}, nil
}

// describe puts a type in the value's text, since JupyterLab shows a type that is given in place of the value.
func (d *Debugger) describe(v variable) Object {
	text := summary(v.value, 2)
	if strings.HasPrefix(text, "{") {
		text = strings.ReplaceAll(followed(v.value).Type().String(), "main.", "") + text
	}
	described := Object{"name": v.name, "evaluateName": v.name, "value": text, "variablesReference": 0}
	if len(membersOf(v.value, 1)) > 0 {
		described["variablesReference"] = d.reference(func() []variable { return membersOf(v.value, mostListed) })
	}
	return described
}

// result is the answer to an evaluate request.
func (d *Debugger) result(values []any) Object {
	var texts []string
	var last Object
	for _, value := range values {
		last = d.describe(variable{value: reflect.ValueOf(value)})
		texts = append(texts, last["value"].(string))
	}
	return Object{"result": strings.Join(texts, ", "), "variablesReference": last["variablesReference"]}
}

// followed returns what is behind interfaces and pointers, with the right to read it, as far as a tensor.
func followed(v reflect.Value) reflect.Value {
	const mostPointers = 8 // they may form a loop
	for i := 0; v.IsValid(); i++ {
		v = rtype.As(v.Type(), v)
		if kind := v.Kind(); kind != reflect.Pointer && kind != reflect.Interface || v.IsNil() || v.Type() == tensorType || i == mostPointers {
			break
		}
		v = v.Elem()
	}
	return v
}

var tensorType = reflect.TypeFor[*tensor.Tensor]()

// membersOf returns the first of a value's fields, elements or entries.
func membersOf(v reflect.Value, most int) (members []variable) {
	switch v = followed(v); v.Kind() {
	case reflect.Struct:
		for i := range min(v.NumField(), most) {
			members = append(members, variable{v.Type().Field(i).Name, v.Field(i)})
		}
	case reflect.Slice, reflect.Array:
		for i := range min(v.Len(), most) {
			members = append(members, variable{fmt.Sprint(i), v.Index(i)})
		}
	case reflect.Map:
		for key, element := range maplock.Entries(v) {
			if members = append(members, variable{summary(key, 1), element}); len(members) == mostListed {
				break
			}
		}
		slices.SortFunc(members, func(a, b variable) int { return cmp.Or(len(a.name)-len(b.name), strings.Compare(a.name, b.name)) })
		members = members[:min(len(members), most)]
	}
	return members
}

// summary writes a value on one line, with its members down to a depth. Of methods, it calls only those of errors and of compiled types.
func summary(v reflect.Value, depth int) string {
	if v.IsValid() && v.Kind() != reflect.Func {
		if text, ok := ownText(rtype.As(v.Type(), v)); ok {
			return clip(text)
		}
	}
	switch v = followed(v); v.Kind() {
	case reflect.Invalid:
		return "nil"
	case reflect.String:
		return fmt.Sprintf("%q", clip(v.String()))
	case reflect.Pointer, reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		if v.IsNil() {
			return "nil"
		}
		return v.Type().String()
	case reflect.Struct, reflect.Slice, reflect.Array, reflect.Map:
	default:
		return fmt.Sprint(v.Convert(plainTypes[v.Kind()]))
	}
	var parts []string
	for i, member := range membersOf(v, mostSummarised+1) {
		if depth == 0 || i == mostSummarised {
			parts = append(parts, "…")
			break
		}
		text := summary(member.value, depth-1)
		if v.Kind() == reflect.Struct || v.Kind() == reflect.Map {
			text = member.name + ": " + text
		}
		parts = append(parts, text)
	}
	text := "{" + strings.Join(parts, ", ") + "}"
	if v.Kind() == reflect.Map && len(parts) > mostSummarised {
		return fmt.Sprintf("%s, %d in all", text, maplock.Len(v))
	} else if v.Kind() != reflect.Struct && len(parts) > mostSummarised {
		return fmt.Sprintf("%s, %d in all", text, v.Len())
	}
	return text
}

var plainTypes = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{}
	for _, zero := range []any{false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0), float32(0), 0.0, complex64(0), 0i} {
		types[reflect.TypeOf(zero).Kind()] = reflect.TypeOf(zero)
	}
	return types
}()

// ownText returns the summary of a tensor, or the text of an error, a time or the like.
func ownText(v reflect.Value) (text string, ok bool) {
	defer func() {
		if cause := recover(); cause != nil { // as for a tensor that is being traced
			text, ok = fmt.Sprintf("%v, which cannot be read here", v.Type()), true
		}
	}()
	if kind := v.Kind(); (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil() {
		return "", false
	}
	switch value := v.Interface().(type) {
	case *tensor.Tensor:
		return viz.Summary(value), true
	case error:
		return value.Error(), true
	case fmt.Stringer:
		if t := reflect.TypeOf(value); t.Kind() != reflect.Pointer && t.Name() != "" && rtype.Linked(t.PkgPath(), t.String()) == t {
			return value.String(), true
		}
	}
	return "", false
}

func clip(text string) string {
	if len(text) > longestText {
		return strings.ToValidUTF8(text[:longestText], "") + "…"
	}
	return text
}
