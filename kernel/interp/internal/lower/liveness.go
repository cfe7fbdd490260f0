package lower

import (
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// liveness says where the results of a function's instructions are still needed.
type liveness struct {
	in, out       []map[ssa.Value]bool // by block
	crossesBlocks map[ssa.Value]bool
	// holders returns the values that are needed where one is used.
	holders func(ssa.Value) []ssa.Value
}

// itself is the holders of a tier in which every result has a register.
func itself(v ssa.Value) []ssa.Value {
	if _, ok := v.(ssa.Instruction); ok {
		return []ssa.Value{v}
	}
	return nil
}

// operands returns the values that an instruction needs.
func (l *liveness) operands(instruction ssa.Instruction) (values []ssa.Value) {
	for _, operand := range computed(instruction) {
		values = append(values, l.holders(operand)...)
		if pointer := pointerBehind(operand); pointer != nil {
			values = append(values, l.holders(pointer)...)
		}
	}
	return values
}

// pointerBehind returns the unsafe.Pointer that a uintptr was just computed from, or nil.
//
// Rule pointers-as-integers: in syscall.Syscall(n, uintptr(p), 0, 0) and in
// unsafe.Pointer(uintptr(p) + 8), what p points to lives as long as the integer is in use.
func pointerBehind(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.Convert:
		if basic, ok := v.X.Type().Underlying().(*types.Basic); ok && basic.Kind() == types.UnsafePointer && isBasic(v.Type()) {
			return v.X
		}
	case *ssa.BinOp:
		if basic, ok := v.Type().Underlying().(*types.Basic); ok && basic.Kind() == types.Uintptr {
			return pointerBehind(v.X)
		}
	}
	return nil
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

func newLiveness(fn *ssa.Function, blocks [][]ssa.Instruction, holders func(ssa.Value) []ssa.Value) *liveness {
	l := &liveness{crossesBlocks: map[ssa.Value]bool{}, holders: holders}
	for range blocks {
		l.in = append(l.in, map[ssa.Value]bool{})
		l.out = append(l.out, map[ssa.Value]bool{})
	}
	for i, instructions := range blocks {
		block := fn.Blocks[i]
		for _, instruction := range instructions {
			phi, isPhi := instruction.(*ssa.Phi)
			if !isPhi {
				for _, v := range l.operands(instruction) {
					l.usedIn(block, v)
				}
				continue
			}
			for edge, operand := range phi.Edges {
				for _, v := range holders(operand) {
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
			mentioned = l.operands(instructions[i])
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
