package lower

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// describeLocal implements typemap.LocalSource. go/ssa gives each instance of a generic
// function its own copy of a local type, with no link back, so this looks for the
// instance that uses the copy.
func (p *Program) describeLocal(obj *types.TypeName) (outer []types.Type, number int) {
	for fn := range p.codes {
		if syntax := fn.Syntax(); len(fn.TypeArgs()) > 0 && syntax != nil && syntax.Pos() <= obj.Pos() && obj.Pos() < syntax.End() && mentions(fn, obj) {
			outer = fn.TypeArgs()
		}
	}
	for _, member := range p.cell.Package.Members {
		fn, ok := member.(*ssa.Function)
		if !ok || fn.Syntax() == nil {
			continue
		}
		for node := range ast.Preorder(fn.Syntax()) {
			if spec, ok := node.(*ast.TypeSpec); ok && !spec.Assign.IsValid() && spec.Pos() <= obj.Pos() {
				number++
			}
		}
	}
	return outer, number
}

// mentions reports whether the type of any of fn's values, or any type argument of its callees, is made from obj.
func mentions(fn *ssa.Function, obj *types.TypeName) bool {
	seen := map[types.Type]bool{}
	var isMadeFrom func(types.Type) bool
	isMadeFrom = func(t types.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		if named, ok := types.Unalias(t).(*types.Named); ok && typemap.InCell(named.Obj()) && (named.Obj() == obj || isMadeFrom(named.Underlying())) {
			return true
		}
		return slices.ContainsFunc(slices.Collect(typemap.Parts(t)), isMadeFrom)
	}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			if assertion, ok := instruction.(*ssa.TypeAssert); ok && isMadeFrom(assertion.AssertedType) {
				return true
			}
			for _, operand := range instruction.Operands(nil) {
				callee, _ := (*operand).(*ssa.Function)
				if *operand != nil && isMadeFrom((*operand).Type()) || callee != nil && slices.ContainsFunc(callee.TypeArgs(), isMadeFrom) {
					return true
				}
			}
		}
	}
	return false
}
