package lower

import (
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/internal/cell/machine"
	"github.com/gonabla/gonabla/internal/cell/syntax"
	"github.com/gonabla/gonabla/internal/cell/typemap"
	"github.com/gonabla/gonabla/internal/watch"
)

// noteMentions lists the variables from outside that fn names, so that a trace
// which runs it can tell when they change.
func (p *Program) noteMentions(fn *ssa.Function, code *machine.Code) {
	for _, v := range fn.FreeVars {
		if fn.Parent() == nil {
			code.Captures = append(code.Captures, machine.Mention{Name: fn.Object().Name(), Form: p.form(v.Type()), IsReceiver: true})
		} else {
			code.Captures = append(code.Captures, machine.Mention{Name: v.Name(), Form: p.form(pointee(v))})
		}
	}
	seen := map[*ssa.Global]bool{}
	var operands []*ssa.Value
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			operands = instruction.Operands(operands[:0])
			for _, operand := range operands {
				global, ok := (*operand).(*ssa.Global)
				if !ok || seen[global] || global.Object() == nil || !typemap.InCell(global.Object()) {
					continue
				}
				seen[global] = true
				code.Globals = append(code.Globals, machine.Mention{
					Name: syntax.Plain(global.Name()), Form: p.form(pointee(global)), Address: p.address(global),
				})
			}
		}
	}
}

// form describes how to watch a value of a type. It makes no true type of a cell's, other than a map's.
func (p *Program) form(t types.Type) *watch.Form {
	if known, ok := p.forms.At(t).(*watch.Form); ok {
		return known
	}
	if p.forms.Len() == typemap.MaxTypes {
		typemap.RefuseCount()
	}
	form := &watch.Form{Layout: p.types.Layout(t)}
	p.forms.Set(t, form)
	p.addLinks(form, t, 0)
	return form
}

func (p *Program) addLinks(form *watch.Form, t types.Type, offset uintptr) {
	link := func(kind watch.Kind, to types.Type, count int) {
		if inner := p.innerForm(to); inner != nil {
			form.Links = append(form.Links, watch.Link{Offset: offset, Kind: kind, To: inner, Count: count})
		}
	}
	dynamic := func(t reflect.Type) {
		form.Links = append(form.Links, watch.Link{Offset: offset, Kind: watch.Dynamic, Type: t})
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		link(watch.Pointer, u.Elem(), 0)
	case *types.Slice:
		link(watch.Slice, u.Elem(), 0)
	case *types.Array:
		link(watch.Inline, u.Elem(), int(u.Len()))
	case *types.Map:
		dynamic(p.types.Type(u))
	case *types.Interface:
		if u.NumMethods() == 0 {
			dynamic(reflect.TypeFor[any]())
		} else {
			dynamic(reflect.TypeFor[error]())
		}
	case *types.Struct:
		if isLibraryStruct(t) {
			link(watch.Inline, t, 1)
			return
		}
		for i := range u.NumFields() {
			p.addLinks(form, u.Field(i).Type(), offset+p.types.Layout(t).Field(i).Offset)
		}
	}
}

// innerForm returns the form of what a link leads to, or nil if there is nothing to watch.
func (p *Program) innerForm(t types.Type) *watch.Form {
	switch {
	case elementsIn(t) > longestArray:
		return nil
	case !isLibraryStruct(t):
		return p.form(t)
	case !slices.ContainsFunc(slices.Collect(t.Underlying().(*types.Struct).Fields()), (*types.Var).Exported):
		return nil
	}
	if linked := typemap.Linked(t); linked != nil {
		return watch.Forms{}.Of(linked)
	}
	return nil
}

// A longer array may have no layout.
const longestArray = 1 << 24

func elementsIn(t types.Type) float64 {
	if array, ok := t.Underlying().(*types.Array); ok {
		return float64(array.Len()) * elementsIn(array.Elem())
	}
	return 1
}

func isLibraryStruct(t types.Type) bool {
	_, isStruct := t.Underlying().(*types.Struct)
	named, ok := types.Unalias(t).(*types.Named)
	return isStruct && ok && !typemap.InCell(named.Obj())
}
