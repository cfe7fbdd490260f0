package session

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A renderer writes a declaration from what the checker found, for a later
// cell's prelude. Types that mention no cell's type are not spelled out but bound
// to a made-up name, so they need not be exported or imported.
type renderer struct {
	definitions map[types.Object]*definition
	names       map[string]meaning
}

func (c *Checked) render(obj types.Object) fragment {
	r := renderer{c.definitions, map[string]meaning{}}
	var text string
	switch obj := obj.(type) {
	case *types.Var:
		text = "var x " + r.typ(obj.Type())
	case *types.Const:
		text = "const x " + r.constant(obj)
	case *types.Func:
		text = "func f"
		if receiver := obj.Signature().Recv(); receiver != nil {
			text = "func (" + r.typ(receiver.Type()) + ") " + obj.Name()
		}
		text += r.signature(obj.Signature()) + " " + stubBody
	}
	return fragment{text: text, names: r.names}
}

func mentionsCellType(t types.Type) bool { return typemap.Mentions(t, typemap.InCell) }

// typ writes t. The names that it makes up are unlike any that a function's body would use.
func (r renderer) typ(t types.Type) string {
	return r.typeNamed("_τ"+strconv.Itoa(len(r.names))+"_", t)
}

// typeNamed writes t, under the given name if it needs one.
func (r renderer) typeNamed(name string, t types.Type) string {
	if !mentionsCellType(t) {
		r.names[name] = types.NewTypeName(token.NoPos, nil, name, t)
		return name
	}
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if r.names[name] = t.Obj(); typemap.InCell(t.Obj()) {
			r.names[name] = r.definitions[t.Obj()]
		}
		if arguments := t.TypeArgs(); arguments.Len() > 0 {
			return name + "[" + join(arguments.Len(), ", ", func(i int) string { return r.typ(arguments.At(i)) }) + "]"
		}
		return name
	case *types.Pointer:
		return "*" + r.typeNamed(name, t.Elem())
	case *types.Slice:
		return "[]" + r.typ(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), r.typ(t.Elem()))
	case *types.Map:
		return "map[" + r.typ(t.Key()) + "]" + r.typ(t.Elem())
	case *types.Chan:
		keyword := [...]string{types.SendRecv: "chan", types.SendOnly: "chan<-", types.RecvOnly: "<-chan"}[t.Dir()]
		return keyword + " (" + r.typ(t.Elem()) + ")"
	case *types.Signature:
		return "func" + r.signature(t)
	case *types.Struct:
		return "struct{" + join(t.NumFields(), "; ", func(i int) string { return r.field(t.Field(i)) + " " + strconv.Quote(t.Tag(i)) }) + "}"
	case *types.Interface:
		return "interface{" + join(t.NumMethods(), "; ", func(i int) string { return t.Method(i).Name() + r.signature(t.Method(i).Signature()) }) + "}"
	}
	panic(fmt.Sprintf("cannot write the type %s", t))
}

func (r renderer) field(field *types.Var) string {
	if field.Embedded() {
		return r.typeNamed(field.Name(), field.Type())
	}
	return field.Name() + " " + r.typ(field.Type())
}

func (r renderer) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		return "(" + join(tuple.Len(), ", ", func(i int) string {
			v := tuple.At(i)
			if variadic && i == tuple.Len()-1 {
				return v.Name() + " ..." + r.typ(v.Type().(*types.Slice).Elem())
			}
			return v.Name() + " " + r.typ(v.Type())
		}) + ")"
	}
	return list(s.Params(), s.Variadic()) + list(s.Results(), false)
}

func (r renderer) constant(obj *types.Const) string {
	basic, value := obj.Type().Underlying().(*types.Basic), obj.Val()
	literal := value.ExactString()
	switch {
	case basic.Kind() == types.UntypedRune:
		literal = `'\x00' + ` + literal
	case basic.Info()&types.IsInteger != 0:
		literal = constant.ToInt(value).ExactString()
	case basic.Info()&types.IsFloat != 0:
		literal = floatLiteral(value)
	case basic.Info()&types.IsComplex != 0:
		literal = floatLiteral(constant.Real(value)) + " + 1i*" + floatLiteral(constant.Imag(value))
	}
	if basic.Info()&types.IsUntyped != 0 {
		return "= " + literal
	}
	return r.typ(obj.Type()) + " = " + literal
}

// floatLiteral returns an untyped floating-point expression with exactly the value.
func floatLiteral(value constant.Value) string {
	exact := constant.ToFloat(value).ExactString()
	if strings.Contains(exact, "p") { // too large or small for a fraction
		return "(" + exact + ")"
	}
	return "(" + strings.Replace(exact, "/", ".0/", 1) + ".0)"
}

func join(count int, separator string, part func(i int) string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, separator)
}
