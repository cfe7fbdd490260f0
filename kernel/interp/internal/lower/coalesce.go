package lower

import (
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// A web is values that share a register.
type web struct {
	members []ssa.Value
	// conflicts are the values that are alive while a member is written.
	conflicts map[ssa.Value]bool
}

// coalesce is register coalescing. blocks has no folded instructions.
//
// Rule shared-registers: a φ-node shares a register with an operand that is never alive
// beside it, so that i++ in a loop is an addition and not also a move.
func (pl *plan) coalesce(blocks [][]ssa.Instruction, live *liveness) map[ssa.Value]*web {
	webs := map[ssa.Value]*web{}
	var pairs [][2]ssa.Value
	for _, block := range pl.fn.Blocks {
		for _, phi := range phisOf(block) {
			for _, operand := range phi.Edges {
				_, isAlloc := operand.(*ssa.Alloc) // which may hold a result for the epilogue
				if _, ok := operand.(ssa.Instruction); ok && !isAlloc && !pl.folded[operand] {
					pairs = append(pairs, [2]ssa.Value{phi, operand})
				}
			}
		}
	}
	for _, pair := range pairs {
		for _, v := range pair {
			webs[v] = &web{[]ssa.Value{v}, map[ssa.Value]bool{}}
		}
	}
	for i, instructions := range blocks {
		pl.findConflicts(webs, pl.fn.Blocks[i], instructions, live)
	}
	for _, pair := range pairs {
		a, b := webs[pair[0]], webs[pair[1]]
		if len(a.members) < len(b.members) {
			a, b = b, a
		}
		if a != b && !slices.ContainsFunc(b.members, func(v ssa.Value) bool { return a.conflicts[v] }) {
			a.members = append(a.members, b.members...)
			maps.Copy(a.conflicts, b.conflicts)
			for _, v := range b.members {
				webs[v] = a
			}
		}
	}
	return webs
}

func phisOf(block *ssa.BasicBlock) (phis []*ssa.Phi) {
	for _, instruction := range block.Instrs {
		phi, ok := instruction.(*ssa.Phi)
		if !ok {
			break
		}
		phis = append(phis, phi)
	}
	return phis
}

func (pl *plan) findConflicts(webs map[ssa.Value]*web, block *ssa.BasicBlock, instructions []ssa.Instruction, live *liveness) {
	alive := map[ssa.Value]bool{}
	need := func(values ...ssa.Value) {
		for _, v := range values {
			if webs[v] != nil {
				alive[v] = true
			}
		}
	}
	write := func(v ssa.Value) {
		for other := range alive {
			if webs[v] != nil && other != v {
				webs[v].conflicts[other], webs[other].conflicts[v] = true, true
			}
		}
	}
	need(slices.Collect(maps.Keys(live.out[block.Index]))...)
	phis := phisOf(block)
	for _, instruction := range slices.Backward(instructions[len(phis):]) {
		if v, ok := instruction.(ssa.Value); ok {
			if !pl.readsBeforeWriting(v) {
				need(live.operands(instruction)...)
			}
			write(v)
			delete(alive, v)
		}
		need(live.operands(instruction)...)
	}
	for _, phi := range phis { // all are written at once
		need(phi)
	}
	for _, phi := range phis {
		write(phi)
	}
}

// readsBeforeWriting reports whether v's result may be in the register of one of its operands.
func (pl *plan) readsBeforeWriting(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.BinOp:
		return true
	case *ssa.Slice:
		return arrayLength(v.X.Type()) < 0
	case *ssa.Call:
		name := builtinName(v)
		return name == "" || name == "append" || len(v.Call.Args) <= 2 && (name == "min" || name == "max")
	case *ssa.UnOp:
		return pl.layout(v).Size() <= machine.WordSize
	}
	return false
}
