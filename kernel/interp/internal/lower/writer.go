package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A writer lowers one function.
type writer struct {
	*Program
	symbols
	registers

	fn         *ssa.Function
	body       strings.Builder
	live       *liveness
	makesCalls bool
	showsLines bool
	line       int // what the line register holds, or 0 if that is not known

	// next is the instruction after the one being written. An instruction that
	// only the next one uses may leave it an expression in place of a register.
	next       ssa.Instruction
	places     map[ssa.Value]place
	conditions map[ssa.Value]string
}

// writeSource lowers fn for yaegi, and returns the function that compiles it.
func (p *Program) writeSource(fn *ssa.Function, blocks [][]ssa.Instruction) func() (reflect.Value, error) {
	code := p.codes[fn]
	w := &writer{
		Program: p, fn: fn, showsLines: code.Source != nil,
		symbols:   symbols{values: map[string]reflect.Value{}, names: map[any]string{}},
		registers: registers{of: map[ssa.Value][]*register{}, free: map[reflect.Type][]*register{}},
		places:    map[ssa.Value]place{}, conditions: map[ssa.Value]string{},
	}
	w.at(fn.Pos())
	text, host := w.function(code, blocks), w.symbols.values
	return func() (reflect.Value, error) { return compile(text, host) }
}

func (w *writer) emit(format string, arguments ...any) {
	w.body.WriteByte('\t')
	fmt.Fprintf(&w.body, format, arguments...)
	w.body.WriteByte('\n')
}

// function returns the source of the lowered function.
func (w *writer) function(code *machine.Code, blocks [][]ssa.Instruction) string {
	var parameters []string
	for _, v := range slices.Concat(asValues(w.fn.FreeVars), asValues(w.fn.Params)) {
		r := w.take(w.layout(v), false)
		w.of[v] = []*register{r}
		parameters = append(parameters, r.name+" "+w.typeName(r.layout))
	}
	var results []string
	for layout := range code.Signature.Layout().Outs() {
		results = append(results, w.typeName(layout))
	}

	w.blocks(blocks)

	var text strings.Builder
	fmt.Fprintf(&text, "func Run(%s) (%s) {\n", strings.Join(parameters, ", "), strings.Join(results, ", "))
	// yaegi has allocated the variables already, and would do it again.
	fmt.Fprintf(&text, "\tgoto start\n\tvar frame %s\n\tvar line int\n", w.typeName(typemap.Pointer))
	for _, r := range w.all[len(parameters):] {
		fmt.Fprintf(&text, "\tvar %s %s\n", r.name, w.typeName(r.layout))
	}
	text.WriteString("start:\n")
	fmt.Fprintf(&text, "\tframe = %s\n", w.untyped(w.typeName(reflect.TypeFor[machine.Entered]())+"(&line)"))
	return text.String() + w.body.String() + "}\n"
}

func asValues[V ssa.Value](values []V) []ssa.Value {
	converted := make([]ssa.Value, len(values))
	for i, v := range values {
		converted[i] = v
	}
	return converted
}

func (w *writer) blocks(blocks [][]ssa.Instruction) {
	w.live = newLiveness(w.fn, blocks, itself)
	for _, instructions := range blocks {
		w.makesCalls = w.makesCalls || slices.ContainsFunc(instructions, isOrdered)
	}
	for i, instructions := range blocks {
		if block := w.fn.Blocks[i]; block != w.fn.Recover { // the machine does that block's work
			w.block(block, instructions)
		}
	}
}

func (w *writer) block(block *ssa.BasicBlock, instructions []ssa.Instruction) {
	if len(block.Preds) > 0 {
		fmt.Fprintf(&w.body, "block%d:\n", block.Index)
	}
	w.line, w.stale = 0, nil
	deaths := w.live.deaths(block, instructions)
	var dead []ssa.Value
	for i, instruction := range instructions {
		w.next = nil
		if i+1 < len(instructions) {
			w.next = instructions[i+1]
		}
		w.at(instruction.Pos())
		if mayPanic(instruction) {
			w.storeLine()
		}
		if isOrdered(instruction) && !returnsSoon(instruction) {
			w.clearStale()
		}
		dead = append(dead, deaths[i]...)
		switch instruction := instruction.(type) {
		case *ssa.If:
			w.branch(instruction, dead)
		case *ssa.Jump:
			w.jump(block, 0, nil)
		default:
			w.instruction(instruction)
		}
		if v, ok := instruction.(ssa.Value); ok && (w.places[v] != place{} || w.conditions[v] != "") {
			continue // its operands are still needed
		}
		for _, v := range dead {
			w.release(w.of[v])
		}
		w.release(w.scratch)
		dead, w.scratch = nil, nil
	}
}

// returnsSoon reports whether an instruction is a call of fmt.Println or its kin. Dead values
// can then wait for the next call, and the many cells that end with a print have less for yaegi to compile.
func returnsSoon(instruction ssa.Instruction) bool {
	call, ok := instruction.(*ssa.Call)
	return ok && strings.HasPrefix(libraryName(call), "fmt.Print")
}

