package lower

import (
	"go/token"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// An assembler lowers one function to bytecode. It follows the same rules as a writer.
type assembler struct {
	*plan
	*ownership
	frame
	listing

	live *liveness
	// alive has the values that are needed at the instruction being written.
	alive map[ssa.Value]bool
	// flow is the block being written, as the clearing of dead values sees it.
	flow *blockFlow
}

// tooLarge is the panic of an assembler whose offsets would overflow.
type tooLarge struct{}

// assemble returns fn's bytecode, or nil if its values are too large for the fast tier.
func (p *Program) assemble(fn *ssa.Function, blocks [][]ssa.Instruction) *machine.Bytecode {
	defer func() {
		if cause := recover(); cause != nil && cause != (tooLarge{}) {
			panic(cause)
		}
	}()
	p.at(fn.Pos())
	a := &assembler{plan: newPlan(p, fn, blocks), ownership: p.findOwnership(fn, blocks), listing: listing{labels: make([]int, len(blocks))}}
	written := make([][]ssa.Instruction, len(blocks))
	for i, instructions := range blocks {
		written[i] = slices.DeleteFunc(slices.Clone(instructions), a.isFolded)
	}
	a.live = newLiveness(fn, written, a.holders)
	a.enter(p.codes[fn], a.coalesce(written, a.live))

	flows := make([]blockFlow, len(blocks))
	for i, block := range fn.Blocks {
		a.flow = &flows[i]
		a.block(block, a.live.deaths(block, written[i]))
	}
	a.clearDeadValues(flows)
	starts := a.link(a.bytecode)
	if fn.Recover != nil {
		a.bytecode.Epilogue = starts[fn.Recover.Index]
	}
	return a.bytecode
}

func (a *assembler) isFolded(instruction ssa.Instruction) bool {
	v, ok := instruction.(ssa.Value)
	return ok && a.folded[v]
}

// enter sets up the frame, and writes what a call begins with.
func (a *assembler) enter(code *machine.Code, webs map[ssa.Value]*web) {
	bytecode, parameters, captured := machine.NewBytecode(code.Signature, len(a.fn.FreeVars))
	a.frame = newFrame(bytecode, webs)
	a.setLine(a.position)
	for i, v := range a.fn.Params {
		a.given[v] = parameters[i]
		a.extend(parameters[i], a.layout(v))
	}
	bytecode.Prologue = len(a.pending)
	for i, v := range a.fn.FreeVars {
		if a.given[v] = captured[i]; a.layout(v) != typemap.Pointer { // a bound receiver
			a.given[v] = a.take(a.layout(v), false).at
			a.load(a.given[v], address{base: captured[i]}, a.layout(v))
		}
	}
	a.count(a.pinned, nil)
}

func (a *assembler) setLine(position token.Pos) {
	if _, line := a.locate(position); a.codes[a.fn].Source != nil && line != 0 {
		a.line = int32(line)
	}
}

// block writes a block. deaths has an entry for each of its instructions that is not folded.
func (a *assembler) block(block *ssa.BasicBlock, deaths [][]ssa.Value) {
	a.place(label(block.Index))
	a.alive = maps.Clone(a.live.in[block.Index])
	instructions := a.blocks[block.Index]
	if first := slices.IndexFunc(instructions, hasOwnLine); first >= 0 {
		a.setLine(instructions[first].Pos())
	}
	for _, instruction := range instructions {
		a.at(instruction.Pos())
		if mayPanic(instruction) || hasOwnLine(instruction) {
			a.setLine(a.position)
		}
		if a.isFolded(instruction) {
			continue
		}
		if runsOtherCode(instruction) {
			a.markCall()
		}
		a.instruction(instruction)
		if v, ok := instruction.(ssa.Value); ok {
			a.alive[v] = true
		}
		for _, v := range deaths[0] {
			delete(a.alive, v)
			a.free(a.cells[v])
		}
		deaths = deaths[1:]
		a.freeTemporaries()
	}
}

// hasOwnLine is false for a load or a store, whose faults are on the line of its address.
func hasOwnLine(instruction ssa.Instruction) bool {
	switch instruction.(type) {
	case *ssa.Phi, *ssa.Store, *ssa.UnOp:
		return false
	}
	return instruction.Pos().IsValid()
}

func (a *assembler) instruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.Phi: // assigned by edge
		a.result(v)
		a.count(nil, a.lastUses[v])
	case *probe:
		a.probe(v)
	case *ssa.Jump:
		a.edge(v.Block(), 0)
	case *ssa.If:
		a.branch(v)
	case *ssa.Return:
		a.leave(v)
	case *ssa.RunDefers: // the machine runs them, and then the epilogue

	case *ssa.BinOp:
		a.binary(v)
	case *ssa.UnOp:
		a.unary(v)
	case *ssa.Convert:
		a.convert(v)
	case *ssa.ChangeType:
		if a.layout(v) == typemap.Interface && hasMethods(v.Type()) {
			a.callHost(v, a.interfaceChanger(v, v.X), a.operand(v.X))
		} else {
			a.move(a.result(v), a.operand(v.X), a.layout(v))
		}
	case *ssa.ChangeInterface:
		a.callHost(v, a.interfaceChanger(v, v.X), a.operand(v.X))
	case *ssa.MakeInterface:
		a.step(a.boxing(v).Step(a.result(v), a.operand(v.X)))
	case *ssa.TypeAssert:
		a.typeAssert(v)

	case *ssa.Alloc, *ssa.Store, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Field, *ssa.Index, *ssa.Extract:
		a.memoryInstruction(v)
	case *ssa.Slice:
		a.slice(v)
	case *ssa.MakeSlice:
		a.step(machine.MakeSliceStep(a.result(v), a.operand(v.Len), a.operand(v.Cap), a.sliceLayout(v).Elem()))
	case *ssa.SliceToArrayPointer:
		a.callHost(v, machine.SliceData(a.helperType(v, v.X), arrayLength(v.Type())), a.operand(v.X))
	case *ssa.MakeMap, *ssa.Lookup, *ssa.MapUpdate, *ssa.Range, *ssa.Next:
		a.mapInstruction(v)
	case *ssa.MakeChan, *ssa.Send, *ssa.Select:
		a.channelInstruction(v)

	case *ssa.Call:
		a.callWithTensors(v)
	case *ssa.MakeClosure:
		a.step(machine.ClosureStep(a.result(v), a.closureCode(v), a.operands(v.Bindings)))
	case *ssa.Go:
		call, function := a.laterCall(v.Common())
		a.step(call.GoStep(function))
	case *ssa.Defer:
		a.deferStatement(v)
	case *ssa.Panic:
		a.panicStatement(v)
	default:
		refuse("gonabla has no rule for %T", instruction)
	}
}

