package lower

import (
	"maps"
	"math/big"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A cell is a register of bytecode that the function writes. Values that live
// within one block share them.
type cell struct {
	at     machine.Register
	layout reflect.Type
	shared bool
	number int
}

// A frame assigns values to registers.
type frame struct {
	bytecode *machine.Bytecode
	all      []*cell
	cells    map[ssa.Value]*cell
	webs     map[ssa.Value]*web
	idle     map[reflect.Type][]*cell
	// temporaries are in use until the end of the current instruction.
	temporaries []*cell
	// given has the registers of parameters, captured variables and constants.
	given map[any]machine.Register
}

func newFrame(bytecode *machine.Bytecode, webs map[ssa.Value]*web) frame {
	return frame{
		bytecode: bytecode, webs: webs,
		cells: map[ssa.Value]*cell{}, idle: map[reflect.Type][]*cell{}, given: map[any]machine.Register{},
	}
}

// offset returns a number of bytes as an operand.
func (f *frame) offset(bytes uintptr) machine.Register {
	if bytes > machine.MaxFrame {
		panic(tooLarge{})
	}
	return machine.Register(bytes)
}

func (f *frame) take(layout reflect.Type, shared bool) *cell {
	if idle := f.idle[layout]; shared && len(idle) > 0 {
		f.idle[layout] = idle[:len(idle)-1]
		return idle[len(idle)-1]
	}
	f.offset(uintptr(f.bytecode.Size()) + layout.Size())
	c := &cell{f.bytecode.NewRegister(layout), layout, shared, len(f.all)}
	f.all = append(f.all, c)
	return c
}

func (f *frame) free(c *cell) {
	if c != nil && c.shared {
		f.idle[c.layout] = append(f.idle[c.layout], c)
	}
}

func (f *frame) freeTemporaries() {
	for _, c := range f.temporaries {
		f.free(c)
	}
	f.temporaries = nil
}

// constant returns the register of the constant with a key, and adds it if it is new.
func (f *frame) constant(key any, value func() reflect.Value) machine.Register {
	r, ok := f.given[key]
	if !ok {
		r = f.bytecode.NewConstant(value())
		f.given[key] = r
	}
	return r
}

// literal returns the register of a constant that is comparable.
func (f *frame) literal(value any) machine.Register {
	return f.constant(value, func() reflect.Value { return reflect.ValueOf(value) })
}

func (f *frame) integer(n int) machine.Register { return f.literal(n) }

func (f *frame) zero(layout reflect.Type) machine.Register {
	r, ok := f.given[layout]
	if !ok {
		f.offset(uintptr(f.bytecode.Size()) + layout.Size())
		r = f.bytecode.NewZero(layout)
		f.given[layout] = r
	}
	return r
}

// cellOf returns the register of a value that is not folded, and assigns it if need be.
func (a *assembler) cellOf(v ssa.Value) *cell {
	if w := a.webs[v]; w != nil && a.cells[v] == nil {
		c := a.take(a.registerLayout(v), false)
		for _, member := range w.members {
			a.cells[member] = c
		}
	}
	if a.cells[v] == nil {
		_, isPhi := v.(*ssa.Phi)
		a.cells[v] = a.take(a.registerLayout(v), !isPhi && !a.live.crossesBlocks[v])
	}
	return a.cells[v]
}

// result returns the register that an instruction writes.
func (a *assembler) result(v ssa.Value) machine.Register { return a.write(a.cellOf(v)) }

// member returns where member i of a tuple is written. Any other value is its own first member.
func (a *assembler) member(v ssa.Value, i int) machine.Register {
	switch layouts := a.layoutsOf(v); {
	case i >= len(layouts):
		return a.temporary(reflect.TypeFor[bool]()) // an ok that is not wanted
	case i == 0:
		return a.result(v)
	}
	return a.result(v) + a.offset(a.registerLayout(v).Field(i).Offset)
}

func (a *assembler) temporary(layout reflect.Type) machine.Register {
	c := a.take(layout, true)
	a.temporaries = append(a.temporaries, c)
	return a.write(c)
}

// operand returns the register in which v is.
func (a *assembler) operand(v ssa.Value) machine.Register {
	if fn, ok := v.(*ssa.Function); ok && a.hasSlot(fn) {
		current := a.temporary(typemap.Pointer)
		a.emitCall(reflect.ValueOf(a.slot(fn).Current), current)
		return current
	}
	switch _, isComputed := v.(ssa.Instruction); {
	case isZero(v):
		return a.zero(a.layout(v))
	case a.isConstant(v):
		return a.constant(v, func() reflect.Value { return a.constantOf(v) })
	case !isComputed:
		return a.given[v]
	case !a.folded[v]:
		return a.cellOf(v).at
	}
	whole, offset := a.containerOf(v)
	if _, isLoad := v.(*ssa.UnOp); isLoad {
		return a.addressOf(whole).offset
	}
	return a.operand(whole) + a.offset(offset)
}

func (a *assembler) operands(values []ssa.Value) []machine.Register {
	registers := make([]machine.Register, len(values))
	for i, v := range values {
		registers[i] = a.operand(v)
	}
	return registers
}

// A blockFlow is the writes to registers that keep memory alive, and the calls, of one block.
// Sets of registers have a bit for each cell's number.
type blockFlow struct {
	calls []*clearing
	// written has the writes after the last call.
	written big.Int
	// dirty has the registers that may be set as the block starts.
	dirty big.Int
}

// A clearing is the place before a call at which dead values are dropped.
type clearing struct {
	// written has the writes since the call before.
	written, alive big.Int
	instructions   []machine.Instruction
}

func (a *assembler) write(c *cell) machine.Register {
	if keepsMemory(c.layout) {
		a.flow.written.SetBit(&a.flow.written, c.number, 1)
	}
	return c.at
}

// markCall leaves room to clear what is dead. What that is depends on blocks that come later.
func (a *assembler) markCall() {
	c := new(clearing)
	c.written.Set(&a.flow.written)
	a.flow.written.SetInt64(0)
	needed := slices.Collect(maps.Keys(a.alive))
	if a.fn.Recover != nil {
		needed = slices.AppendSeq(needed, maps.Keys(a.live.in[a.fn.Recover.Index]))
	}
	for _, v := range needed {
		c.alive.SetBit(&c.alive, a.cellOf(v).number, 1)
	}
	a.flow.calls = append(a.flow.calls, c)
	a.pending = append(a.pending, pending{clearing: c})
}

// clearDeadValues fills in the clearings, by the rule dead-values. A register is
// cleared only if some path has set it since it was last cleared.
func (a *assembler) clearDeadValues(flows []blockFlow) {
	follow := func(flow *blockFlow, atCall func(c *clearing, dead *big.Int)) *big.Int {
		dirty := new(big.Int).Set(&flow.dirty)
		for _, c := range flow.calls {
			dirty.Or(dirty, &c.written)
			atCall(c, new(big.Int).AndNot(dirty, &c.alive))
			dirty.And(dirty, &c.alive)
		}
		return dirty.Or(dirty, &flow.written)
	}
	for changed := true; changed; {
		changed = false
		for _, block := range a.fn.DomPreorder() {
			dirty := follow(&flows[block.Index], func(*clearing, *big.Int) {})
			for _, next := range block.Succs {
				if known := &flows[next.Index].dirty; new(big.Int).AndNot(dirty, known).Sign() != 0 {
					known.Or(known, dirty)
					changed = true
				}
			}
		}
	}
	for i := range flows {
		follow(&flows[i], func(c *clearing, dead *big.Int) {
			var words []machine.Register
			for ; dead.Sign() != 0; dead.SetBit(dead, dead.BitLen()-1, 0) {
				if cell := a.all[dead.BitLen()-1]; cell.layout.Size() <= machine.SmallValue {
					words = append(words, pointersIn(cell)...)
				} else {
					c.instructions = append(c.instructions, machine.Instruction{Op: machine.RunStep, Step: machine.ZeroStep(cell.at, cell.layout)})
				}
			}
			for _, w := range machine.InFours(words) {
				c.instructions = append(c.instructions, machine.Instruction{Op: machine.DropPointers, A: w[0], B: w[1], C: w[2], D: w[3]})
			}
		})
	}
}

// pointersIn returns the words of a small register that can keep memory alive.
func pointersIn(c *cell) (words []machine.Register) {
	for i, isPointer := range machine.PointerWords(c.layout) {
		if isTable := c.layout == typemap.Interface && i == 0; isPointer && !isTable {
			words = append(words, c.at+machine.Register(i*machine.WordSize))
		}
	}
	return words
}
