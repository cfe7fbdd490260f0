package lower

import (
	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/internal/cell/machine"
	"github.com/gonabla/gonabla/internal/cell/syntax"
	"github.com/gonabla/gonabla/internal/cell/typemap"
)

// noteMentions lists the variables from outside that fn names, so that a trace
// which runs it can tell when they change.
func (p *Program) noteMentions(fn *ssa.Function, code *machine.Code) {
	if fn.Parent() != nil { // a bound method captures a value, not a variable
		for _, v := range fn.FreeVars {
			code.Captures = append(code.Captures, machine.Mention{Name: v.Name(), Layout: p.types.Layout(pointee(v))})
		}
	}
	seen := map[*ssa.Global]bool{}
	var operands []*ssa.Value
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			operands = instruction.Operands(operands[:0])
			for _, operand := range operands {
				global, ok := (*operand).(*ssa.Global)
				if !ok || seen[global] || global.Object() == nil || !typemap.InCell(global.Object()) {
					continue
				}
				seen[global] = true
				code.Globals = append(code.Globals, machine.Mention{
					Name: syntax.Plain(global.Name()), Layout: p.types.Layout(pointee(global)), Address: p.address(global),
				})
			}
		}
	}
}
