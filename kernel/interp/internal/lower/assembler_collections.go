package lower

import (
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

func (a *assembler) mapInstruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.MakeMap:
		size := a.integer(0)
		if v.Reserve != nil {
			size = a.operand(v.Reserve)
		}
		a.callHost(v, reflect.ValueOf(a.mapOf(v).Make()), size)
	case *ssa.Lookup:
		a.step(a.mapOf(v.X).LookupStep(a.member(v, 0), a.member(v, 1), a.operand(v.X), a.operand(v.Index), a.layoutsOf(v)[0]))
		a.extendSingle(v)
	case *ssa.MapUpdate:
		m, key := a.operand(v.Map), a.operand(v.Key)
		if sum, ok := v.Value.(*ssa.BinOp); ok && a.folded[sum] {
			a.step(a.mapOf(v.Map).AddStep(m, key, a.operand(sum.Y)))
		} else {
			a.step(a.mapOf(v.Map).UpdateStep(m, key, a.operand(v.Value), a.layout(v.Value)))
		}
	case *ssa.Range:
		iterator := a.result(v)
		a.step(machine.ZeroStep(iterator, a.registerLayout(v)))
		a.move(iterator, a.operand(v.X), a.layout(v.X))
	case *ssa.Next:
		if v.IsString {
			a.step(machine.NextInStringStep(a.result(v), a.operand(v.Iter)))
			return
		}
		m, layouts := a.mapOf(v.Iter.(*ssa.Range).X), a.layoutsOf(v)
		a.step(m.NextStep(a.member(v, 0), a.member(v, 1), a.member(v, 2), a.operand(v.Iter), layouts[1], layouts[2]))
	}
}

func (a *assembler) channelInstruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.MakeChan:
		a.callHost(v, reflect.ValueOf(a.channel(v).Make()), a.operand(v.Size))
	case *ssa.Send:
		a.step(a.channel(v.Chan).SendStep(a.operand(v.Chan), a.operand(v.X)))
	case *ssa.Select:
		helper, operands := a.selectHelper(v)
		registers, results := a.operands(operands), a.result(v)
		a.step(machine.SelectStep(helper, a.selectCases(v), registers, results))
	}
}

func (a *assembler) typeAssert(v *ssa.TypeAssert) {
	if isNilCheck(v) {
		a.setAddress(a.temporary(typemap.Pointer), address{base: a.operand(v.X)})
		return
	}
	from, to := a.types.Type(v.X.Type()), a.ref(v.AssertedType)
	a.step(machine.TypeAssertStep(a.member(v, 0), a.member(v, 1), a.operand(v.X), a.layoutsOf(v)[0], from, to, v.CommaOk))
	a.extendSingle(v)
}
