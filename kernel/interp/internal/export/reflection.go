package export

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A type in a program has all of its methods from the start, and may have another
// name than in the notebook. This file finds the code that could tell.

// A namePrint is an argument that is printed with the names of its types.
type namePrint struct {
	cell     *cell
	argument ast.Expr
	// onlyEmbedded is set for %+v, which names a type only as a field.
	onlyEmbedded bool
}

var typeVerb = lazyregexp.New(`%[-+ .*\d\[\]]*(T|#[-+# .*\d\[\]]*[vT])`)

// namers are the functions that can tell the name of an argument's type.
var namers = []string{
	"reflect.TypeOf", "reflect.ValueOf", "encoding/xml.Marshal", "encoding/xml.MarshalIndent",
	"(*encoding/xml.Encoder).Encode", "(*encoding/gob.Encoder).Encode",
}

// noteReflection finds where code shows a type's name, or looks for a method.
func (p *program) noteReflection(c *cell, root ast.Node) {
	for node := range ast.Preorder(root) {
		switch node := node.(type) {
		case *ast.TypeAssertExpr:
			p.noteAsked(c, node.Type)
		case *ast.CaseClause:
			p.noteAsked(c, node.List...)
		case *ast.CallExpr:
			format := ""
			callee, _ := typeutil.Callee(c.Info, node).(*types.Func)
			if callee != nil && slices.Contains(namers, callee.FullName()) {
				format = "%T"
			} else if instance, ok := node.Fun.(*ast.IndexExpr); ok && callee != nil && callee.FullName() == "reflect.TypeFor" {
				p.namePrints = append(p.namePrints, namePrint{cell: c, argument: instance.Index})
			}
			for i, argument := range node.Args {
				if value := c.Info.Types[argument].Value; value != nil && value.Kind() == constant.String && format == "" {
					format = constant.StringVal(value)
				} else if isFormat(c.Info.TypeOf(node.Fun), i) { // which is not constant, and so may hold any verb
					format = "%T"
				} else if printsType := typeVerb().MatchString(format); printsType || c.number > 0 && strings.Contains(format, "%+v") {
					p.namePrints = append(p.namePrints, namePrint{c, argument, !printsType})
				}
			}
		}
	}
}

// isFormat reports whether a function's parameter i is a string that only a ...any follows, as Printf's is.
func isFormat(function types.Type, i int) bool {
	signature, ok := function.Underlying().(*types.Signature)
	return ok && signature.Variadic() && i == signature.Params().Len()-2 &&
		types.Identical(signature.Params().At(i).Type(), types.Typ[types.String]) && holdsInterface(signature.Params().At(i+1).Type())
}

func (p *program) noteAsked(c *cell, expressions ...ast.Expr) {
	for _, x := range expressions {
		if operand := c.Info.Types[x]; operand.IsType() && types.IsInterface(operand.Type) {
			for method := range types.NewMethodSet(operand.Type).Methods() {
				p.asked[method.Obj().Name()] = true
			}
		}
	}
}

// refusePrintedName refuses to rename a type if some cell may print its name.
func (p *program) refusePrintedName(e *entity) {
	for _, printed := range p.namePrints {
		c, t := printed.cell, printed.cell.Info.TypeOf(printed.argument)
		if (e.isEmbedded || !printed.onlyEmbedded) && (slices.Contains(p.typesIn(c, t), e) || e.exposedBy != nil && holdsInterface(t)) {
			c.refuse(printed.argument.Pos(), "this may print the name of the type %s, which the program must rename because the name has another meaning too; rename it in the notebook", e.wanted)
		}
	}
}

// boxedBy returns the expressions whose values a node may put in an interface.
func (c *cell) boxedBy(node ast.Node) (boxed []ast.Expr) {
	into := func(destination types.Type, values ...ast.Expr) {
		if destination != nil && holdsInterface(destination) {
			boxed = append(boxed, values...)
		}
	}
	switch node := node.(type) {
	case *ast.CallExpr:
		signature, _ := c.Info.TypeOf(node.Fun).Underlying().(*types.Signature)
		for i, argument := range node.Args {
			if c.Info.Types[node.Fun].IsType() {
				into(c.Info.TypeOf(node), argument)
			} else if signature != nil && signature.Params().Len() > 0 {
				into(signature.Params().At(min(i, signature.Params().Len()-1)).Type(), argument)
			}
		}
	case *ast.AssignStmt:
		for _, left := range node.Lhs {
			into(c.Info.TypeOf(left), node.Rhs...)
		}
	case *ast.ValueSpec:
		into(c.Info.TypeOf(node.Type), node.Values...)
	case *ast.SendStmt:
		into(c.Info.TypeOf(node.Chan), node.Value)
	case *ast.IndexExpr:
		into(c.Info.TypeOf(node.X), node.Index)
	case *ast.CompositeLit:
		for _, element := range node.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				into(c.Info.TypeOf(node).Underlying(), pair.Key, pair.Value)
			} else {
				into(c.Info.TypeOf(node).Underlying(), element)
			}
		}
	case *ast.ReturnStmt:
		var function *ast.FuncType
		for outer := c.parents[node]; outer != nil && function == nil; outer = c.parents[outer] {
			switch outer := outer.(type) {
			case *ast.FuncLit:
				function = outer.Type
			case *ast.FuncDecl:
				function = outer.Type
			}
		}
		if len(node.Results) > 0 {
			for _, result := range function.Results.List {
				into(c.Info.TypeOf(result.Type), node.Results...)
			}
		}
	}
	return boxed
}

// holdsInterface reports whether t is an interface, or is written with one, as []any is.
func holdsInterface(t types.Type) bool {
	return types.IsInterface(t) || slices.ContainsFunc(slices.Collect(typemap.Parts(t)), holdsInterface)
}

// typesIn returns the cells' types that a value of type t is made of.
func (p *program) typesIn(c *cell, t types.Type) (found []*entity) {
	var add func(types.Type)
	add = func(t types.Type) {
		switch t := types.Unalias(t).(type) {
		case *types.Named:
			if e := p.entityOf(c, t.Obj()); e != nil && !slices.Contains(found, e) {
				found = append(found, e)
				add(t.Underlying())
			}
		case *types.Tuple:
			for v := range t.Variables() {
				add(v.Type())
			}
		case *types.Signature, *types.Interface:
			return
		}
		for part := range typemap.Parts(t) {
			add(part)
		}
	}
	add(t)
	return found
}
