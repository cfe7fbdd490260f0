package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/gonabla/gonabla/internal/cell/syntax"
	"github.com/gonabla/gonabla/internal/cell/typemap"
	"github.com/gonabla/gonabla/internal/version"
)

// In a cell, graph.Compile traces again when a Go variable or a function that it
// used has changed. In a program it cannot, and would go on with the old value.

// A site is a piece of a cell.
type site struct {
	cell *cell
	node ast.Node
}

func (s site) isBefore(other site) bool {
	return s.cell.number < other.cell.number ||
		s.cell == other.cell && s.cell.offset(s.node.Pos()) < other.cell.offset(other.node.Pos())
}

// A write is a name that is given a value.
type write struct {
	site
	// inFunction is set if the write may run later than its place suggests.
	inFunction bool
}

// traceCheck holds, by identity, the code behind each name and the writes to it.
type traceCheck struct {
	*program
	compiles, methods []site
	bodies            map[any][]site
	writes            map[any][]write
}

// refuseStaleTraces refuses a notebook that changes what a compiled function uses.
func (p *program) refuseStaleTraces() {
	t := &traceCheck{program: p, bodies: map[any][]site{}, writes: map[any][]write{}}
	for _, c := range p.cells[1:] {
		for _, statement := range c.statements {
			t.collect(c, statement)
		}
		for _, d := range c.declarations {
			if !d.isRepeat {
				t.collect(c, d.node)
			}
		}
	}
	for _, compile := range t.compiles {
		seen := map[any]bool{}
		for _, argument := range compile.node.(*ast.CallExpr).Args {
			t.follow(site{compile.cell, argument}, compile, seen)
		}
		for _, method := range t.methods { // any may be called through an interface
			t.follow(method, compile, seen)
		}
	}
}

// identity is the same for a variable, function or method in every cell.
func (t *traceCheck) identity(c *cell, obj types.Object) any {
	if function, ok := obj.(*types.Func); ok && function.Signature().Recv() != nil {
		return function.FullName()
	}
	if variable, ok := obj.(*types.Var); ok && variable.IsField() {
		return "." + variable.Name()
	}
	if e := t.entityOf(c, obj); e != nil {
		return e
	}
	return obj
}

func (t *traceCheck) collect(c *cell, root ast.Node) {
	ast.PreorderStack(root, nil, func(node ast.Node, ancestors []ast.Node) bool {
		var targets []ast.Expr
		switch node := node.(type) {
		case *ast.SelectorExpr:
			function, _ := c.Info.Uses[node.Sel].(*types.Func)
			call, isCalled := ancestors[len(ancestors)-1].(*ast.CallExpr)
			if isCalled && function != nil && function.FullName() == version.Module+"/runtime/graph.Compile" {
				t.compiles = append(t.compiles, site{c, call})
			}
		case *ast.FuncDecl:
			if targets = []ast.Expr{node.Name}; node.Recv != nil {
				t.methods = append(t.methods, site{c, node})
			}
		case *ast.AssignStmt:
			targets = node.Lhs
		case *ast.IncDecStmt:
			targets = []ast.Expr{node.X}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				targets = append(targets, name)
			}
		}
		for _, target := range targets {
			t.noteWrite(site{c, node}, rootName(target), ancestors)
			// A field may be reached by another name. Functions that set one are mostly constructors.
			if field, ok := target.(*ast.SelectorExpr); ok && !slices.ContainsFunc(ancestors, isFunction) {
				t.noteWrite(site{c, node}, field.Sel, ancestors)
			}
		}
		return true
	})
}

func (t *traceCheck) noteWrite(by site, name *ast.Ident, ancestors []ast.Node) {
	obj := by.cell.Info.ObjectOf(name)
	if obj == nil {
		return
	}
	identity := t.identity(by.cell, obj)
	for node := range ast.Preorder(by.node) {
		if isFunction(node) {
			t.bodies[identity] = append(t.bodies[identity], site{by.cell, node})
		}
	}
	if by.cell.Info.Defs[name] != nil && t.writes[identity] == nil {
		t.writes[identity] = []write{} // the first declaration changes nothing
		return
	}
	t.writes[identity] = append(t.writes[identity], write{site{by.cell, name}, slices.ContainsFunc(ancestors, isFunction)})
}

func isFunction(node ast.Node) bool {
	switch node.(type) {
	case *ast.FuncDecl, *ast.FuncLit:
		return true
	}
	return false
}

// rootName returns the x of x.field[i], or nil.
func rootName(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return rootName(e.X)
	case *ast.IndexExpr:
		return rootName(e.X)
	case *ast.StarExpr:
		return rootName(e.X)
	}
	return nil
}

// follow checks the names that code takes from outside itself, and the code behind them.
func (t *traceCheck) follow(code, compile site, seen map[any]bool) {
	within := func(position token.Pos) bool { return code.node.Pos() <= position && position < code.node.End() }
	for node := range ast.Preorder(code.node) {
		name, _ := node.(*ast.Ident)
		obj := code.cell.Info.ObjectOf(name)
		_, isFunc := obj.(*types.Func)
		if obj == nil || !typemap.InCell(obj) || within(obj.Pos()) && !isFunc {
			continue
		}
		identity := t.identity(code.cell, obj)
		if seen[identity] {
			continue
		}
		seen[identity] = true
		for _, w := range t.writes[identity] {
			if node != code.node && (w.inFunction || compile.isBefore(w.site)) { // Compile(f) keeps that f
				w.cell.refuse(w.node.Pos(), "%s changes here, and the function that cell %d gives to graph.Compile may use it, which a program cannot notice; pass it as an argument, or keep it in a tensor.Variable",
					syntax.Plain(name.Name), compile.cell.number)
			}
		}
		for _, body := range t.bodies[identity] {
			t.follow(body, compile, seen)
		}
	}
}
