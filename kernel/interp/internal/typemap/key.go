package typemap

import (
	"fmt"
	"go/types"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// Parts yields the types that t is written in terms of. For a named type those
// are its type arguments, not its underlying type.
func Parts(t types.Type) iter.Seq[types.Type] {
	var parts []types.Type
	addAll := func(variables iter.Seq[*types.Var]) {
		for v := range variables {
			parts = append(parts, v.Type())
		}
	}
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return t.TypeArgs().Types()
	case *types.Map:
		parts = append(parts, t.Key(), t.Elem())
	case interface{ Elem() types.Type }:
		parts = append(parts, t.Elem())
	case *types.Struct:
		addAll(t.Fields())
	case *types.Signature:
		addAll(t.Params().Variables())
		addAll(t.Results().Variables())
	case *types.Interface:
		for method := range t.Methods() {
			parts = append(parts, method.Type())
		}
	}
	return slices.Values(parts)
}

// Keys names types so that identical ones get the same text in every cell,
// although each cell is checked in a package of its own.
type Keys struct {
	locals map[*types.TypeName]int64
}

var localTypes atomic.Int64

// Of returns the key of t.
func (k *Keys) Of(t types.Type) string {
	w := typeWriter{name: k.name, isKey: true}
	w.write(t)
	return w.String()
}

func (k *Keys) name(obj *types.TypeName, _ bool) string {
	name := qualifiedName(obj)
	if !isLocal(obj) {
		return name
	}
	if k.locals == nil {
		k.locals = map[*types.TypeName]int64{}
	}
	if k.locals[obj] == 0 {
		k.locals[obj] = localTypes.Add(1)
	}
	return name + "#" + strconv.FormatInt(k.locals[obj], 10)
}

// qualifiedName tells apart the types that are declared outside functions.
func qualifiedName(obj *types.TypeName) string {
	name := obj.Pkg().Path() + "." + obj.Name()
	if source.IsInterpreted(obj.Pkg()) {
		name += "@" + strconv.Itoa(source.Of(obj.Pkg()).Generation(obj.Name()))
	}
	return name
}

// Text returns t as %T prints it, but for what a LocalSource adds.
func Text(t types.Type) string { return textOf(t, nil) }

// A LocalSource describes a type that is declared in a function. It gives the type
// arguments of that function, and which of the cell's local types this is, from 1.
// With those the compiler writes T[int;string] or, among type arguments, T[int;string]·2.
type LocalSource func(*types.TypeName) (outer []types.Type, number int)

func textOf(t types.Type, local LocalSource) string {
	w := typeWriter{
		local: local,
		name: func(obj *types.TypeName, inArguments bool) string {
			if inArguments {
				return obj.Pkg().Path() + "." + syntax.Plain(obj.Name())
			}
			return obj.Pkg().Name() + "." + syntax.Plain(obj.Name())
		},
	}
	w.write(t)
	return w.String()
}

// typeWriter writes types in the runtime's style.
type typeWriter struct {
	strings.Builder
	name  func(obj *types.TypeName, inArguments bool) string
	local LocalSource
	isKey bool
	depth int // of type argument lists
}

func (w *typeWriter) print(parts ...any) {
	for _, part := range parts {
		if t, ok := part.(types.Type); ok {
			w.write(t)
		} else {
			w.WriteString(part.(string))
		}
	}
}

// maxTextBytes stops a type that holds another many times over, at many levels.
const maxTextBytes = 1 << 20

