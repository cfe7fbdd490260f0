package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A body is the edits that turn a cell into statements of main.
type body struct {
	*program
	*cell
	edits []edit
}

func (b *body) replace(start, end token.Pos, text string) {
	b.edits = append(b.edits, edit{b.offset(start), b.offset(end), text})
}

// body returns what main does for a cell.
func (p *program) body(c *cell) string {
	b := &body{program: p, cell: c}
	if c.inPackageOrder && b.isReordered() {
		b.initialiseInPackageOrder()
	} else {
		for _, statement := range c.statements {
			b.define(statement)
		}
	}
	b.showFinalExpression()
	b.replaceMagics()
	last := b.removeDeclarations()

	text := strings.TrimSpace(apply(c.text, 0, len(c.text), append(b.edits, c.names...)) + last)
	if c.mayFail {
		text = "defer " + p.helper("goOn") + "()\n" + text
	}
	if c.isWrapped {
		text = "func() {\n" + text + "\n}()"
	}
	if c.isTimed {
		c.before, c.after = append(c.before, p.helper("startTimer")+"()"), slices.Insert(c.after, 0, p.helper("stopTimer")+"()")
	}
	return strings.TrimSpace(strings.Join(slices.Concat(c.before, []string{text}, c.after), "\n"))
}

// removeDeclarations leaves the statements, with a call in place of each init. It
// returns the calls that come after them.
func (b *body) removeDeclarations() (last string) {
	for _, item := range b.Cell.Items {
		start, end := b.withComments(item.Start, item.End)
		switch item.Kind {
		case syntax.Import, syntax.PackageClause:
			b.edits = append(b.edits, edit{item.Start, end, ""})
		case syntax.Declaration:
			b.edits = append(b.edits, edit{start, end, ""})
		}
	}
	main := ""
	for _, d := range b.declarations {
		switch function, ok := d.node.(*ast.FuncDecl); {
		case !ok || function.Recv != nil:
		case isInit(function):
			name := b.madeUp("initialise")
			if b.rename(function.Name, name); b.inPackageOrder {
				last += "\n" + name + "()"
			} else {
				start, _ := b.withComments(b.offset(function.Pos()), 0)
				b.edits = append(b.edits, edit{start, start, name + "()"})
			}
		case b.Cell.IsProgram && syntax.Plain(function.Name.Name) == "main":
			main = "\n" + b.entityOf(b.cell, d.function()).marker + "()"
		}
	}
	return last + main
}

// variable returns the entity of a top-level variable, or nil for _.
func (b *body) variable(name *ast.Ident) *entity {
	if obj := b.Info.ObjectOf(name); obj != nil {
		return b.entityOf(b.cell, obj)
	}
	return nil
}

// sort divides the variables that a statement defines into those that it still
// declares in the program, and those that are declared already.
func (b *body) sort(names []*ast.Ident) (fresh []*ast.Ident, old []*entity) {
	for _, name := range names {
		if e := b.variable(name); e != nil && e.first == name && !e.isGlobal {
			fresh = append(fresh, name)
		} else if e != nil {
			old = append(old, e)
		}
	}
	return fresh, old
}

func (b *body) declare(names []*ast.Ident) (text string) {
	for _, name := range names {
		obj := b.Info.Defs[name]
		text += "var " + b.variable(name).marker + " " + b.spell(b.cell, obj, obj.Type()) + "\n"
	}
	return text
}

// define turns the declaration of variables that are declared already into an
// assignment.
func (b *body) define(statement ast.Stmt) {
	switch s := statement.(type) {
	case *ast.LabeledStmt:
		b.define(s.Stmt)
	case *ast.AssignStmt:
		if s.Tok != token.DEFINE {
			return
		}
		var names []*ast.Ident
		for _, left := range s.Lhs {
			names = append(names, left.(*ast.Ident))
		}
		fresh, old := b.sort(names)
		inOuterScope := func(e *entity) bool { return e.isGlobal || b.isWrapped && e.cell != b.cell }
		if len(fresh) == 0 || slices.ContainsFunc(old, inOuterScope) {
			b.replace(s.Pos(), s.Pos(), b.declare(fresh))
			b.replace(s.TokPos, s.TokPos+2, "=")
		}
	case *ast.DeclStmt:
		b.defineGroup(s.Decl.(*ast.GenDecl))
	}
}

