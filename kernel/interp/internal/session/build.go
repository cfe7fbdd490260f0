package session

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/gotypes"
	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
)

// build returns a cell that has no Problems in the form that package lower takes,
// and the functions in it.
func (c *Checked) build() (*lower.Cell, map[ast.Node]*function) {
	c.describe()

	files := []*ast.File{c.Cell.Statements, c.Cell.Declarations, c.support}
	for _, declaration := range c.support.Decls[1:] {
		declaration.(*ast.FuncDecl).Body = nil
	}
	for d, file := range c.prelude {
		if function, ok := file.Decls[0].(*ast.FuncDecl); ok && !d.isGeneric && !c.isNew(d) && d != c.wrapper {
			function.Body = nil // it is compiled already
		}
		files = append(files, file)
	}
	functions := c.findFunctions(files)
	c.findRecipes()
	c.finishEntry()
	c.reportUnchecked(files)
	program := lower.NewSSA(c.Files.FileSet)
	for _, file := range files {
		if c.session.linker.IsDebugging() {
			lower.MarkStatements(file, c.Info)
		}
		lower.Prepare(program, file, c.Info)
	}

	cell := &lower.Cell{
		Package:    program.CreatePackage(c.Package, files, c.Info, false),
		Entry:      c.Info.Defs[c.Cell.Entry.Name].(*types.Func),
		Variable:   func(obj types.Object) *lower.Variable { return c.definitions[obj].storage },
		Describe:   c.describeType,
		Locate:     c.Files.Line,
		Intrinsics: map[string]any{DroppedName: c.session.dropped},
	}
	maps.Copy(cell.Intrinsics, c.intrinsics)
	cell.Build = func() error {
		c.limitReachableTypes()
		return limitInstances(gotypes.ContextOf(program), cell.Package.Build)
	}
	for d, name := range c.named {
		if d.outline != nil {
			cell.Declared = append(cell.Declared, c.Info.Defs[name].(*types.Func))
		}
	}
	if c.wrapper != nil {
		cell.Wrapper = c.Package.Scope().Lookup(c.wrapper.unique).(*types.Func)
	}
	for _, d := range c.changedTypes() {
		cell.Changed = append(cell.Changed, c.Package.Scope().Lookup(d.unique).(*types.TypeName))
	}
	return cell, functions
}

// finishEntry turns the statements as they were checked into the statements that
// run: their declarations become assignments to package-level variables.
func (c *Checked) finishEntry() {
	body := slices.DeleteFunc(c.Cell.Entry.Body.List, func(statement ast.Stmt) bool { return statement == c.endOfStatements })
	body = c.finishShow(body)
	if c.inPackageOrder {
		c.Cell.Entry.Body.List = append(c.initialisers(), body[len(c.definedCalls):]...)
		c.Info.InitOrder = nil
		return
	}
	variables := &ast.ValueSpec{}
	for i, statement := range body {
		for _, name := range definedBy(statement) {
			if _, ok := c.Info.Defs[name].(*types.Var); ok {
				variables.Names = append(variables.Names, name)
			}
		}
		body[i] = c.asAssignments(statement)
	}
	c.Cell.Entry.Body.List = body
	c.Cell.Statements.Decls = append(c.Cell.Statements.Decls, &ast.GenDecl{Tok: token.VAR, Specs: []ast.Spec{variables}})
}

// finishShow gives the final call's values to show, now that it is known whether
// it has any, or else drops the call of show.
func (c *Checked) finishShow(body []ast.Stmt) []ast.Stmt {
	if c.show == nil {
		return body
	}
	without := func(expression ast.Expr) []ast.Stmt {
		return slices.DeleteFunc(body, func(statement ast.Stmt) bool {
			s, ok := statement.(*ast.ExprStmt)
			return ok && s.X == expression
		})
	}
	if c.finalCall != nil {
		if c.Info.Types[c.finalCall].IsVoid() || c.isPrint(ast.Unparen(c.finalCall).(*ast.CallExpr)) {
			return without(c.show)
		}
		c.show.Args, body = []ast.Expr{c.finalCall}, without(c.finalCall)
	}
	c.EndsWithError = endsWithError(c.Info.TypeOf(c.show.Args[0]))
	return body
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func (c *Checked) isPrint(call *ast.CallExpr) bool {
	name, _ := ast.Unparen(call.Fun).(*ast.Ident)
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	function, ok := c.Info.Uses[name].(*types.Func)
	return ok && (strings.HasPrefix(function.FullName(), "fmt.Print") || strings.HasPrefix(function.FullName(), "fmt.Fprint"))
}

func (c *Checked) asAssignments(statement ast.Stmt) ast.Stmt {
	switch s := statement.(type) {
	case *ast.LabeledStmt:
		s.Stmt = c.asAssignments(s.Stmt)
	case *ast.AssignStmt:
		if s.Tok == token.DEFINE {
			s.Tok = token.ASSIGN
		}
	case *ast.DeclStmt:
		group, block := s.Decl.(*ast.GenDecl), &ast.BlockStmt{Lbrace: s.Pos(), Rbrace: s.End()}
		if group.Tok != token.VAR {
			break
		}
		for _, spec := range group.Specs {
			spec := spec.(*ast.ValueSpec)
			var variables []*types.Var
			for _, name := range spec.Names {
				variables = append(variables, c.Info.Defs[name].(*types.Var))
			}
			block.List = append(block.List, c.assignment(variables, spec.Values...))
		}
		return block
	}
	return statement
}

// assignment returns a statement that assigns values, or zeroes if there are none.
func (c *Checked) assignment(variables []*types.Var, values ...ast.Expr) ast.Stmt {
	statement := &ast.AssignStmt{Tok: token.ASSIGN, TokPos: variables[0].Pos(), Rhs: values}
	for _, v := range variables {
		name := &ast.Ident{Name: v.Name(), NamePos: v.Pos()}
		c.Info.Defs[name] = v
		statement.Lhs = append(statement.Lhs, name)
		if len(values) == 0 { // to go/ssa, nil is the zero value of any type
			zero := &ast.Ident{Name: "nil", NamePos: v.Pos()}
			c.Info.Uses[zero], c.Info.Types[zero] = types.Universe.Lookup("nil"), types.TypeAndValue{Type: v.Type()}
			statement.Rhs = append(statement.Rhs, zero)
		}
	}
	return statement
}

// initialisers returns the statements that initialise variables in package order.
func (c *Checked) initialisers() (body []ast.Stmt) {
	announcements := map[*types.Var]ast.Stmt{}
	for i, names := range c.definers {
		announcements[c.Info.Defs[names[0]].(*types.Var)] = c.definedCalls[i]
	}
	for _, initialiser := range c.Info.InitOrder {
		body = append(body, c.assignment(initialiser.Lhs, initialiser.Rhs))
		for _, v := range initialiser.Lhs {
			if announcement := announcements[v]; announcement != nil {
				body = append(body, announcement)
			}
			delete(announcements, v)
		}
	}
	var zeroes []ast.Stmt
	for v, announcement := range announcements {
		zeroes = append(zeroes, c.assignment([]*types.Var{v}), announcement)
	}
	return append(zeroes, body...)
}
