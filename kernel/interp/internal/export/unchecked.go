package export

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/kernel/interp/internal/session"
)

// This file does for a program what the engine does for a careless cell.

// wrap makes a call the argument of a helper.
func (p *program) wrap(c *cell, helper string, call ast.Expr) {
	start, end := c.offset(call.Pos()), c.offset(call.End())
	c.names = append(c.names, edit{start, start, p.helper(helper) + "("}, edit{end, end, ")"})
}

// warnOfErrors has the program report the errors that a cell would warn of.
func (p *program) warnOfErrors(c *cell) {
	for _, file := range []*ast.File{c.Cell.Statements, c.Cell.Declarations} {
		for _, statement := range c.DroppedErrors(file) {
			p.wrap(c, "warnOfError", statement.X)
		}
	}
	for _, unread := range c.UnreadErrors() {
		_, end := c.withComments(c.offset(unread.Statement.Pos()), c.offset(unread.Statement.End()))
		variable := p.entityOf(c, c.Info.ObjectOf(unread.Name))
		c.names = append(c.names, edit{end, end, "\n" + p.helper("warnOfError") + "(" + variable.marker + ")"})
	}
}

// vizCalls returns a cell's calls of one function of package viz, but for those of a go or a defer.
func (c *cell) vizCalls(name string) (calls []*ast.CallExpr) {
	for _, file := range []*ast.File{c.Cell.Statements, c.Cell.Declarations} {
		var postponed *ast.CallExpr
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GoStmt:
				postponed = node.Call
			case *ast.DeferStmt:
				postponed = node.Call
			case *ast.CallExpr:
				callee, ok := typeutil.Callee(c.Info, node).(*types.Func)
				if ok && node != postponed && session.InProject(callee.Pkg()) && callee.Pkg().Name() == "viz" && callee.Name() == name {
					calls = append(calls, node)
				}
			}
		}
	}
	return calls
}

// closeRuns has runs on disk write their last steps, as the end of a cell makes them.
// It returns the statement that ends main, or "".
func (p *program) closeRuns() string {
	if !slices.ContainsFunc(p.cells[1:], func(c *cell) bool { return c.vizCalls("LogDir") != nil }) {
		return ""
	}
	for _, c := range p.cells[1:] {
		for _, call := range c.vizCalls("Watch") {
			p.wrap(c, "closeAtEnd", call)
		}
	}
	return "\n\n" + p.helper("closeRuns") + "()"
}
