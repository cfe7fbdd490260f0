package export

import (
	"go/types"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// showFinalExpression prints what the notebook displayed.
func (b *body) showFinalExpression() {
	final := b.FinalExpression()
	if final == nil {
		return
	}
	t := b.Info.TypeOf(final)
	_, isTuple := t.(*types.Tuple) // as is that of a call without a value
	shows, endsWithError := b.Shows()
	if !shows {
		if !isTuple {
			b.replace(final.Pos(), final.Pos(), "_ = ")
		}
		return
	}
	// The notebook prints the result after all else that the cell prints.
	isLast := !b.isWrapped && !b.isTimed && !slices.ContainsFunc(b.Magics, func(m session.Magic) bool { return m.Name == "%time" })
	basic, _ := t.(*types.Basic)
	needsViz := b.needsViz(t, map[types.Type]bool{})

	values, end := "", ""
	if endsWithError {
		values, end = b.helper("withoutNilError")+"(", ")..."
	}
	switch {
	case needsViz && !isLast:
		values, end = b.helper("showLater")+"("+values, end+")"
	case needsViz && isTuple:
		values, end = b.helper("show")+"("+values, end+")"
	case needsViz:
		values, end = b.packageNamed("viz")+".Show(", ")"
	case !isLast:
		values, end = b.helper("printLater")+"("+b.helper("text")+"("+values, end+"))"
	case basic != nil && basic.Info()&types.IsString == 0:
		values, end = b.packageNamed("fmt")+".Println(", ")"
	default:
		values, end = b.packageNamed("fmt")+".Print("+b.helper("text")+"("+values, end+"))"
	}
	if !isLast {
		b.after = append(b.after, b.helper("printResult")+"()")
	}
	b.replace(final.Pos(), final.Pos(), values)
	b.replace(final.End(), final.End(), end)
}

// needsViz reports whether package viz might show a value otherwise than fmt
// prints it. Without such values the program does not import it.
func (p *program) needsViz(t types.Type, seen map[types.Type]bool) bool {
	if t = types.Unalias(t); seen[t] {
		return false
	}
	seen[t] = true
	parts := slices.Collect(typemap.Parts(t))
	switch t := t.(type) {
	case *types.Named:
		pkg := t.Obj().Pkg()
		if pkg == nil { // error
			return false
		}
		if session.InProject(pkg) || pkg.Path() == "image" || pkg.Path() == "gonum.org/v1/plot" {
			return true
		}
		parts = append(parts, t.Underlying())
	case *types.Interface:
		return p.usesProject
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	}
	return slices.ContainsFunc(parts, func(part types.Type) bool { return p.needsViz(part, seen) })
}
