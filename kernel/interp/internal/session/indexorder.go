package session

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/astutil"
)

// orderIndexing makes f()[g()] call f first. If f gives an array or a string,
// go/ssa calls g first, so the expression becomes
//
//	func(x X, i I) E { return x[i] }(f(), g())
func (c *Checked) orderIndexing(file *ast.File) {
	astutil.Apply(file, nil, func(cursor *astutil.Cursor) bool {
		e, ok := cursor.Node().(*ast.IndexExpr)
		if !ok || !c.hasEffects(e.X) || !c.hasEffects(e.Index) {
			return true
		}
		// Elements of slices and maps are assignable, and are evaluated in order.
		if element := c.Info.Types[e]; element.IsValue() && !element.Assignable() {
			cursor.Replace(c.asCall(e))
		}
		return true
	})
}

func (c *Checked) hasEffects(e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		switch node := node.(type) {
		case *ast.CallExpr:
			if c.Info.Types[node].Value == nil {
				return true
			}
		case *ast.UnaryExpr:
			if node.Op == token.ARROW {
				return true
			}
		}
	}
	return false
}

func (c *Checked) asCall(e *ast.IndexExpr) ast.Expr {
	function := &ast.FuncLit{
		Type: &ast.FuncType{Func: e.Pos(), Params: &ast.FieldList{}},
		Body: &ast.BlockStmt{Lbrace: e.Lbrack, List: []ast.Stmt{&ast.ReturnStmt{Results: []ast.Expr{e}}}, Rbrace: e.Rbrack},
	}
	called := &ast.CallExpr{Fun: function, Lparen: e.Lbrack, Args: []ast.Expr{e.X, e.Index}, Rparen: e.Rbrack}
	var parameters []*types.Var
	for _, operand := range []*ast.Expr{&e.X, &e.Index} {
		name := &ast.Ident{Name: "operand", NamePos: (*operand).Pos()}
		parameter := types.NewParam(name.Pos(), c.Package, name.Name, c.Info.TypeOf(*operand))
		c.Info.Defs[name], c.Info.Types[name] = parameter, types.TypeAndValue{Type: parameter.Type()}
		function.Type.Params.List = append(function.Type.Params.List, &ast.Field{Names: []*ast.Ident{name}})
		c.Info.Uses[name], parameters, *operand = parameter, append(parameters, parameter), name
	}
	result := types.NewTuple(types.NewParam(e.Pos(), c.Package, "", c.Info.TypeOf(e)))
	function.Type.Results = &ast.FieldList{List: []*ast.Field{{}}}
	signature := types.TypeAndValue{Type: types.NewSignatureType(nil, nil, nil, types.NewTuple(parameters...), result, false)}
	c.Info.Types[function], c.Info.Types[function.Type], c.Info.Types[called] = signature, signature, c.Info.Types[e]
	return called
}
