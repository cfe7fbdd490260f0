package lower

import (
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

func (p *Program) mapOf(v ssa.Value) machine.Map {
	return machine.Map{Type: p.types.Type(v.Type().Underlying())}
}

// mapInstruction writes an operation on a map, or a step of a range loop.
//
// Rule maps: the machine works on a map under its true type, since hashing
// depends on it, and takes a lock, so that racing goroutines cannot end the process.
func (w *writer) mapInstruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.MakeMap:
		size := w.integer(0)
		if v.Reserve != nil {
			size = w.asInt(v.Reserve)
		}
		w.assign(v, w.host(w.mapOf(v).Make()), size)
	case *ssa.Lookup:
		w.assign(v, w.host(w.mapOf(v.X).Lookup(w.helperType(v, v.X, v.Index))), w.operand(v.X), w.operand(v.Index))
	case *ssa.MapUpdate:
		operands := []ssa.Value{v.Map, v.Key, v.Value}
		w.assign(nil, w.host(w.mapOf(v.Map).Update(w.helperType(nil, operands...))), w.operands(operands)...)
	case *ssa.Range:
		if isBasic(v.X.Type()) {
			w.assign(v, w.host(machine.RangeString), w.operand(v.X))
		} else {
			w.assign(v, w.host(w.mapOf(v.X).Range()), w.operand(v.X))
		}
	case *ssa.Next:
		if v.IsString {
			w.assign(v, w.host(machine.NextInString), w.operand(v.Iter))
		} else {
			w.assign(v, w.host(machine.NextInMap(w.helperType(v, v.Iter))), w.operand(v.Iter))
		}
	}
}

func (p *Program) channel(v ssa.Value) machine.Channel {
	element := v.Type().Underlying().(*types.Chan).Elem()
	const largestElement = 1<<16 - 1
	if p.types.Layout(element).Size() > largestElement {
		refuse("channel element type too large (>64kB)")
	}
	return machine.Channel{Type: reflect.ChanOf(reflect.BothDir, p.types.Layout(element))}
}

// channelInstruction writes an operation on channels.
//
// Rule channels: the machine does every send, receive and select, and waits for
// an interrupt along with them.
func (w *writer) channelInstruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.MakeChan:
		w.assign(v, w.host(w.channel(v).Make()), w.asInt(v.Size))
	case *ssa.Send:
		w.assign(nil, w.host(w.channel(v.Chan).Send(w.helperType(nil, v.Chan, v.X))), w.operand(v.Chan), w.operand(v.X))
	case *ssa.Select:
		helper, operands := w.selectHelper(v)
		w.assign(v, w.host(helper), w.operands(operands)...)
	}
}

// selectHelper returns the function that does a select statement, and its operands.
func (p *Program) selectHelper(v *ssa.Select) (helper reflect.Value, operands []ssa.Value) {
	for _, state := range v.States {
		if operands = append(operands, state.Chan); state.Send != nil {
			operands = append(operands, state.Send)
		}
	}
	return machine.Select(p.helperType(v, operands...), p.selectCases(v), v.Blocking), operands
}

func (p *Program) selectCases(v *ssa.Select) (cases []machine.SelectCase) {
	for _, state := range v.States {
		cases = append(cases, machine.SelectCase{Channel: p.channel(state.Chan), Sends: state.Send != nil})
	}
	return cases
}
