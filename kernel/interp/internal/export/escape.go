package export

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// This is an escape analysis of function values, for reach.go. The literal in
// sort.Slice(xs, func...) is only lent, and that in http.HandleFunc("/", func...)
// escapes. What it cannot prove to be lent escapes.

// index fills in parents and uses.
func (c *cell) index() {
	c.parents, c.uses = map[ast.Node]ast.Node{}, map[types.Object][]*ast.Ident{}
	for _, file := range []*ast.File{c.Cell.Statements, c.Cell.Declarations} {
		ast.PreorderStack(file, nil, func(node ast.Node, ancestors []ast.Node) bool {
			if len(ancestors) > 0 {
				c.parents[node] = ancestors[len(ancestors)-1]
			}
			if name, ok := node.(*ast.Ident); ok {
				c.uses[c.Info.Uses[name]] = append(c.uses[c.Info.Uses[name]], name)
			}
			return true
		})
	}
}

// borrowers are the packages whose functions keep a function argument only in their result.
var borrowers = []string{"bytes", "gradients", "graph", "maps", "slices", "sort", "strings", "tensor"}

// keepers are the exceptions. A tape, for example, holds the rule that Custom was given.
var keepers = []string{"Custom", "CustomN", "Register", "RegisterPass", "Trace", "TraceBatched", "Wrap"}

// carrier returns the largest expression that only passes the function x on, such as
// gradients.Grad(x), and what that is a part of.
func (c *cell) carrier(x ast.Node) (carrier, parent ast.Node) {
	switch parent := c.parents[x].(type) {
	case *ast.ParenExpr, *ast.IndexExpr, *ast.IndexListExpr:
		return c.carrier(parent)
	case *ast.CallExpr:
		if parent.Fun != x && c.borrows(parent) && holdsFunction(c.Info.TypeOf(parent)) {
			return c.carrier(parent)
		}
	}
	return x, c.parents[x]
}

func (c *cell) borrows(call *ast.CallExpr) bool {
	callee, ok := typeutil.Callee(c.Info, call).(*types.Func)
	return ok && callee.Pkg() != nil && slices.Contains(borrowers, callee.Pkg().Name()) && !slices.Contains(keepers, callee.Name())
}

func holdsFunction(t types.Type) bool {
	if tuple, ok := t.(*types.Tuple); ok {
		return slices.ContainsFunc(slices.Collect(tuple.Variables()), func(v *types.Var) bool { return holdsFunction(v.Type()) })
	}
	_, isFunction := t.Underlying().(*types.Signature)
	return isFunction || slices.ContainsFunc(slices.Collect(typemap.Parts(t)), holdsFunction)
}

// assignedTo returns the variable that the function x is assigned to, or nil.
func (c *cell) assignedTo(x ast.Node) types.Object {
	x, parent := c.carrier(x)
	switch parent := parent.(type) {
	case *ast.AssignStmt:
		if i := slices.Index(parent.Rhs, x.(ast.Expr)); i >= 0 && len(parent.Lhs) == len(parent.Rhs) {
			if name, ok := parent.Lhs[i].(*ast.Ident); ok {
				return c.Info.ObjectOf(name)
			}
		}
	case *ast.ValueSpec:
		if i := slices.Index(parent.Values, x.(ast.Expr)); i >= 0 && len(parent.Names) == len(parent.Values) {
			return c.Info.Defs[parent.Names[i]]
		}
	}
	return nil
}

// isLent reports whether the function x can be called only until the statement of
// the cell that led to it is over.
func (p *program) isLent(c *cell, x ast.Node) bool {
	if variable := c.assignedTo(x); variable != nil {
		return p.entityOf(c, variable) == nil && !p.isKept(c, variable)
	}
	x, parent := c.carrier(x)
	call, ok := parent.(*ast.CallExpr)
	if !ok {
		_, isRange := parent.(*ast.RangeStmt)
		return isRange
	}
	switch c.parents[call].(type) {
	case *ast.GoStmt:
		return false
	case *ast.DeferStmt:
		if c.Cell.Statements.FileStart <= call.Pos() && call.Pos() < c.Cell.Statements.FileEnd { // it may wait for the cell's end
			return false
		}
	}
	if call.Fun == x || c.borrows(call) {
		return true
	}
	if e := p.entityOf(c, typeutil.Callee(c.Info, call)); e != nil && len(e.held) == 1 {
		if callee, ok := e.held[0].node.(*ast.FuncDecl); ok {
			parameters := e.held[0].cell.Info.Defs[callee.Name].(*types.Func).Signature().Params()
			return !p.isKept(e.held[0].cell, parameters.At(min(slices.Index(call.Args, x.(ast.Expr)), parameters.Len()-1)))
		}
	}
	return false
}

// isKept reports whether the function in a local variable or a parameter may outlive it.
func (p *program) isKept(c *cell, variable types.Object) bool {
	if kept, ok := p.leaks[variable]; ok {
		return kept
	}
	p.leaks[variable] = true // until it is known, for recursion
	p.leaks[variable] = slices.ContainsFunc(c.uses[variable], func(use *ast.Ident) bool {
		for outer := c.parents[use]; outer != nil && outer.Pos() > variable.Pos(); outer = c.parents[outer] {
			if _, captures := outer.(*ast.FuncLit); captures && !p.isLent(c, outer) {
				return true
			}
		}
		return !p.isLent(c, use)
	})
	return p.leaks[variable]
}
