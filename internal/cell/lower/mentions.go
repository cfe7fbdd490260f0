package lower

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/internal/cell/machine"
	"github.com/gonabla/gonabla/internal/cell/syntax"
	"github.com/gonabla/gonabla/internal/cell/typemap"
)

// noteMentions lists the variables from outside that fn names, so that a trace
// which runs it can tell when they change.
func (p *Program) noteMentions(fn *ssa.Function, code *machine.Code) {
	if fn.Parent() != nil { // a bound method captures a value, not a variable
		for _, v := range fn.FreeVars {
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

// form describes how to watch a value of a type.
func (p *Program) form(t types.Type) *machine.Form {
	if known, ok := p.forms.At(t).(*machine.Form); ok {
		return known
	}
	form := &machine.Form{Layout: p.types.Layout(t)}
	p.forms.Set(t, form)
	p.addLinks(form, t, 0)
	return form
}

// addLinks leaves out the structs of compiled packages, which change as they are used.
func (p *Program) addLinks(form *machine.Form, t types.Type, offset uintptr) {
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		if isWatchable(u.Elem()) {
			form.Links = append(form.Links, machine.Link{Offset: offset, To: p.form(u.Elem())})
		}
	case *types.Slice:
		if isWatchable(u.Elem()) {
			form.Links = append(form.Links, machine.Link{Offset: offset, IsSlice: true, To: p.form(u.Elem())})
		}
	case *types.Struct:
		for i := 0; isWatchable(t) && i < u.NumFields(); i++ {
			p.addLinks(form, u.Field(i).Type(), offset+p.types.Layout(t).Field(i).Offset)
		}
	}
}

// isWatchable excludes a compiled package's struct, and an array too long to be watched, which may have no layout.
func isWatchable(t types.Type) bool {
	const longest = 1 << 16
	switch u := t.Underlying().(type) {
	case *types.Array:
		return u.Len() <= longest && isWatchable(u.Elem())
	case *types.Struct:
		named, ok := types.Unalias(t).(*types.Named)
		return !ok || typemap.InCell(named.Obj())
	}
	return true
}
