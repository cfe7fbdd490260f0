package session

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// An UnreadError is a variable of type error that a statement at the top level of
// a cell assigns, and that nothing reads before it is assigned again.
type UnreadError struct {
	Statement ast.Stmt
	Name      *ast.Ident
}

// UnreadErrors returns them. Sentinels, which are named like ErrClosed or errClosed,
// are left out, and so is a value that comes from no call and is overwritten.
func (c *Checked) UnreadErrors() []UnreadError {
	var (
		assigned []UnreadError
		fromCall []bool
	)
	for _, statement := range c.Cell.Entry.Body.List {
		inner := statement
		if block, ok := statement.(*ast.BlockStmt); ok && len(block.List) == 1 && !slices.Contains(c.own, statement) {
			inner = block.List[0] // it was a var declaration
		}
		assignment, ok := inner.(*ast.AssignStmt)
		if !ok || c.Cell.IsProgram {
			continue
		}
		_, isCall := assignment.Rhs[0].(*ast.CallExpr)
		for _, left := range assignment.Lhs {
			if name, ok := left.(*ast.Ident); ok && c.definitions[c.Info.ObjectOf(name)] != nil && isError(c.Info.TypeOf(name)) {
				assigned, fromCall = append(assigned, UnreadError{statement, name}), append(fromCall, isCall)
			}
		}
	}
	if assigned == nil {
		return nil
	}
	uses := map[types.Object][]token.Pos{}
	for name, obj := range c.Info.Uses {
		if isError(obj.Type()) {
			uses[obj] = append(uses[obj], name.Pos())
		}
	}
	var unread []UnreadError
	overwriters := map[types.Object]UnreadError{}
	for i, target := range slices.Backward(assigned) {
		obj := c.Info.ObjectOf(target.Name)
		next, isOverwritten := overwriters[obj]
		overwriters[obj] = target
		reads := func(at token.Pos) bool {
			if at < c.Cell.Statements.FileStart { // a function of the cell
				return true
			}
			return at > target.Name.Pos() && (!isOverwritten || at != next.Name.Pos() && at <= next.Statement.End())
		}
		if !isSentinel(c.definitions[obj].name) && (fromCall[i] || !isOverwritten) && !slices.ContainsFunc(uses[obj], reads) {
			unread = append(unread, target)
		}
	}
	return unread
}

func isSentinel(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), "err") && token.IsExported(name[len("err"):])
}

// DroppedErrors returns the statements under root that call one of gonabla's
// functions and drop its error. To drop that of tensor.Try is its purpose.
func (c *Checked) DroppedErrors(root ast.Node) (statements []*ast.ExprStmt) {
	for node := range ast.Preorder(root) {
		statement, ok := node.(*ast.ExprStmt)
		if !ok || statement.X == c.finalCall {
			continue
		}
		called, ok := ast.Unparen(statement.X).(*ast.CallExpr)
		if !ok {
			continue
		}
		callee, ok := typeutil.Callee(c.Info, called).(*types.Func)
		if ok && InProject(callee.Pkg()) && callee.Name() != "Try" && endsWithError(c.Info.TypeOf(called)) {
			statements = append(statements, statement)
		}
	}
	return statements
}

func endsWithError(t types.Type) bool {
	if tuple, ok := t.(*types.Tuple); ok {
		return tuple.Len() > 0 && isError(tuple.At(tuple.Len()-1).Type())
	}
	return isError(t)
}

// reportUnchecked hands unread and dropped errors to the engine as soon as they
// arise, since a later panic or a long loop would hide them.
func (c *Checked) reportUnchecked(files []*ast.File) {
	for _, file := range files {
		for _, statement := range c.DroppedErrors(file) {
			statement.X = c.checkedCall(DroppedName, statement.Pos(), statement.X)
		}
	}
	reports := map[ast.Stmt][]ast.Stmt{}
	for _, unread := range c.UnreadErrors() {
		at := unread.Name.Pos()
		_, line := c.Files.Line(at)
		subject := &ast.BasicLit{ValuePos: at, Kind: token.STRING}
		text := fmt.Sprintf("%s, line %d: %s", c.Cell.Source.Name, line, syntax.Plain(unread.Name.Name))
		c.Info.Types[subject] = types.TypeAndValue{Type: types.Typ[types.String], Value: constant.MakeString(text)}
		variable := &ast.Ident{Name: unread.Name.Name, NamePos: at}
		c.Info.Uses[variable], c.Info.Types[variable] = c.Info.ObjectOf(unread.Name), types.TypeAndValue{Type: c.Info.TypeOf(unread.Name)}
		reports[unread.Statement] = append(reports[unread.Statement], &ast.ExprStmt{X: c.checkedCall(UnreadName, at, subject, variable)})
	}
	var body []ast.Stmt
	for _, statement := range c.Cell.Entry.Body.List {
		body = append(append(body, statement), reports[statement]...)
	}
	c.Cell.Entry.Body.List = body
}

// checkedCall returns a call of one of the engine's functions, as if the checker had seen it.
func (c *Checked) checkedCall(name string, position token.Pos, arguments ...ast.Expr) ast.Expr {
	called, function := call(name, position, arguments...), c.Package.Scope().Lookup(name)
	c.Info.Uses[called.Fun.(*ast.Ident)] = function
	c.Info.Types[called.Fun], c.Info.Types[called] = types.TypeAndValue{Type: function.Type()}, types.TypeAndValue{Type: types.NewTuple()}
	return called
}