// locate returns the line at a position of a cell or of an imported package, or nil.
func (p *Program) locate(position token.Pos) (*syntax.Source, int) {
	if file, line := p.cell.Locate(position); file != nil || !position.IsValid() {
		return file, line
	}
	return source.Locate(position)
}

// at notes the source position of what is written next, if it is the user's.
func (p *Program) at(position token.Pos) {
	if file, _ := p.locate(position); file != nil {
		p.position = position
	}
}

// storeLine keeps the line register current.
//
// Rule line-numbers: yaegi knows only lowered lines, so the user's line is
// stored before anything that can panic or call, for tracebacks to read.
func (w *writer) storeLine() {
	if _, line := w.locate(w.position); w.showsLines && line != w.line {
		w.line = line
		w.emit("line = %s", w.integer(line))
	}
}

func mayPanic(instruction ssa.Instruction) bool {
	isVariable := func(address ssa.Value) bool {
		switch address.(type) {
		case *ssa.Global, *ssa.Alloc, *ssa.FreeVar, *ssa.FieldAddr, *ssa.IndexAddr:
			return true
		}
		return false
	}
	switch v := instruction.(type) {
	case *ssa.Phi, *ssa.Jump, *ssa.If, *ssa.Return, *ssa.Alloc, *ssa.Extract, *ssa.Field,
		*ssa.Convert, *ssa.ChangeType, *ssa.MakeInterface, *ssa.MakeClosure:
		return false
	case *ssa.BinOp:
		switch v.Op {
		case token.QUO, token.REM, token.SHL, token.SHR:
			return true
		case token.ADD: // strings may not fit in memory
			return v.Type().Underlying().(*types.Basic).Info()&types.IsString != 0
		}
		return (v.Op == token.EQL || v.Op == token.NEQ) && !isBasic(v.X.Type())
	case *ssa.UnOp:
		return v.Op == token.ARROW || v.Op == token.MUL && !isVariable(v.X)
	case *ssa.Store:
		return !isVariable(v.Addr)
	}
	return true
}

// onlyUsedByNext reports whether the next instruction is v's only user.
func (w *writer) onlyUsedByNext(v ssa.Value) bool {
	all := users(v)
	return len(all) == 1 && all[0] == w.next
}

func (w *writer) instruction(instruction ssa.Instruction) {
	switch v := instruction.(type) {
	case *ssa.Phi: // assigned by jump
	case *probe:
		w.probe(v)
	case *ssa.Return:
		if len(v.Results) == 0 {
			w.emit("{}") // yaegi loops for ever if two jumps lead straight to a bare return
		}
		w.emit("return %s", strings.Join(w.operands(v.Results), ", "))
	case *ssa.Extract:
		w.emit("%s = %s", w.result(v), w.registersOf(v.Tuple)[v.Index].name)

	case *ssa.BinOp:
		w.binary(v)
	case *ssa.UnOp:
		w.unary(v)
	case *ssa.Convert:
		w.convert(v)
	case *ssa.ChangeType:
		w.changeType(v)

	case *ssa.Alloc:
		w.allocate(v)
	case *ssa.Store:
		w.store(v)
	case *ssa.FieldAddr:
		w.setPlace(v, w.place(v.X).field(v.Field))
	case *ssa.Field:
		w.emit("%s = %s.%s", w.result(v), w.variable(v.X), typemap.FieldName(v.Field))
	case *ssa.IndexAddr:
		w.setPlace(v, place{expression: w.element(v.X, v.Index)})
	case *ssa.Index:
		w.emit("%s = %s", w.result(v), w.element(v.X, v.Index))
	case *ssa.Slice:
		w.slice(v)
	case *ssa.MakeSlice:
		w.makeSlice(v, v.Len, w.asInt(v.Cap))
	case *ssa.SliceToArrayPointer:
		w.sliceToArrayPointer(v)

	case *ssa.MakeInterface:
		w.makeInterface(v)
	case *ssa.ChangeInterface:
		w.changeInterface(v, v.X)
	case *ssa.TypeAssert:
		w.typeAssert(v)

	case *ssa.MakeMap, *ssa.Lookup, *ssa.MapUpdate, *ssa.Range, *ssa.Next:
		w.mapInstruction(v)
	case *ssa.MakeChan, *ssa.Send, *ssa.Select:
		w.channelInstruction(v)

	case *ssa.Call:
		w.call(v)
	case *ssa.MakeClosure:
		w.makeClosure(v)
	case *ssa.Go:
		w.goStatement(v)
	case *ssa.Defer:
		w.deferStatement(v)
	case *ssa.RunDefers: // the machine runs them once the function has returned
	case *ssa.Panic:
		w.panicStatement(v)
	default:
		refuse("gonabla has no rule for %T", instruction)
	}
}

func (w *writer) operands(values []ssa.Value) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = w.operand(v)
	}
	return names
}
