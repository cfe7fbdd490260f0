package session

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/cell/lower"
)

// An UnreadError is a variable of type error that a cell assigns and never reads.
type UnreadError struct {
	Name    string
	Line    int
	Storage *lower.Variable
}

// UnreadErrors returns them for a cell that has been built. Sentinels, which are
// named like ErrClosed or errClosed, are left out.
func (c *Checked) UnreadErrors() []UnreadError {
	var assigned []*ast.Ident
	for _, statement := range c.Cell.Entry.Body.List {
		if block, ok := statement.(*ast.BlockStmt); ok && len(block.List) == 1 && !slices.Contains(c.own, statement) {
			statement = block.List[0] // it was a var declaration
		}
		assignment, ok := statement.(*ast.AssignStmt)
		if !ok || c.Cell.IsProgram {
			continue
		}
		for _, left := range assignment.Lhs {
			if name, ok := left.(*ast.Ident); ok && c.definitions[c.Info.ObjectOf(name)] != nil && isError(c.Info.TypeOf(name)) {
				assigned = append(assigned, name)
			}
		}
	}
	var unread []UnreadError
	for _, target := range assigned {
		obj := c.Info.ObjectOf(target)
		d := c.definitions[obj]
		if isSentinel(d.name) || c.isUsedAfter(obj, target.Pos()) {
			continue
		}
		_, line := c.Files.Line(target.Pos())
		unread = append(unread, UnreadError{d.name, line, d.storage})
	}
	return unread
}

func isSentinel(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), "err") && token.IsExported(name[len("err"):])
}

// isUsedAfter reports whether obj is mentioned by a function of the cell or by a
// later statement.
func (c *Checked) isUsedAfter(obj types.Object, position token.Pos) bool {
	statements := c.Cell.Statements
	for name, used := range c.Info.Uses {
		if used == obj && (name.Pos() > position || name.Pos() < statements.FileStart) {
			return true
		}
	}
	return false
}
