package lower

import (
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// An address is an offset from the pointer in base. If stride is set, base is a slice or
// a string, and the offset is from its element at index.
type address struct {
	base, offset  machine.Register
	isElement     bool
	index, stride machine.Register
	unsigned      bool // the index's type
}

func inFrame(r machine.Register) address { return address{base: machine.Self, offset: r} }

func (p address) instruction(op machine.Op, value machine.Register) machine.Instruction {
	return machine.Instruction{Op: op, A: value, B: p.base, C: p.index, D: p.stride, E: p.offset, Unsigned: p.unsigned}
}

func isUnsigned(layout reflect.Type) bool { return classOf(layout) == reflect.Uint64 }

// addressOf returns where a pointer leads.
func (a *assembler) addressOf(pointer ssa.Value) address {
	if parameter := a.parameterOf[pointer]; parameter != nil {
		return inFrame(a.given[parameter])
	}
	if _, ok := pointer.(*ssa.Alloc); ok && a.isInFrame(pointer) {
		return inFrame(a.cellOf(pointer).at)
	}
	if a.folded[pointer] {
		switch pointer.(type) {
		case *ssa.FieldAddr, *ssa.IndexAddr:
			return a.computeAddress(pointer)
		}
	}
	return address{base: a.operand(pointer)}
}

// computeAddress returns the address that a FieldAddr or an IndexAddr stands for.
func (a *assembler) computeAddress(v ssa.Value) address {
	if base, offset := a.fixedOffset(v); base != nil {
		p := a.addressOf(base)
		p.offset += a.offset(offset)
		a.offset(uintptr(max(p.offset, 0)))
		return p
	}
	indexed, element := v.(*ssa.IndexAddr), a.types.Layout(pointee(v))
	if length := arrayLength(indexed.X.Type()); length >= 0 {
		return a.arrayElement(a.addressOf(indexed.X), length, element, indexed.Index)
	}
	return a.sliceElement(indexed.X, element, indexed.Index)
}

func (a *assembler) sliceElement(slice ssa.Value, element reflect.Type, index ssa.Value) address {
	return address{
		base: a.operand(slice), isElement: true,
		index: a.operand(index), stride: a.offset(element.Size()), unsigned: isUnsigned(a.layout(index)),
	}
}

func (a *assembler) arrayElement(array address, length int, element reflect.Type, index ssa.Value) address {
	p, result := a.plain(array), a.temporary(typemap.Pointer)
	p.index, p.stride, p.unsigned = a.operand(index), a.offset(element.Size()), isUnsigned(a.layout(index))
	in := p.instruction(machine.ArrayAddress, result)
	in.F = a.offset(uintptr(length))
	a.emit(in)
	return address{base: result}
}

// setAddress writes result = &p, which checks for nil or for the bounds.
func (a *assembler) setAddress(result machine.Register, p address) {
	if p.isElement {
		a.emit(p.instruction(machine.ElementAddress, result))
	} else {
		a.emit(p.instruction(machine.FieldAddress, result))
	}
}

// plain returns p as a pointer and an offset.
func (a *assembler) plain(p address) address {
	if !p.isElement {
		return p
	}
	pointer := a.temporary(typemap.Pointer)
	a.setAddress(pointer, p)
	return address{base: pointer}
}

// A shape is a part of a value that one instruction loads, and one stores.
type shape struct {
	pointers    []bool
	load, store machine.Op
}

// shapes has the largest first.
var shapes = []shape{
	{[]bool{true, false, false}, machine.LoadSlice, machine.StoreSlice},
	{[]bool{true, false}, machine.LoadString, machine.StoreString},
	{[]bool{true, true}, machine.LoadTwoPointers, machine.StoreTwoPointers},
	{[]bool{false, false}, machine.LoadTwoWords, machine.StoreTwoWords},
	{[]bool{true}, machine.LoadPointer, machine.StorePointer},
	{[]bool{false}, machine.Load, machine.Store},
}

// shapesOf splits a layout into shapes. It returns nil for one that is large, empty or of an odd size.
func shapesOf(layout reflect.Type) (parts []shape) {
	narrow := func(ifSigned, ifUnsigned, store machine.Op) []shape {
		if classOf(layout) == reflect.Int64 {
			return []shape{{load: ifSigned, store: store}}
		}
		return []shape{{load: ifUnsigned, store: store}}
	}
	switch size := layout.Size(); {
	case size == 1:
		return narrow(machine.LoadInt8, machine.LoadUint8, machine.Store8)
	case size == 2:
		return narrow(machine.LoadInt16, machine.LoadUint16, machine.Store16)
	case size == 4:
		return narrow(machine.LoadInt32, machine.LoadUint32, machine.Store32)
	case size%machine.WordSize != 0 || size > machine.SmallValue:
		return nil
	}
	for words := machine.PointerWords(layout); len(words) > 0; words = words[len(parts[len(parts)-1].pointers):] {
		parts = append(parts, shapes[slices.IndexFunc(shapes, func(s shape) bool {
			return len(s.pointers) <= len(words) && slices.Equal(s.pointers, words[:len(s.pointers)])
		})])
	}
	return parts
}

// onElements has the instructions that do the work of ElementAddress as well.
var onElements = map[machine.Op]machine.Op{
	machine.Load: machine.LoadElement, machine.LoadUint8: machine.LoadElementUint8, machine.LoadUint32: machine.LoadElementUint32,
	machine.LoadPointer: machine.LoadElementPointer, machine.LoadSlice: machine.LoadElementSlice,
	machine.LoadString: machine.LoadElementString, machine.LoadTwoWords: machine.LoadElementTwoWords,
	machine.StoreTwoWords: machine.StoreElementTwoWords,
	machine.Store:         machine.StoreElement, machine.Store8: machine.StoreElement8, machine.Store32: machine.StoreElement32,
}

func (a *assembler) load(to machine.Register, from address, layout reflect.Type) {
	a.access(to, from, layout, true)
}

func (a *assembler) store(to address, from machine.Register, layout reflect.Type) {
	a.access(from, to, layout, false)
}

// access copies a value between a register and an address.
func (a *assembler) access(r machine.Register, p address, layout reflect.Type, isLoad bool) {
	parts := shapesOf(layout)
	if parts == nil {
		if isLoad {
			a.copyMemory(inFrame(r), p, layout)
		} else {
			a.copyMemory(p, inFrame(r), layout)
		}
		return
	}
	for _, part := range parts {
		op, to, from := part.store, p.offset, r
		if isLoad {
			op, to, from = part.load, r, p.offset
		}
		fused, canFuse := onElements[op]
		switch {
		case p.isElement && canFuse && len(parts) == 1:
			a.emit(p.instruction(fused, r))
		case p.base == machine.Self && part.load == machine.Load:
			a.operate(machine.Move, to, from, 0)
		case p.base == machine.Self && part.load == machine.LoadPointer:
			a.operate(machine.MovePointer, to, from, 0)
		default:
			p = a.plain(p)
			a.emit(p.instruction(op, r))
		}
		size := machine.Register(len(part.pointers) * machine.WordSize)
		r, p.offset = r+size, p.offset+size
	}
}

func (a *assembler) copyMemory(to, from address, layout reflect.Type) {
	from, to = a.plain(from), a.plain(to)
	a.step(machine.MoveStep(machine.Place{Base: to.base, Offset: to.offset}, machine.Place{Base: from.base, Offset: from.offset}, layout))
}

// move copies one register to another.
func (a *assembler) move(to, from machine.Register, layout reflect.Type) {
	if layout.Size() < machine.WordSize {
		layout = reflect.TypeFor[uint64]()
	}
	a.load(to, inFrame(from), layout)
}

// extend gives a register its upper bits, after code that wrote only the value's own bytes.
func (a *assembler) extend(r machine.Register, layout reflect.Type) {
	if class := classOf(layout); layout.Size() < machine.WordSize && (class == reflect.Int64 || class == reflect.Uint64) {
		a.load(r, inFrame(r), layout)
	}
}

func (a *assembler) memoryInstruction(instruction ssa.Instruction) {
	part := func(v, whole ssa.Value, offset uintptr) {
		a.load(a.result(v), inFrame(a.operand(whole)+a.offset(offset)), a.layout(v))
	}
	switch v := instruction.(type) {
	case *ssa.Alloc:
		a.allocate(v)
	case *ssa.Store:
		if a.isOnlyCopied(v.Val) {
			a.copyMemory(a.addressOf(v.Addr), a.addressOf(v.Val.(*ssa.UnOp).X), a.layout(v.Val))
		} else if parameter := a.parameterOf[v.Addr]; !storesBlankField(v) && (parameter == nil || parameter != v.Val) {
			a.store(a.addressOf(v.Addr), a.operand(v.Val), a.layout(v.Val))
		}
	case *ssa.FieldAddr, *ssa.IndexAddr:
		a.setAddress(a.result(v.(ssa.Value)), a.computeAddress(v.(ssa.Value)))
	case *ssa.Field:
		part(v, v.X, a.layout(v.X).Field(v.Field).Offset)
	case *ssa.Extract:
		part(v, v.Tuple, a.registerLayout(v.Tuple).Field(v.Index).Offset)
	case *ssa.Index:
		if length := arrayLength(v.X.Type()); length >= 0 {
			a.load(a.result(v), a.arrayElement(inFrame(a.operand(v.X)), length, a.layout(v), v.Index), a.layout(v))
		} else {
			a.load(a.result(v), a.sliceElement(v.X, a.layout(v), v.Index), a.layout(v))
		}
	}
}

func (a *assembler) allocate(v *ssa.Alloc) {
	result, layout := a.result(v), a.types.Layout(pointee(v))
	next, _ := a.blocks[v.Block().Index][a.order[v].index+1].(*ssa.Store)
	switch {
	case !a.isInFrame(v):
		a.step(machine.NewStep(result, layout))
	case isArgumentList(v) || next != nil && next.Addr == v: // all of it is about to be written
	case len(shapesOf(layout)) <= 2 && layout.Size() <= 2*machine.WordSize:
		a.move(result, a.zero(layout), layout)
	default:
		a.step(machine.ZeroStep(result, layout))
	}
}

func (a *assembler) slice(v *ssa.Slice) {
	result, length := a.result(v), arrayLength(v.X.Type())
	if isMadeArray(v.X) {
		a.step(machine.MakeSliceStep(result, a.operand(v.High), a.integer(length), a.sliceLayout(v).Elem()))
		return
	}
	isWhole := v.Low == nil && v.High == nil
	var whole machine.Register
	if length < 0 {
		whole = a.operand(v.X)
	} else {
		if whole = result; !isWhole {
			whole = a.temporary(a.layout(v))
		}
		a.setAddress(whole, a.addressOf(v.X))
		a.operate(machine.Move, whole+machine.WordSize, a.integer(length), 0)
		a.operate(machine.Move, whole+2*machine.WordSize, a.integer(length), 0)
	}
	bound := func(given ssa.Value, otherwise machine.Register) machine.Register {
		if given != nil {
			return a.operand(given)
		}
		return otherwise
	}
	low, high := bound(v.Low, a.integer(0)), bound(v.High, whole+machine.WordSize)
	switch {
	case isWhole && whole == result:
	case a.layout(v).Kind() == reflect.String:
		a.step(machine.SubstringStep(result, whole, low, high))
	default:
		bounds := machine.Bounds{Low: low, High: high, Max: bound(v.Max, whole+2*machine.WordSize), HasMax: v.Max != nil, OfArray: length >= 0}
		a.step(machine.SliceStep(result, whole, bounds, a.sliceLayout(v).Elem().Size()))
	}
}

// appendTo writes append. Elements that are listed go straight from the frame to the slice.
func (a *assembler) appendTo(v *ssa.Call, slice, more ssa.Value) {
	result, element := a.result(v), a.sliceLayout(slice).Elem()
	list, isListed := more.(*ssa.Slice)
	if !isListed || !a.folded[list] {
		a.step(machine.AppendStep(result, a.operand(slice), a.operand(more), element))
		return
	}
	count, end := arrayLength(list.X.Type()), a.temporary(typemap.Pointer)
	a.emit(machine.Instruction{
		Op: machine.Grow, A: result, B: a.operand(slice), C: a.offset(uintptr(count)), D: a.offset(element.Size()), F: end,
		Step: machine.GrowStep(result, a.operand(slice), count, element),
	})
	a.store(address{base: end}, a.cellOf(list.X).at, a.types.Layout(pointee(list.X)))
}
