package session

// This file finds what code does with holders; see holders.go.

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

const (
	checkpointPackage = version.Module + "/gradients/checkpoint"
	vizPackage        = version.Module + "/viz"
	stateType         = checkpointPackage + ".State"
	runType           = vizPackage + ".Run"
)

// What code does with holders is listed among the names that it reads, and so is followed through calls as those are.
const (
	records = "records " // and the holder through which it saves, loads or logs
	remakes = "remakes " // and the holder to which it assigns
	edits   = "edits "   // and the state in which it sets a part
	holds   = "holds "   // and a top-level variable that it puts in a state or a run, a space, and the part's key
)

// contains reports whether a value of a type has in it one of a named type, looking only into cells' own structs.
func contains(t types.Type, name string, depth int) bool {
	named, isNamed := types.Unalias(t).(*types.Named)
	if t == nil || depth > 4 || isNamed && !typemap.InCell(named.Obj()) {
		return isNamed && named.String() == name
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return contains(f.Type(), name, depth+1) })
	case interface{ Elem() types.Type }:
		return contains(t.Elem(), name, depth+1)
	}
	return false
}

func isHolderType(t types.Type) bool { return contains(t, stateType, 0) || contains(t, runType, 0) }

func isState(t types.Type) bool {
	named, isNamed := types.Unalias(t).(*types.Named)
	return isNamed && named.Obj().Name() == "State" && named.String() == stateType // the name spares most literals the spelling
}

// variableNamed returns the name of the top-level variable that an expression is, or "".
func (c *Checked) variableNamed(x ast.Expr) string {
	if name, ok := ast.Unparen(x).(*ast.Ident); ok {
		if d := c.definitions[c.Info.Uses[name]]; d != nil && d.kind == Variable {
			return d.name
		}
	}
	return ""
}

// holderAround returns the top-level variable in which an expression is a state or a run, or has one, or "".
func (c *Checked) holderAround(x ast.Expr) string {
	for root := x; ; {
		switch outer := ast.Unparen(root).(type) {
		case *ast.SelectorExpr:
			root = outer.X
		case *ast.IndexExpr:
			root = outer.X
		default:
			if name := c.variableNamed(root); name != "" && isHolderType(c.Info.TypeOf(x)) {
				return name
			}
			return ""
		}
	}
}

// holderUses returns what one node does with holders.
func (c *Checked) holderUses(node ast.Node) (uses []string) {
	use := func(how, holder string) {
		if holder != "" {
			uses = append(uses, how+holder)
		}
	}
	put := func(key string, value ast.Expr) {
		variable := c.variableNamed(value)
		if address, ok := value.(*ast.UnaryExpr); ok && address.Op == token.AND && c.variableNamed(address.X) != "" {
			variable = "&" + c.variableNamed(address.X)
		}
		uses = append(uses, holds+variable+" "+key)
	}
	switch node := node.(type) {
	case *ast.CompositeLit:
		if !isState(c.Info.TypeOf(node)) {
			break
		}
		for _, element := range node.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				put(types.ExprString(pair.Key), pair.Value)
			}
		}
	case *ast.AssignStmt:
		for i, target := range node.Lhs {
			if element, ok := target.(*ast.IndexExpr); ok && isState(c.Info.TypeOf(element.X)) {
				use(edits, c.holderAround(element.X))
				put(types.ExprString(element.Index), node.Rhs[min(i, len(node.Rhs)-1)])
			} else {
				use(remakes, c.holderAround(target))
			}
		}
	case *ast.CallExpr:
		callee, name := typeutil.Callee(c.Info, node), ""
		if function, ok := callee.(*types.Func); ok {
			name = function.FullName()
		}
		method, _ := ast.Unparen(node.Fun).(*ast.SelectorExpr)
		switch {
		case name == vizPackage+".Watch":
			put("", node.Args[0])
		case name == "(*"+runType+").Log" && method != nil:
			use(records, c.holderAround(method.X))
		case strings.HasPrefix(name, checkpointPackage+".") || callee != nil && typemap.InCell(callee): // a helper is taken to save
			for _, argument := range node.Args {
				if holder := c.holderAround(argument); holder != "" && contains(c.Info.TypeOf(argument), stateType, 0) {
					use(records, holder)
				}
			}
		}
	}
	return uses
}
