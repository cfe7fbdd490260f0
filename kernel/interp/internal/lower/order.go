package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// schedule returns the instructions of each block in the order to write them.
//
// Rule late-reads: within one statement the compiler makes the calls first and
// reads variables afterwards, where go/ssa goes from left to right. The language
// allows both, but programs rely on the first, as in return v, decode(&v).
func schedule(fn *ssa.Function, probes map[ssa.Instruction][]ssa.Instruction) [][]ssa.Instruction {
	statements := statementsOf(fn)
	blocks := make([][]ssa.Instruction, len(fn.Blocks))
	for i, block := range fn.Blocks {
		blocks[i] = scheduleBlock(block, statements, probes)
	}
	blocks[0] = slices.Insert(blocks[0], 0, probes[nil]...)
	return blocks
}

// statementsOf maps each expression of fn to the statement that evaluates it.
func statementsOf(fn *ssa.Function) map[ast.Expr]ast.Node {
	statements := map[ast.Expr]ast.Node{}
	if fn.Syntax() == nil {
		return statements
	}
	ast.PreorderStack(fn.Syntax(), nil, func(node ast.Node, ancestors []ast.Node) bool {
		expression, ok := node.(ast.Expr)
		if !ok || len(ancestors) == 0 {
			return true
		}
		parent := ancestors[len(ancestors)-1]
		if outer, ok := parent.(ast.Expr); ok {
			parent = statements[outer]
		}
		statements[expression] = parent
		_, isFunction := node.(*ast.FuncLit)
		return !isFunction
	})
	return statements
}

func scheduleBlock(block *ssa.BasicBlock, statements map[ast.Expr]ast.Node, probes map[ssa.Instruction][]ssa.Instruction) []ssa.Instruction {
	// The first reference to a value is from the expression that computed it.
	var instructions []ssa.Instruction
	statementOf := map[ssa.Value]ast.Node{}
	for _, instruction := range block.Instrs {
		if reference, ok := instruction.(*ssa.DebugRef); !ok {
			instructions = append(instructions, instruction)
		} else if statementOf[reference.X] == nil {
			statementOf[reference.X] = statements[reference.Expr]
		}
		instructions = append(instructions, probes[instruction]...)
	}
	lastCall := map[ast.Node]int{}
	for i, instruction := range instructions {
		if v, ok := instruction.(ssa.Value); ok && isOrdered(instruction) && statementOf[v] != nil {
			lastCall[statementOf[v]] = i
		}
	}

	var s scheduler
	until := 0
	for i, instruction := range instructions {
		if v, ok := instruction.(ssa.Value); ok && isRead(instruction) && lastCall[statementOf[v]] > i {
			until = max(until, lastCall[statementOf[v]])
			s.waiting = append(s.waiting, instruction)
			continue
		}
		if canWait(instruction) && len(s.prerequisites(instruction)) > 0 {
			s.waiting = append(s.waiting, instruction)
			continue
		}
		s.place(instruction)
		if i >= until {
			s.placed, s.waiting = append(s.placed, s.waiting...), nil
		}
	}
	return s.placed
}

type scheduler struct{ placed, waiting []ssa.Instruction }

// place puts an instruction next, after any waiting ones that it needs.
func (s *scheduler) place(instruction ssa.Instruction) {
	for _, prerequisite := range s.prerequisites(instruction) {
		if slices.Contains(s.waiting, prerequisite) {
			s.place(prerequisite)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(other ssa.Instruction) bool { return other == instruction })
	s.placed = append(s.placed, instruction)
}

// prerequisites returns the earlier waiting instructions that compute an
// instruction's operands, or fill in a literal that it uses as a whole.
func (s *scheduler) prerequisites(instruction ssa.Instruction) []ssa.Instruction {
	if len(s.waiting) == 0 {
		return nil
	}
	var needed []ssa.Instruction
	operands := computed(instruction)
	for _, earlier := range s.waiting {
		if earlier == instruction {
			break
		}
		switch earlier := earlier.(type) {
		case ssa.Value:
			if slices.Contains(operands, earlier) {
				needed = append(needed, earlier.(ssa.Instruction))
			}
		case *ssa.Store:
			fills := func(v ssa.Value) bool { return literalAt(v) == literalAt(earlier.Addr) }
			if slices.ContainsFunc(operands, fills) {
				needed = append(needed, earlier)
			}
		}
	}
	return needed
}

// literalAt returns the composite literal that an address is in, or nil.
func literalAt(address ssa.Value) *ssa.Alloc {
	switch v := address.(type) {
	case *ssa.FieldAddr:
		return literalAt(v.X)
	case *ssa.IndexAddr:
		return literalAt(v.X)
	case *ssa.Alloc:
		if v.Comment == "complit" || v.Comment == "slicelit" || v.Comment == "varargs" {
			return v
		}
	}
	return nil
}

// isOrdered reports whether an instruction runs other code or waits for it.
func isOrdered(instruction ssa.Instruction) bool {
	switch v := instruction.(type) {
	case *ssa.Call:
		builtin, ok := v.Call.Value.(*ssa.Builtin)
		return !ok || builtin.Name() == "copy"
	case *ssa.UnOp:
		return v.Op == token.ARROW
	case *ssa.Select, *ssa.Send:
		return true
	}
	return false
}

func isRead(instruction ssa.Instruction) bool {
	switch v := instruction.(type) {
	case *ssa.UnOp:
		return v.Op == token.MUL
	case *ssa.Lookup:
		return true
	}
	return false
}

// canWait reports whether the compiler too leaves an operation until after the
// statement's calls.
func canWait(instruction ssa.Instruction) bool {
	switch v := instruction.(type) {
	case *ssa.BinOp, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Field, *ssa.Index, *ssa.Lookup, *ssa.ChangeType, *ssa.ChangeInterface:
		return true
	case *ssa.UnOp:
		return v.Op != token.ARROW
	case *ssa.Convert:
		return isBasic(v.Type())
	case *ssa.MakeInterface:
		_, isSlice := v.X.Type().Underlying().(*types.Slice)
		return isSlice || isBasic(v.X.Type())
	case *ssa.Store:
		return literalAt(v.Addr) != nil
	case *ssa.Slice:
		return literalAt(v.X) != nil
	}
	return false
}

func isBasic(t types.Type) bool {
	_, ok := t.Underlying().(*types.Basic)
	return ok
}
