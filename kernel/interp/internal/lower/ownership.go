package lower

import (
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// ownership is escape analysis for tensors. In a.Mul(0.9).Add(b), nothing can see the
// product once Add has returned, so bytecode frees it there, and does not wait for the collector.
//
// A value is owned if it is the result of a call, or a merge, and is only lent to calls,
// merged or returned. It then holds one counted reference until its last use. Which
// interpreted function a call reaches is known only as it runs, so that function says
// by a receipt that it has counted too. Without one, the tensors are left to the collector.
type ownership struct {
	owned map[ssa.Value]bool
	// givesReceipt is set if the function does. It has pinned the parameters that escape.
	givesReceipt bool
	pinned       []ssa.Value

	held *liveness
	// lastUses has the owned values that are dead after each instruction.
	lastUses map[ssa.Instruction][]ssa.Value
}

// mayGiveReceipt reports whether a call could reach an interpreted function.
func (p *Program) mayGiveReceipt(c *ssa.CallCommon) bool {
	switch fn := c.Value.(type) {
	case *ssa.Builtin:
		return false
	case *ssa.Function:
		return fn.Blocks != nil || p.hasSlot(fn) || declarationOf(fn).FuncDecl != nil
	}
	return true
}

func (p *Program) findOwnership(fn *ssa.Function, blocks [][]ssa.Instruction) *ownership {
	if p.linker.IsDebugging() { // which shows variables after their last use
		return new(ownership)
	}
	results := fn.Signature.Results()
	returnsTensor := results.Len() == 1 && isTensor(results.At(0).Type())
	o := &ownership{owned: map[ssa.Value]bool{}, givesReceipt: fn.Recover == nil} // a deferred call could change the result
	for _, instructions := range blocks {
		for _, instruction := range instructions {
			if v, ok := instruction.(ssa.Value); ok && isTensor(v.Type()) {
				_, isPhi := v.(*ssa.Phi)
				if call, isCall := v.(*ssa.Call); isPhi || isCall && (isBorrower(&call.Call) || p.mayGiveReceipt(&call.Call)) {
					o.owned[v] = true
				}
			}
		}
	}
	escapes := func(v ssa.Value) bool {
		return slices.ContainsFunc(users(v), func(user ssa.Instruction) bool {
			switch user := user.(type) {
			case *ssa.BinOp: // compares addresses
				return false
			case *ssa.Phi:
				return !o.owned[user]
			case *ssa.Return:
				return !o.givesReceipt || !returnsTensor
			case *ssa.Call:
				return !isBorrower(&user.Call) && !p.mayGiveReceipt(&user.Call)
			case *ssa.MakeInterface: // as an Operand
				return slices.ContainsFunc(users(user), func(next ssa.Instruction) bool {
					call, ok := next.(*ssa.Call)
					return !ok || call.Block() != user.Block() || !isBorrower(&call.Call)
				})
			}
			return true
		})
	}
	for count := -1; count != len(o.owned); {
		count = len(o.owned)
		maps.DeleteFunc(o.owned, func(v ssa.Value, _ bool) bool { return escapes(v) })
	}
	borrows := false
	for _, parameter := range fn.Params {
		if isTensor(parameter.Type()) && escapes(parameter) {
			o.pinned = append(o.pinned, parameter)
		} else if isTensor(parameter.Type()) {
			borrows = true
		}
	}
	if o.givesReceipt = o.givesReceipt && (borrows || returnsTensor && len(o.owned) > 0); !o.givesReceipt {
		o.pinned = nil
	}
	if len(o.owned) > 0 {
		o.findLastUses(fn, blocks)
	}
	return o
}

// unboxed returns the tensor that v is, or has just been made of, or nil.
func unboxed(v ssa.Value) ssa.Value {
	if boxing, ok := v.(*ssa.MakeInterface); ok {
		v = boxing.X
	}
	if _, isNil := v.(*ssa.Const); isNil || !isTensor(v.Type()) {
		return nil
	}
	return v
}

func (o *ownership) findLastUses(fn *ssa.Function, blocks [][]ssa.Instruction) {
	uses := make([][]ssa.Instruction, len(blocks))
	for i, instructions := range blocks {
		for _, instruction := range instructions {
			switch instruction.(type) {
			case *ssa.Call, *ssa.Phi, *ssa.Return:
				uses[i] = append(uses[i], instruction)
			}
		}
	}
	o.held = newLiveness(fn, uses, func(v ssa.Value) []ssa.Value {
		if v = unboxed(v); o.owned[v] {
			return []ssa.Value{v}
		}
		return nil
	})
	o.lastUses = map[ssa.Instruction][]ssa.Value{}
	for i, block := range fn.Blocks {
		for j, dead := range o.held.deaths(block, uses[i]) {
			o.lastUses[uses[i][j]] = slices.DeleteFunc(dead, func(v ssa.Value) bool { return !o.owned[v] })
		}
	}
}

// count writes a step that adds and drops references, if there are any.
func (a *assembler) count(retained, dropped []ssa.Value) {
	if len(retained)+len(dropped) > 0 {
		a.step(machine.CountStep(a.operands(retained), a.operands(dropped)))
	}
}

// callWithTensors writes a call, and the steps around it that settle its tensors.
func (a *assembler) callWithTensors(v *ssa.Call) {
	c := v.Common()
	h := &machine.Handover{OwnsResult: a.owned[v], NeedsReceipt: !isBorrower(c)}
	isLent := func(x ssa.Value) bool {
		_, isParameter := x.(*ssa.Parameter)
		return h.NeedsReceipt && (a.owned[x] || isParameter && a.givesReceipt && isTensor(x.Type()) && !slices.Contains(a.pinned, x))
	}
	if !h.OwnsResult && len(a.lastUses[v]) == 0 && !slices.ContainsFunc(c.Args, isLent) {
		a.call(v)
		return
	}
	save := func(original machine.Register) machine.Register {
		h.Originals, h.Operands = append(h.Originals, original), append(h.Operands, a.temporary(typemap.Pointer))
		return h.Operands[len(h.Operands)-1]
	}
	var seen []ssa.Value
	for _, argument := range c.Args {
		if !h.NeedsReceipt && isTensorList(argument.Type()) {
			h.HasList, h.OriginalList, h.List = true, a.operand(argument), a.temporary(a.types.Layout(argument.Type()))
		}
		x := unboxed(argument)
		if x == nil || slices.Contains(seen, x) {
			continue
		}
		original := a.operand(argument)
		if seen = append(seen, x); x != argument {
			original += machine.WordSize
		}
		saved := save(original)
		if isLent(x) {
			h.Lent = append(h.Lent, saved)
		}
		if slices.Contains(a.lastUses[v], x) {
			if h.Dropped = append(h.Dropped, saved); !h.NeedsReceipt && slices.Contains(overwriters, c.Value.Name()) {
				h.Donated = append(h.Donated, saved)
			}
		}
	}
	if c.IsInvoke() && c.Method.Name() == "Forward" {
		h.Table, h.IsKnown = save(a.operand(c.Value)), borrowingLayers
	}
	a.step(h.Before)
	a.call(v)
	if c.Signature().Results().Len() > 0 {
		h.Results = a.cellOf(v).at
	}
	if slices.Contains(a.lastUses[v], ssa.Value(v)) {
		h.Dropped = append(h.Dropped, h.Results)
	}
	a.step(h.After)
}

// giveReceipt comes before a return. An owned result takes its reference with it, and any other gets one.
func (a *assembler) giveReceipt(v *ssa.Return) {
	if !a.givesReceipt {
		return
	}
	var retained []ssa.Value
	if len(v.Results) == 1 && isTensor(v.Results[0].Type()) && !a.owned[v.Results[0]] {
		retained = v.Results
	}
	a.step(machine.ReceiptStep(a.operands(retained)))
}

// passTensors comes before the assignments on an edge. It gives each owned φ-node a
// reference, and drops those that only another way out of the block needs.
func (a *assembler) passTensors(from *ssa.BasicBlock, n int) {
	if len(a.owned) == 0 {
		return
	}
	to := from.Succs[n]
	var retained, dropped []ssa.Value
	for v := range a.held.out[from.Index] {
		if !a.held.in[to.Index][v] {
			dropped = append(dropped, v)
		}
	}
	for _, phi := range phisOf(to) {
		if !a.owned[phi] {
			continue
		}
		if incoming := phi.Edges[edgeIndex(from, n)]; slices.Contains(dropped, incoming) {
			dropped = slices.DeleteFunc(dropped, func(v ssa.Value) bool { return v == incoming })
		} else {
			retained = append(retained, incoming)
		}
	}
	a.count(retained, dropped)
}
