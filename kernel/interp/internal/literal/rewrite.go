package literal

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/astutil"
)

// leastValues is the size from which a literal is encoded.
const leastValues = 64

// Rewrite replaces the large literals of a checked file, and long lists of variadic
// arguments, by calls of build. That is a function of Build's type, which stands for it.
func Rewrite(file *ast.File, info *types.Info, build types.Object) {
	r := &rewriter{info, build}
	r.rewrite(file)
}

type rewriter struct {
	info  *types.Info
	build types.Object
}

func (r *rewriter) rewrite(root ast.Node) ast.Node {
	return astutil.Apply(root, func(cursor *astutil.Cursor) bool {
		switch node := cursor.Node().(type) {
		case *ast.CallExpr:
			r.gatherArguments(node)
		case *ast.CompositeLit:
			if replacement := r.replacement(node); replacement != nil {
				cursor.Replace(replacement)
				return false
			}
		}
		return true
	}, nil)
}

// gatherArguments makes f(a, b, c) into f([]T{a, b, c}...), if there are many.
func (r *rewriter) gatherArguments(call *ast.CallExpr) {
	signature, ok := r.info.TypeOf(call.Fun).(*types.Signature)
	if !ok || !signature.Variadic() || call.Ellipsis.IsValid() || len(call.Args) < leastValues+signature.Params().Len() {
		return
	}
	last := signature.Params().Len() - 1
	gathered := r.sliceOf(slices.Clone(call.Args[last:]), signature.Params().At(last).Type())
	call.Args, call.Ellipsis = append(call.Args[:last], gathered), call.Rparen
}

func (r *rewriter) sliceOf(elements []ast.Expr, slice types.Type) ast.Expr {
	return r.typed(&ast.CompositeLit{Lbrace: elements[0].Pos(), Elts: elements, Rbrace: elements[len(elements)-1].End() - 1}, slice)
}

// replacement returns the expression that builds a literal, or nil if that would save little.
func (r *rewriter) replacement(composite *ast.CompositeLit) ast.Expr {
	t, at := r.info.TypeOf(composite), composite.Lbrace
	if t == nil { // it is in a body that was not checked
		return nil
	}
	e := &encoder{info: r.info, types: []types.Type{t}}
	e.value(composite, t)
	if e.values < leastValues {
		return nil
	}
	// An operand costs one statement, or about four if it must be put in an interface.
	operandType, cost := types.Universe.Lookup("any").Type(), 4
	if len(e.operands) > 0 && !slices.ContainsFunc(e.destinations, func(to types.Type) bool { return !types.Identical(to, e.destinations[0]) }) {
		operandType, cost = e.destinations[0], 1
	}
	if cost*len(e.operands)+leastValues/2 > e.values {
		return nil
	}

	data := &ast.BasicLit{ValuePos: at, Kind: token.STRING}
	r.info.Types[data] = types.TypeAndValue{Type: types.Typ[types.String], Value: constant.MakeString(string(e.data))}
	operands := r.nilOf(operandType, at)
	if len(e.operands) > 0 {
		for i, operand := range e.operands {
			e.operands[i] = r.rewrite(operand).(ast.Expr)
		}
		operands = r.sliceOf(e.operands, types.NewSlice(operandType))
	}
	function := &ast.Ident{Name: r.build.Name(), NamePos: at}
	r.info.Uses[function] = r.build
	call := &ast.CallExpr{Fun: r.typed(function, r.build.Type()), Lparen: at, Args: []ast.Expr{data, operands}, Rparen: composite.Rbrace}
	for _, needed := range e.types {
		call.Args = append(call.Args, r.nilOf(types.NewPointer(needed), at))
	}
	built := r.typed(call, r.build.Type().(*types.Signature).Results().At(0).Type())
	pointer := r.typed(&ast.TypeAssertExpr{X: built, Lparen: at, Rparen: composite.Rbrace}, types.NewPointer(t))
	return r.typed(&ast.StarExpr{Star: at, X: pointer}, t)
}

// nilOf returns the zero value of a type, which is what nil means to go/ssa.
func (r *rewriter) nilOf(t types.Type, at token.Pos) ast.Expr {
	name := &ast.Ident{Name: "nil", NamePos: at}
	r.info.Uses[name] = types.Universe.Lookup("nil")
	return r.typed(name, t)
}

func (r *rewriter) typed(expression ast.Expr, t types.Type) ast.Expr {
	r.info.Types[expression] = types.TypeAndValue{Type: t}
	return expression
}
