package session

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/gotypes"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Magic is a line of a cell that is not Go.
type Magic struct {
	// Name is "%who", "!" and so on, or EndOfTime.
	Name, Argument string
	Offset         int
}

// EndOfTime names the Magic that follows the statement of a %time.
const EndOfTime = "end of %time"

// statements is what a cell runs, and the calls that the engine adds to it.
type statements struct {
	// Magics are the cell's magics, in order.
	Magics []Magic
	// EndsWithError is set if the last value of the final expression is an error.
	EndsWithError bool

	// own are the top-level statements that the user wrote.
	own            []ast.Stmt
	statementNames map[string]bool
	// definers has the names that each call of DefinedName announces.
	definers     [][]*ast.Ident
	definedCalls []ast.Stmt
	// finalCall is the final expression if it is a call, which may have no value.
	// show is the call that will display it.
	finalCall ast.Expr
	show      *ast.CallExpr
	// endOfStatements is a last statement that is wrong on purpose. go/types reports
	// it once the statements are checked and before any function's body is, which is
	// when promoteVariables must run.
	endOfStatements ast.Stmt
}

// onlyDeclares reports whether the cell is a program, or could be a file of one
// with variables in it.
func (c *Checked) onlyDeclares() bool {
	body := c.Cell.Entry.Body.List
	return (c.Cell.IsProgram || len(body) > 0) &&
		!slices.ContainsFunc(c.Cell.Items, func(item syntax.Item) bool { return item.Kind == syntax.Magic }) &&
		!slices.ContainsFunc(body, func(statement ast.Stmt) bool { _, ok := statement.(*ast.DeclStmt); return !ok })
}

// definedBy returns the names that a statement declares, or declares again.
func definedBy(statement ast.Stmt) (names []*ast.Ident) {
	switch statement := statement.(type) {
	case *ast.LabeledStmt:
		return definedBy(statement.Stmt)
	case *ast.DeclStmt:
		for _, spec := range statement.Decl.(*ast.GenDecl).Specs {
			names = append(names, specNames(spec)...)
		}
	case *ast.AssignStmt:
		for _, left := range statement.Lhs {
			if name, ok := left.(*ast.Ident); ok && statement.Tok == token.DEFINE {
				names = append(names, name)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name *ast.Ident) bool { return name.Name == "_" })
}

// placeVariablesAndConstants moves variables to the package level if the cell is
// in package order. Else it moves constants that measure the cell's variables,
// as in const n = len(table), among the statements.
func (c *Checked) placeVariablesAndConstants() {
	file := c.Cell.Declarations
	c.own, c.statementNames = c.Cell.Entry.Body.List, map[string]bool{}
	if c.inPackageOrder {
		for _, statement := range c.own {
			file.Decls = append(file.Decls, statement.(*ast.DeclStmt).Decl)
		}
		c.own = nil
		return
	}
	note := func(statement ast.Stmt) {
		for _, name := range definedBy(statement) {
			c.statementNames[name.Name] = true
		}
	}
	for _, statement := range c.own {
		note(statement)
	}
	file.Decls = slices.DeleteFunc(file.Decls, func(declaration ast.Decl) bool {
		if group, ok := declaration.(*ast.GenDecl); !ok || group.Tok != token.CONST {
			return false
		}
		declared := definedBy(&ast.DeclStmt{Decl: declaration})
		for node := range ast.Preorder(declaration) {
			if name, ok := node.(*ast.Ident); ok && c.statementNames[name.Name] && !slices.Contains(declared, name) {
				c.own = append(c.own, &ast.DeclStmt{Decl: declaration})
				note(c.own[len(c.own)-1])
				return true
			}
		}
		return false
	})
}

// call returns a call of one of the engine's functions.
func call(name string, position token.Pos, arguments ...ast.Expr) *ast.CallExpr {
	return &ast.CallExpr{Fun: &ast.Ident{Name: name, NamePos: position}, Lparen: position, Args: arguments, Rparen: position}
}

func callWith(name string, position token.Pos, n int) ast.Stmt {
	return &ast.ExprStmt{X: call(name, position, &ast.BasicLit{ValuePos: position, Kind: token.INT, Value: strconv.Itoa(n)})}
}

// announce returns the call that makes names visible to later cells. A cell that
// panics before it leaves them as they were.
func (c *Checked) announce(position token.Pos, names ...*ast.Ident) ast.Stmt {
	c.definers = append(c.definers, names)
	c.definedCalls = append(c.definedCalls, callWith(DefinedName, position, len(c.definers)-1))
	return c.definedCalls[len(c.definedCalls)-1]
}

// arrangeStatements puts the engine's calls among the cell's statements.
func (c *Checked) arrangeStatements() {
	type step struct {
		offset     int
		statements []ast.Stmt
	}
	var steps []step
	add := func(position token.Pos, statements ...ast.Stmt) {
		_, offset := c.Files.Offset(position)
		steps = append(steps, step{offset, statements})
	}
	for _, statement := range c.own {
		if names := definedBy(statement); len(names) > 0 {
			add(statement.Pos(), statement, c.announce(statement.Pos(), names...))
		} else {
			add(statement.Pos(), c.withShow(statement)...)
		}
	}
	c.readMagics()
	for i, magic := range c.Magics {
		position := c.Files.Pos(c.Cell.Statements, magic.Offset)
		add(position, callWith(MagicName, position, i))
	}
	for _, function := range c.inits {
		add(function.Pos(), &ast.ExprStmt{X: call(function.Name.Name, function.Pos())})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.offset, b.offset) })

	var body []ast.Stmt
	for d := range sortedValues(c.declared) {
		if d.kind == Variable {
			body = append(body, c.announce(c.named[d].Pos(), c.named[d]))
		}
	}
	for _, step := range steps {
		body = append(body, step.statements...)
	}
	if main := c.declared["main"]; c.Cell.IsProgram && main != nil {
		body = append(body, &ast.ExprStmt{X: call(main.unique, c.named[main].Pos())})
	}
	position := c.Files.Pos(c.Cell.Statements, 0) - 2 // in text that the user did not write
	c.endOfStatements = &ast.ExprStmt{X: &ast.BasicLit{ValuePos: position, Kind: token.INT, Value: "0"}}
	c.Cell.Entry.Name.Name = entryName
	c.Cell.Entry.Body.List = append(body, c.endOfStatements)
}