func (b *body) defineGroup(group *ast.GenDecl) {
	if !slices.ContainsFunc(group.Specs, func(spec ast.Spec) bool { _, old := b.sort(spec.(*ast.ValueSpec).Names); return old != nil }) {
		return
	}
	if group.Lparen.IsValid() {
		b.replace(group.Pos(), group.Lparen+1, "")
		b.replace(group.Rparen, group.End(), "")
	} else {
		b.replace(group.Pos(), group.Specs[0].Pos(), "")
	}
	for _, spec := range group.Specs {
		spec := spec.(*ast.ValueSpec)
		switch fresh, old := b.sort(spec.Names); {
		case old == nil:
			b.replace(spec.Pos(), spec.Pos(), "var ")
		case spec.Values == nil:
			b.replace(spec.Pos(), spec.End(), strings.TrimSpace(b.declare(fresh)+b.zero(spec.Names)))
		default:
			var markers []string
			for _, name := range spec.Names {
				if markers = append(markers, "_"); name.Name != "_" {
					markers[len(markers)-1] = b.variable(name).marker
				}
			}
			b.replace(spec.Pos(), spec.Values[0].Pos(), b.declare(fresh)+strings.Join(markers, ", ")+" = ")
		}
	}
}

// zero returns statements that zero those of the variables that may have a value.
func (b *body) zero(names []*ast.Ident) (text string) {
	for _, name := range names {
		e, obj := b.variable(name), b.Info.Defs[name]
		if e == nil || e.first == name && (!b.isWrapped || !e.isGlobal) { // a goto may come here twice
			continue
		}
		zero := "nil"
		switch t := obj.Type().Underlying().(type) {
		case *types.Struct, *types.Array:
			zero = b.spell(b.cell, obj, obj.Type()) + "{}"
		case *types.Basic:
			switch {
			case t.Info()&types.IsNumeric != 0:
				zero = "0"
			case t.Info()&types.IsString != 0:
				zero = `""`
			case t.Info()&types.IsBoolean != 0:
				zero = "false"
			}
		}
		text += e.marker + " = " + zero + "\n"
	}
	return text
}

func (b *body) specs() (specs []*ast.ValueSpec) {
	for _, statement := range b.statements {
		for _, spec := range statement.(*ast.DeclStmt).Decl.(*ast.GenDecl).Specs {
			specs = append(specs, spec.(*ast.ValueSpec))
		}
	}
	return specs
}

// isReordered reports whether a package's order of initialisation differs from
// that of the text, in a way that could be seen.
func (b *body) isReordered() bool {
	var values []ast.Expr
	for _, spec := range b.specs() {
		if len(spec.Values) > 1 || spec.Values == nil && values != nil && b.zero(spec.Names) != "" {
			return true
		}
		values = append(values, spec.Values...)
	}
	return !slices.EqualFunc(values, b.Info.InitOrder, func(value ast.Expr, initialiser *types.Initializer) bool {
		return ast.Unparen(value) == ast.Unparen(initialiser.Rhs)
	})
}

func (b *body) initialiseInPackageOrder() {
	text := ""
	for _, spec := range b.specs() {
		fresh, _ := b.sort(spec.Names)
		if text += b.declare(fresh); spec.Values == nil {
			text += b.zero(spec.Names)
		}
	}
	for _, initialiser := range b.Info.InitOrder {
		markers := slices.Repeat([]string{"_"}, len(initialiser.Lhs))
		for i, variable := range initialiser.Lhs {
			if e := b.entityOf(b.cell, variable); e != nil {
				markers[i] = e.marker
			}
		}
		text += strings.Join(markers, ", ") + " = " + b.source(initialiser.Rhs) + "\n"
	}
	for _, statement := range b.statements {
		b.replace(statement.Pos(), statement.End(), text)
		text = ""
	}
}
