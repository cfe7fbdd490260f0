package session

// Declaring a variable again usually reuses its storage, so older code needs no compiling. But after
// kept = append(kept, &net), that would overwrite what kept holds. Such a variable is made anew, as in Go.

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// notePointers marks the variables to which the cell may store a pointer.
func (c *Checked) notePointers() {
	for _, file := range []*ast.File{c.Cell.Statements, c.Cell.Declarations} {
		ast.PreorderStack(file, nil, func(node ast.Node, ancestors []ast.Node) bool {
			if d := c.variableAround(c.pointee(node)); d != nil && !c.onlyFillsIn(ancestors[len(ancestors)-1]) {
				d.isPointedTo = true
			}
			return true
		})
	}
}

// pointee returns x for &x, or for x[:] of an array, and else nil.
func (c *Checked) pointee(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.UnaryExpr:
		if node.Op == token.AND {
			return node.X
		}
	case *ast.SliceExpr:
		if c.isArray(node.X) {
			return node.X
		}
	}
	return nil
}

func (c *Checked) isArray(x ast.Expr) bool {
	_, ok := c.Info.TypeOf(x).Underlying().(*types.Array)
	return ok
}

// variableAround returns the top-level variable in whose own storage a place is, or nil.
func (c *Checked) variableAround(place ast.Expr) *definition {
	switch place := ast.Unparen(place).(type) {
	case *ast.Ident:
		// One that holds a function shares a slot with the functions of its name.
		if obj := c.Info.Uses[place]; obj != nil {
			if _, isFunction := obj.Type().Underlying().(*types.Signature); !isFunction {
				return c.definitions[obj]
			}
		}
	case *ast.SelectorExpr:
		if field := c.Info.Selections[place]; field != nil && !field.Indirect() {
			return c.variableAround(place.X)
		}
	case *ast.IndexExpr:
		if c.isArray(place.X) {
			return c.variableAround(place.X)
		}
	}
	return nil
}

// onlyFillsIn reports whether a pointer's user is a call of a library's function that gives
// nothing back to hold it, such as json.Unmarshal or flag.IntVar.
func (c *Checked) onlyFillsIn(user ast.Node) bool {
	call, ok := user.(*ast.CallExpr)
	if !ok {
		return false
	}
	callee, ok := typeutil.Callee(c.Info, call).(*types.Func)
	return ok && !typemap.InCell(callee) && callee.Signature().Recv() == nil && !holdsPointer(callee.Signature().Results())
}

// holdsPointer reports whether some results could keep a pointer that their function was given.
func holdsPointer(results *types.Tuple) bool {
	for result := range results.Variables() {
		if _, isBasic := result.Type().Underlying().(*types.Basic); !isBasic && !isError(result.Type()) {
			return true
		}
	}
	return false
}