func (c *Checked) readMagics() {
	text := c.Cell.Source.Text
	for i, item := range c.Cell.Items {
		if item.Kind != syntax.Magic {
			continue
		}
		name, argument := syntax.ParseMagic(text[item.Start:item.End])
		c.Magics = append(c.Magics, Magic{name, argument, item.Start})
		if name != "%time" {
			continue
		}
		// What is timed runs to the end of the line on which it ends.
		end := item.End
		for _, timed := range c.Cell.Items[i+1:] {
			if strings.Contains(text[end:timed.Start], "\n") {
				break
			}
			end = timed.End
		}
		if end == item.End {
			c.Problems = append(c.Problems, syntax.Diagnostic{Source: c.Cell.Source, Offset: item.Start, Message: "%time needs a statement after it; %%time times a whole cell"})
		}
		c.Magics = append(c.Magics, Magic{Name: EndOfTime, Offset: end})
	}
}

// withShow returns a statement, with a call that displays it if it is the cell's
// final expression.
func (c *Checked) withShow(statement ast.Stmt) []ast.Stmt {
	expression, ok := statement.(*ast.ExprStmt)
	if !ok {
		return []ast.Stmt{statement}
	}
	last := c.Cell.Items[len(c.Cell.Items)-1]
	if _, offset := c.Files.Offset(statement.Pos()); offset < last.Start {
		return []ast.Stmt{statement}
	}
	c.show = call(ShowName, statement.Pos())
	if _, isCall := ast.Unparen(expression.X).(*ast.CallExpr); isCall {
		c.finalCall = expression.X
		return []ast.Stmt{statement, &ast.ExprStmt{X: c.show}}
	}
	c.show.Args = []ast.Expr{expression.X}
	return []ast.Stmt{&ast.ExprStmt{X: c.show}}
}

// FinalExpression returns the expression that ends the cell, or nil.
func (c *Checked) FinalExpression() ast.Expr {
	if c.finalCall != nil || c.show == nil {
		return c.finalCall
	}
	return c.show.Args[0]
}

// promoteVariables shows the cell's functions what its statements declared.
func (c *Checked) promoteVariables() {
	scope := c.Info.Scopes[c.Cell.Entry.Type]
	for _, name := range scope.Names() {
		obj := scope.Lookup(name)
		gotypes.Bind(c.Info.Scopes[c.Cell.Declarations], name, obj)
		switch obj.(type) {
		case *types.Var:
			c.definitions[obj] = c.session.newDefinition(Variable, name, c.Cell.Source)
		case *types.Const:
			d := c.session.newDefinition(Constant, name, c.Cell.Source)
			c.definitions[obj] = d
			for _, statement := range c.own {
				if group, ok := statement.(*ast.DeclStmt); ok && group.Pos() <= obj.Pos() && obj.Pos() < group.End() {
					c.written[d] = group.Decl
				}
			}
		default:
			c.problem(obj.Pos(), "a type at the top level of a cell cannot have a label")
		}
	}
}
