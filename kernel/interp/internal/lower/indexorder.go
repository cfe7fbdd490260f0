package lower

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
func orderIndexing(file *ast.File, info *types.Info) {
	astutil.Apply(file, nil, func(cursor *astutil.Cursor) bool {
		e, ok := cursor.Node().(*ast.IndexExpr)
		if !ok || !hasEffects(e.X, info) || !hasEffects(e.Index, info) {
			return true
		}
		// Elements of slices and maps are assignable, and are evaluated in order.
		if element := info.Types[e]; element.IsValue() && !element.Assignable() {
			cursor.Replace(asCall(e, info))
		}
		return true
	})
}

func hasEffects(e ast.Expr, info *types.Info) bool {
	for node := range ast.Preorder(e) {
		switch node := node.(type) {
		case *ast.CallExpr:
			if info.Types[node].Value == nil {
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

func asCall(e *ast.IndexExpr, info *types.Info) ast.Expr {
	function := &ast.FuncLit{
		Type: &ast.FuncType{Func: e.Pos(), Params: &ast.FieldList{}},
		Body: &ast.BlockStmt{Lbrace: e.Lbrack, List: []ast.Stmt{&ast.ReturnStmt{Results: []ast.Expr{e}}}, Rbrace: e.Rbrack},
	}
	called := &ast.CallExpr{Fun: function, Lparen: e.Lbrack, Args: []ast.Expr{e.X, e.Index}, Rparen: e.Rbrack}
	var parameters []*types.Var
	for _, operand := range []*ast.Expr{&e.X, &e.Index} {
		name := &ast.Ident{Name: "operand", NamePos: (*operand).Pos()}
		parameter := types.NewParam(name.Pos(), nil, name.Name, info.TypeOf(*operand))
		info.Defs[name], info.Types[name] = parameter, types.TypeAndValue{Type: parameter.Type()}
		function.Type.Params.List = append(function.Type.Params.List, &ast.Field{Names: []*ast.Ident{name}})
		info.Uses[name], parameters, *operand = parameter, append(parameters, parameter), name
	}
	result := types.NewTuple(types.NewParam(e.Pos(), nil, "", info.TypeOf(e)))
	function.Type.Results = &ast.FieldList{List: []*ast.Field{{}}}
	signature := types.TypeAndValue{Type: types.NewSignatureType(nil, nil, nil, types.NewTuple(parameters...), result, false)}
	info.Types[function], info.Types[function.Type], info.Types[called] = signature, signature, info.Types[e]
	return called
}
