package lower

import "golang.org/x/tools/go/ssa"

// liveness says where the results of a function's instructions are still needed.
type liveness struct {
	in, out       []map[ssa.Value]bool // by block
	crossesBlocks map[ssa.Value]bool
}

// computed returns the operands of an instruction that other instructions compute.
func computed(instruction ssa.Instruction) []ssa.Value {
	var values []ssa.Value
	for _, operand := range instruction.Operands(make([]*ssa.Value, 0, 4)) {
		if _, ok := (*operand).(ssa.Instruction); ok {
			values = append(values, *operand)
		}
	}
	return values
}

func newLiveness(fn *ssa.Function, blocks [][]ssa.Instruction) *liveness {
	l := &liveness{crossesBlocks: map[ssa.Value]bool{}}
	for range blocks {
		l.in = append(l.in, map[ssa.Value]bool{})
		l.out = append(l.out, map[ssa.Value]bool{})
	}
	for i, instructions := range blocks {
		block := fn.Blocks[i]
		for _, instruction := range instructions {
			phi, isPhi := instruction.(*ssa.Phi)
			if !isPhi {
				for _, v := range computed(instruction) {
					l.usedIn(block, v)
				}
				continue
			}
			for edge, v := range phi.Edges {
				if _, ok := v.(ssa.Instruction); ok {
					l.usedAfter(block.Preds[edge], v)
				}
			}
		}
	}
	return l
}

func (l *liveness) usedIn(block *ssa.BasicBlock, v ssa.Value) {
	if v.(ssa.Instruction).Block() == block || l.in[block.Index][v] {
		return
	}
	l.in[block.Index][v] = true
	l.crossesBlocks[v] = true
	for _, predecessor := range block.Preds {
		l.usedAfter(predecessor, v)
	}
}

func (l *liveness) usedAfter(block *ssa.BasicBlock, v ssa.Value) {
	l.out[block.Index][v] = true
	l.crossesBlocks[v] = true
	l.usedIn(block, v)
}

// deaths returns, for each instruction of a block, the values that are dead after it.
func (l *liveness) deaths(block *ssa.BasicBlock, instructions []ssa.Instruction) [][]ssa.Value {
	deaths := make([][]ssa.Value, len(instructions))
	neededLater := map[ssa.Value]bool{}
	for i := len(instructions) - 1; i >= 0; i-- {
		var mentioned []ssa.Value
		if _, isPhi := instructions[i].(*ssa.Phi); !isPhi {
			mentioned = computed(instructions[i])
		}
		if result, ok := instructions[i].(ssa.Value); ok {
			mentioned = append(mentioned, result)
		}
		for _, v := range mentioned {
			if !neededLater[v] && !l.out[block.Index][v] {
				neededLater[v] = true
				deaths[i] = append(deaths[i], v)
			}
		}
	}
	return deaths
}
