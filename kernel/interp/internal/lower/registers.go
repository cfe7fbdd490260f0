package lower

import (
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A register is a variable of a lowered function. yaegi allocates each one on
// every call, so values that live within one block share them.
type register struct {
	name   string
	layout reflect.Type
	shared bool
}

// keepsMemory reports whether a stale value of a layout could keep a tensor
// or a buffer from the collector.
func keepsMemory(layout reflect.Type) bool {
	return rtype.HasPointers(layout) && layout.Kind() != reflect.String
}

// registers assigns values to registers.
type registers struct {
	all   []*register
	of    map[ssa.Value][]*register // a tuple has several
	free  map[reflect.Type][]*register
	stale []*register // hold dead values that are still to be cleared
	// scratch are in use until the end of the current instruction.
	scratch []*register
}

func (rs *registers) take(layout reflect.Type, shared bool) *register {
	if free := rs.free[layout]; shared && len(free) > 0 {
		r := free[len(free)-1]
		rs.free[layout] = free[:len(free)-1]
		rs.stale = slices.DeleteFunc(rs.stale, func(stale *register) bool { return stale == r })
		return r
	}
	r := &register{"r" + strconv.Itoa(len(rs.all)+1), layout, shared}
	rs.all = append(rs.all, r)
	return r
}

func (rs *registers) release(dead []*register) {
	for _, r := range dead {
		if keepsMemory(r.layout) {
			rs.stale = append(rs.stale, r)
		}
		if r.shared {
			rs.free[r.layout] = append(rs.free[r.layout], r)
		}
	}
}

// registersOf returns the registers that hold v, and assigns them if need be.
func (w *writer) registersOf(v ssa.Value) []*register {
	assigned, ok := w.of[v]
	if ok {
		return assigned
	}
	_, isPhi := v.(*ssa.Phi)
	shared := !isPhi && !w.live.crossesBlocks[v]
	for _, layout := range w.layoutsOf(v) {
		assigned = append(assigned, w.take(layout, shared))
	}
	w.of[v] = assigned
	return assigned
}

// layoutsOf returns the layout of v or, for a tuple, of each member.
func (p *Program) layoutsOf(v ssa.Value) []reflect.Type {
	switch v := v.(type) {
	case *ssa.Range:
		return []reflect.Type{typemap.Pointer}
	case *ssa.Next:
		// go/ssa gives an unused key or value no type.
		layouts := []reflect.Type{reflect.TypeFor[bool](), reflect.TypeFor[int](), reflect.TypeFor[rune]()}
		if m, ok := v.Iter.(*ssa.Range).X.Type().Underlying().(*types.Map); ok {
			layouts[1], layouts[2] = p.types.Layout(m.Key()), p.types.Layout(m.Elem())
		}
		return layouts
	}
	if tuple, ok := v.Type().(*types.Tuple); ok {
		return p.types.Layouts(tuple)
	}
	return []reflect.Type{p.layout(v)}
}

func (p *Program) layout(v ssa.Value) reflect.Type {
	if _, ok := v.(*ssa.Range); ok {
		return typemap.Pointer
	}
	return p.types.Layout(v.Type())
}

// result returns the register that an instruction's one result goes to.
func (w *writer) result(v ssa.Value) string { return w.registersOf(v)[0].name }

// temporary returns a register that holds expression during this instruction.
func (w *writer) temporary(layout reflect.Type, expression string) string {
	r := w.take(layout, true)
	w.scratch = append(w.scratch, r)
	w.emit("%s = %s", r.name, expression)
	return r.name
}

// operand returns v as a register or a constant.
func (w *writer) operand(v ssa.Value) string {
	if !w.isConstant(v) {
		return w.result(v)
	}
	if fn, ok := v.(*ssa.Function); ok && w.hasSlot(fn) {
		return w.temporary(typemap.Pointer, w.host(w.slot(fn).Current)+"()")
	}
	return w.shared(v, "K", func() reflect.Value { return w.constantOf(v) })
}

// constantOf returns the value of what isConstant accepts.
func (p *Program) constantOf(v ssa.Value) reflect.Value {
	switch v := v.(type) {
	case *ssa.Const:
		return constantValue(v, p.layout(v))
	case *ssa.Global:
		return reflect.ValueOf(p.address(v))
	case *ssa.Function:
		return reflect.ValueOf(rtype.FuncPointer(p.value(v)))
	}
	return reflect.ValueOf(p.constantInterface(v.(*ssa.MakeInterface)))
}

func (p *Program) isConstant(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.Const, *ssa.Global, *ssa.Function:
		return true
	case *ssa.MakeInterface:
		_, isLiteral := v.X.(*ssa.Const)
		return isLiteral && !p.tableMayChange(v)
	}
	return false
}

// variable returns v in a register. Given only constants, yaegi would compute
// at compile time, and reject what should panic at run time.
func (w *writer) variable(v ssa.Value) string {
	if w.isConstant(v) {
		return w.temporary(w.layout(v), w.operand(v))
	}
	return w.operand(v)
}

// asInt returns an integer of any type as an int, in a register.
func (w *writer) asInt(v ssa.Value) string {
	name := w.variable(v)
	if w.layout(v).Kind() != reflect.Int {
		return w.temporary(reflect.TypeFor[int](), "int("+name+")")
	}
	return name
}

// clearStale drops the dead values that registers still hold.
//
// Rule dead-values: a register is cleared before the next call once its value
// is dead, so that a long loop does not keep the tensors of earlier statements.
func (w *writer) clearStale() {
	w.clear(w.stale)
	w.stale = nil
}

func (w *writer) clear(dead []*register) {
	if w.makesCalls {
		for _, r := range dead {
			w.emit("%s = %s", r.name, w.zero(r.layout))
		}
	}
}

func (w *writer) nilPointer() string { return w.zero(reflect.TypeFor[unsafe.Pointer]()) }