func (a *assembler) leave(v *ssa.Return) {
	a.giveReceipt(v)
	start := len(a.pending)
	if a.fn.Recover == nil || v.Block() == a.fn.Recover {
		tuple := machine.Tuple(a.types.Layouts(a.fn.Signature.Results()))
		for i, result := range v.Results {
			layout := tuple.Field(i).Type
			a.store(address{base: machine.ResultsAddress, offset: a.offset(tuple.Field(i).Offset)}, a.operand(result), layout)
		}
	}
	if last := len(a.pending) - 1; last >= start && a.pending[last].Op == machine.Store {
		a.pending[last].Op = machine.StoreAndReturn
	} else {
		a.emit(machine.Instruction{Op: machine.Return})
	}
}

func (a *assembler) branch(v *ssa.If) {
	yes, no := a.newLabel(), a.newLabel()
	if comparison, ok := v.Cond.(*ssa.BinOp); ok && a.folded[comparison] {
		a.compareAndBranch(comparison, yes, no)
	} else {
		a.emitBranch(machine.IfEqual, a.operand(v.Cond), a.integer(0), no, yes)
	}
	for n, start := range []label{yes, no} {
		a.place(start)
		a.edge(v.Block(), n)
	}
}

// edge goes from a block to its nth successor, and assigns that one's φ-nodes as if all at once.
func (a *assembler) edge(from *ssa.BasicBlock, n int) {
	type assignment struct {
		to, from machine.Register
		layout   reflect.Type
	}
	a.passTensors(from, n)
	to := from.Succs[n]
	var all []assignment
	for _, phi := range phisOf(to) {
		if next := (assignment{a.cellOf(phi).at, a.operand(phi.Edges[edgeIndex(from, n)]), a.layout(phi)}); next.to != next.from {
			all = append(all, next)
		}
	}
	for i, next := range all {
		isOverwritten := slices.ContainsFunc(all[:i+1], func(earlier assignment) bool {
			return earlier.to <= next.from && next.from < earlier.to+a.offset(max(earlier.layout.Size(), machine.WordSize))
		})
		if isOverwritten {
			all[i].from = a.temporary(next.layout)
			a.move(all[i].from, next.from, next.layout)
		}
	}
	for _, next := range all {
		a.move(next.to, next.from, next.layout)
	}
	a.emit(machine.Instruction{Op: machine.Jump, E: machine.Register(to.Index)})
}