func (w *typeWriter) write(t types.Type) {
	if w.Len() > maxTextBytes {
		panic(Unsupported{fmt.Sprintf("written out in full, a type is longer than the limit of %d MiB", maxTextBytes>>20)})
	}
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		w.print(types.Typ[t.Kind()].String()) // byte is uint8
	case *types.Named:
		w.named(t)
	case *types.TypeParam:
		w.print("$", strconv.Itoa(t.Index()))
	case *types.Pointer:
		w.print("*", t.Elem())
	case *types.Slice:
		w.print("[]", t.Elem())
	case *types.Array:
		w.print(fmt.Sprintf("[%d]", t.Len()), t.Elem())
	case *types.Map:
		w.print("map[", t.Key(), "]", t.Elem())
	case *types.Chan:
		w.channel(t)
	case *types.Signature:
		w.print("func")
		w.signature(t)
	case *types.Struct:
		w.braces("struct", t.NumFields(), func(i int) { w.field(t.Field(i), t.Tag(i)) })
	case *types.Interface:
		w.braces("interface", t.NumMethods(), func(i int) {
			method := t.Method(i)
			if !method.Exported() && !w.qualifies() {
				w.print(method.Pkg().Name(), ".")
			}
			w.print(w.member(method))
			w.signature(method.Signature())
		})
	default:
		w.print(t.String())
	}
}

func (w *typeWriter) named(t *types.Named) {
	if t.Obj().Pkg() == nil {
		w.print(t.Obj().Name())
		return
	}
	w.print(w.name(t.Obj(), w.depth > 0))
	var outer []types.Type
	number := 0
	if obj := t.Obj(); w.local != nil && InCell(obj) && isLocal(obj) {
		outer, number = w.local(obj)
	}
	w.depth++
	separator := "["
	for _, arguments := range [][]types.Type{outer, slices.Collect(t.TypeArgs().Types())} {
		for _, argument := range arguments {
			w.print(separator, argument)
			separator = ","
		}
		separator = strings.Replace(separator, ",", ";", 1)
	}
	if separator != "[" {
		w.print("]")
	}
	if w.depth--; w.depth > 0 && number > 0 {
		w.print("·", strconv.Itoa(number))
	}
}

func (w *typeWriter) channel(t *types.Chan) {
	inner, _ := types.Unalias(t.Elem()).(*types.Chan)
	switch {
	case t.Dir() == types.SendOnly:
		w.print("chan<- ", t.Elem())
	case t.Dir() == types.RecvOnly:
		w.print("<-chan ", t.Elem())
	case inner != nil && inner.Dir() == types.RecvOnly:
		w.print("chan (", t.Elem(), ")")
	default:
		w.print("chan ", t.Elem())
	}
}

func (w *typeWriter) signature(t *types.Signature) {
	w.tuple(t.Params(), t.Variadic())
	switch results := t.Results(); results.Len() {
	case 0:
	case 1:
		w.print(" ", results.At(0).Type())
	default:
		w.print(" ")
		w.tuple(results, false)
	}
}

func (w *typeWriter) tuple(t *types.Tuple, variadic bool) {
	w.print("(")
	for i := range t.Len() {
		if i > 0 {
			w.print(", ")
		}
		if slice, ok := t.At(i).Type().Underlying().(*types.Slice); ok && variadic && i == t.Len()-1 {
			w.print("...", slice.Elem())
		} else {
			w.write(t.At(i).Type())
		}
	}
	w.print(")")
}

// qualifies reports whether unexported fields and methods show their package's path.
func (w *typeWriter) qualifies() bool { return w.isKey || w.depth > 0 }

func (w *typeWriter) member(obj types.Object) string {
	if w.qualifies() {
		return obj.Id()
	}
	return obj.Name()
}

func (w *typeWriter) field(field *types.Var, tag string) {
	if !field.Embedded() {
		w.print(w.member(field), " ")
	} else if embeddedName(field.Type()) != field.Name() {
		w.print(w.member(field), " = ")
	}
	w.write(field.Type())
	if tag != "" {
		w.print(" ", strconv.Quote(tag))
	}
}

// embeddedName returns the name of a field that embeds t without an alias.
func embeddedName(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return embeddedName(t.Elem())
	case *types.Named:
		return syntax.Plain(t.Obj().Name())
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	}
	return ""
}

func (w *typeWriter) braces(keyword string, count int, member func(i int)) {
	w.print(keyword, " {")
	for i := range count {
		if i > 0 {
			w.print(";")
		}
		w.print(" ")
		member(i)
	}
	if count > 0 {
		w.print(" ")
	}
	w.print("}")
}
