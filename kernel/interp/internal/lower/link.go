package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"iter"
	"maps"
	"reflect"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A Variable is the storage of one top-level variable, made when first needed.
type Variable struct{ address unsafe.Pointer }

// Address returns where the variable is, once a cell that uses it is lowered.
func (v *Variable) Address() unsafe.Pointer { return v.address }

// VariableAt returns the variable at an address.
func VariableAt(address unsafe.Pointer) *Variable { return &Variable{address} }

func (v *Variable) allocate(layout reflect.Type) unsafe.Pointer {
	if v.address == nil {
		v.address = reflect.New(layout).UnsafePointer()
	}
	return v.address
}

// A Cell is checked source, with what it needs from earlier cells.
type Cell struct {
	Package *ssa.Package
	// Build builds the package, or says why it is too large.
	Build func() error
	// Entry is the function that holds the cell's statements.
	Entry *types.Func
	// Declared are the functions and methods that the cell gives new bodies.
	Declared []*types.Func
	// Wrapper, if set, is a function of which only the literal in it is lowered.
	Wrapper *types.Func
	// Changed are the types whose method sets it changes.
	Changed []*types.TypeName
	// Variable returns the storage of a top-level variable.
	Variable func(types.Object) *Variable
	// Locate returns the user's line at a position. The source is nil elsewhere.
	Locate func(token.Pos) (*syntax.Source, int)
	// Describe, if set, returns the Declared of a machine.Local of a type.
	Describe func(types.Type) any
	// Intrinsics implement the functions that the engine declared for the cell.
	Intrinsics map[string]any
}

// A Linker holds the types and functions that cells share. The zero Linker is
// ready for the first cell.
type Linker struct {
	types typemap.Cache
	slots map[string]*machine.Slot
	// imported is made at its first use.
	imported  *imported
	instances []instance
}

// DropSlots lets go of the functions with these names. Their callers keep them.
func (l *Linker) DropSlots(names map[string]bool) {
	maps.DeleteFunc(l.slots, func(key string, _ *machine.Slot) bool {
		name, rest, _ := strings.Cut(key, " ")
		return names[name] && !strings.Contains(rest, " on ") // that would be a method
	})
}

// RedefineAsVariable has running calls of a function go to the variable that has
// taken its name, if that has the same type.
func (l *Linker) RedefineAsVariable(name, typeKey string, v *Variable) {
	if slot := l.slots[slotKey(name, typeKey)]; slot != nil {
		slot.SetVariable(v.address)
	}
}

// RedefineAsFunction stores a function in the variable whose name it has taken,
// which has the same type, for running code to find.
func (l *Linker) RedefineAsFunction(name, typeKey string, v *Variable) {
	if slot := l.slots[slotKey(name, typeKey)]; slot != nil {
		*(*unsafe.Pointer)(v.address) = rtype.FuncPointer(slot.Forwarder())
	}
}

// A Program is a lowered cell. It has changed nothing until Commit.
type Program struct {
	// ReplacesTypes is set if the cell changes the methods of a type whose values may be in interfaces.
	ReplacesTypes bool

	cell   *Cell
	linker *Linker
	ssa    *ssa.Program
	types  *typemap.Mapper

	values   map[*ssa.Function]reflect.Value
	codes    map[*ssa.Function]*machine.Code
	queue    []*ssa.Function // have a code that is not written yet
	slots    map[string]*machine.Slot
	replaced map[*machine.Slot]*machine.Code
	entry    reflect.Value
	literal  *machine.Code
	position token.Pos // of what is being lowered
}

// A Refusal says why a valid cell cannot be run.
type Refusal struct {
	Position token.Pos
	Reason   string
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, arguments ...any) {
	panic(typemap.Unsupported{Reason: fmt.Sprintf(format, arguments...)})
}

// newProgram returns a Program that changes the method sets of the types with the given names.
func (l *Linker) newProgram(cell *Cell, program *ssa.Program, changed []string) *Program {
	p := &Program{
		cell: cell, linker: l, ssa: program,
		values: map[*ssa.Function]reflect.Value{}, codes: map[*ssa.Function]*machine.Code{},
		slots: map[string]*machine.Slot{}, replaced: map[*machine.Slot]*machine.Code{},
	}
	p.types, p.ReplacesTypes = l.types.Begin(changed, p.methodValue), l.types.Uses(changed)
	p.types.Local = p.describeLocal
	return p
}

// guard returns the panic of some lowering as a refusal.
func (p *Program) guard(work func()) (refusal *Refusal) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case typemap.Unsupported:
			refusal = &Refusal{p.position, cause.Reason}
		default:
			refusal = &Refusal{p.position, fmt.Sprint("gonabla cannot compile this, which is a fault of its own: ", cause)}
		}
	}()
	work()
	return nil
}

// Lower prepares a cell to run.
func (l *Linker) Lower(cell *Cell) (*Program, *Refusal) {
	var changed []string
	for _, name := range cell.Changed {
		changed = append(changed, name.Name())
	}
	p := l.newProgram(cell, cell.Package.Prog, changed)
	if refusal := p.guard(p.lowerCell); refusal != nil {
		return nil, refusal
	}
	return p, nil
}

func (p *Program) lowerCell() {
	cell, prog := p.cell, p.ssa
	if err := cell.Build(); err != nil {
		refuse("%v", err)
	}
	p.entry = p.value(prog.FuncValue(cell.Entry))
	for _, declared := range cell.Declared {
		if fn := prog.FuncValue(declared); fn.TypeParams().Len() == 0 {
			p.value(fn)
		}
	}
	if cell.Wrapper != nil {
		p.literal = p.code(prog.FuncValue(cell.Wrapper).AnonFuncs[0])
	}
	for _, name := range cell.Changed {
		// Older code that boxes the type should see its new methods.
		if named, ok := name.Type().(*types.Named); ok && named.TypeParams().Len() == 0 && p.linker.types.Uses([]string{name.Name()}) {
			p.types.Type(types.NewPointer(named))
		}
	}
	for len(p.queue) > 0 {
		fn := p.queue[0]
		p.queue = p.queue[1:]
		p.codes[fn].Replace(p.write(fn))
	}
}

// Codes yields the functions that the cell has lowered.
func (p *Program) Codes() iter.Seq2[*ssa.Function, *machine.Code] { return maps.All(p.codes) }

// Literal returns the code of the literal in the cell's Wrapper.
func (p *Program) Literal() *machine.Code { return p.literal }

// Commit makes the cell's types and functions the ones that all cells use, and
// returns the function that runs its statements.
func (p *Program) Commit() func() {
	p.types.Commit()
	if p.linker.slots == nil {
		p.linker.slots = map[string]*machine.Slot{}
	}
	maps.Copy(p.linker.slots, p.slots)
	for slot, code := range p.replaced {
		slot.SetCode(code)
	}
	return p.entry.Interface().(func())
}
