package lower

import (
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A plan says which of a function's values need no instruction or allocation in bytecode.
// In p.x = len(s), for example, &p.x becomes part of the store, and len(s) is just the
// second word of the register of s.
type plan struct {
	*Program
	fn     *ssa.Function
	blocks [][]ssa.Instruction
	order  map[ssa.Instruction]turn

	// variableOf has the addresses, and slices, that lead into a variable which does not
	// escape. Such a variable is a register.
	variableOf map[ssa.Value]*ssa.Alloc
	// parameterOf has those of the variables that can stay where their argument was passed.
	parameterOf map[ssa.Value]*ssa.Parameter
	// folded has the values that their users compute, or find inside another's register.
	folded map[ssa.Value]bool
}

// A turn is an instruction's place in its block, and how many calls there are up to and including it.
type turn struct{ index, calls int }

// fitsInFrame reports whether a variable of a layout is worth keeping in a frame. Every
// call clears those that have pointers, even if it has not come to them.
func fitsInFrame(layout reflect.Type) bool {
	return layout.Size() <= 8<<10 || layout.Size() <= 1<<20 && !rtype.HasPointers(layout)
}

func newPlan(p *Program, fn *ssa.Function, blocks [][]ssa.Instruction) *plan {
	pl := &plan{p, fn, blocks, map[ssa.Instruction]turn{}, map[ssa.Value]*ssa.Alloc{}, map[ssa.Value]*ssa.Parameter{}, map[ssa.Value]bool{}}
	for _, instructions := range blocks {
		calls := 0
		for i, instruction := range instructions {
			if runsOtherCode(instruction) {
				calls++
			}
			pl.order[instruction] = turn{i, calls}
			if v, ok := instruction.(*ssa.Alloc); ok && !isMadeArray(v) && !p.linker.IsDebugging() && fitsInFrame(p.types.Layout(pointee(v))) {
				pl.keepInFrame(v)
			}
		}
	}
	for _, block := range fn.DomPreorder() { // so an operand is decided before its users
		for _, instruction := range blocks[block.Index] {
			if v, ok := instruction.(ssa.Value); ok && pl.canFold(v) {
				pl.folded[v] = true
			}
		}
	}
	return pl
}

// users returns the instructions that use v, once for each use.
func users(v ssa.Value) []ssa.Instruction {
	return slices.DeleteFunc(slices.Clone(*v.Referrers()), func(user ssa.Instruction) bool {
		_, isReference := user.(*ssa.DebugRef)
		return isReference
	})
}

// soleNextUser returns the instruction after v, if that alone uses it.
func (pl *plan) soleNextUser(v ssa.Value) ssa.Instruction {
	instruction, all := v.(ssa.Instruction), users(v)
	if len(all) == 1 && all[0].Block() == instruction.Block() && pl.order[all[0]].index == pl.order[instruction].index+1 {
		return all[0]
	}
	return nil
}

// keepInFrame is escape analysis.
//
// Rule frame-variables: in bytecode, a variable is a register if its address is only
// followed, and is never stored, passed or merged.
func (pl *plan) keepInFrame(variable *ssa.Alloc) {
	derived := []ssa.Value{variable}
	for i := 0; i < len(derived); i++ {
		for _, user := range users(derived[i]) {
			switch user := user.(type) {
			case *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Slice:
				derived = append(derived, user.(ssa.Value))
			case *ssa.UnOp:
			case *ssa.Store:
				if user.Val == derived[i] {
					return
				}
			case *ssa.Call:
				if !onlyReads(user, derived[i]) {
					return
				}
			default:
				return
			}
		}
	}
	for _, v := range derived {
		pl.variableOf[v] = variable
	}
	for _, user := range users(variable) {
		store, _ := user.(*ssa.Store)
		if store == nil || store.Block() != pl.fn.Blocks[0] {
			continue
		}
		if parameter, ok := store.Val.(*ssa.Parameter); ok && parameter.Pos() == variable.Pos() && len(users(parameter)) == 1 {
			pl.parameterOf[variable] = parameter
		}
	}
}

// runsOtherCode reports whether an instruction is a call or a wait in bytecode.
func runsOtherCode(instruction ssa.Instruction) bool {
	call, isCall := instruction.(*ssa.Call)
	return isOrdered(instruction) && (!isCall || builtinName(call) == "" && !slices.Contains(intrinsics, libraryName(call)))
}

// readersOfArguments are the library functions that keep no reference to their list of variadic arguments.
var readersOfArguments = []string{"cmp.Or", "fmt.Sprint", "fmt.Sprintf", "fmt.Sprintln", "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln"}

// onlyReads reports whether a call neither changes nor keeps a slice that it is given.
func onlyReads(call *ssa.Call, operand ssa.Value) bool {
	if name := builtinName(call); name != "" {
		return name == "len" || name == "append" && call.Call.Args[0] != operand
	}
	list, isSlice := operand.(*ssa.Slice)
	return isSlice && isArgumentList(list.X) && slices.Contains(readersOfArguments, libraryName(call))
}

// libraryName returns a name such as "math.Sqrt" for a call of a function outside the cells, and else "".
func libraryName(call *ssa.Call) string {
	if fn, ok := call.Call.Value.(*ssa.Function); ok && fn.Object() != nil && !typemap.InCell(fn.Object()) {
		return fn.Object().(*types.Func).Origin().FullName()
	}
	return ""
}

func builtinName(call *ssa.Call) string {
	if builtin, ok := call.Call.Value.(*ssa.Builtin); ok {
		return builtin.Name()
	}
	return ""
}

// fixedOffset returns the pointer that the address v is a constant number of bytes from, or nil.
func (pl *plan) fixedOffset(v ssa.Value) (base ssa.Value, offset uintptr) {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return v.X, pl.types.Layout(pointee(v.X)).Field(v.Field).Offset
	case *ssa.IndexAddr:
		if i, ok := v.Index.(*ssa.Const); ok && 0 <= i.Int64() && i.Int64() < int64(arrayLength(v.X.Type())) {
			return v.X, uintptr(i.Int64()) * pl.types.Layout(pointee(v)).Size()
		}
	}
	return nil, 0
}

// isInFrame reports whether the address v is a known place in the frame.
func (pl *plan) isInFrame(v ssa.Value) bool {
	if base, _ := pl.fixedOffset(v); base != nil {
		return pl.isInFrame(base)
	}
	variable := pl.variableOf[v]
	return variable != nil && variable == v
}

func (pl *plan) canFold(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.Alloc:
		return isMadeArray(v) || pl.parameterOf[v] != nil
	case *ssa.MakeInterface:
		return pl.isConstant(v)
	case *ssa.FieldAddr, *ssa.IndexAddr:
		return pl.isInFrame(v) || pl.isOnlyFollowed(v)
	case *ssa.Slice:
		call, _ := pl.soleNextUser(v).(*ssa.Call)
		return call != nil && builtinName(call) == "append" && isArgumentList(v.X) && pl.isInFrame(v.X)
	case *ssa.UnOp:
		if pl.isOnlyCopied(v) {
			return true
		}
	case *ssa.Lookup:
		sum, _ := pl.soleNextUser(v).(*ssa.BinOp)
		return sum != nil && pl.addsToEntry(sum)
	case *ssa.BinOp:
		_, decidesBranch := pl.soleNextUser(v).(*ssa.If)
		return decidesBranch && pl.hasBranch(v) || pl.addsToEntry(v)
	}
	whole, _ := pl.containerOf(v)
	return whole != nil && pl.mayShare(v, whole)
}

func isArgumentList(v ssa.Value) bool {
	array, ok := v.(*ssa.Alloc)
	return ok && array.Comment == "varargs"
}

// isOnlyFollowed reports whether the next instruction alone uses an address, and only to reach what is there.
func (pl *plan) isOnlyFollowed(address ssa.Value) bool {
	switch next := pl.soleNextUser(address).(type) {
	case *ssa.UnOp, *ssa.FieldAddr:
		return true
	case *ssa.Store:
		return next.Addr == address
	}
	return false
}

// isOnlyCopied reports whether v loads a large value that the next instruction alone stores.
func (pl *plan) isOnlyCopied(v ssa.Value) bool {
	load, isLoad := v.(*ssa.UnOp)
	if !isLoad || load.Op != token.MUL || pl.layout(v).Size() <= machine.SmallValue {
		return false
	}
	store, isStored := pl.soleNextUser(v).(*ssa.Store)
	return isStored && !storesBlankField(store)
}

// addsToEntry reports whether sum is the middle of m[k] += x, on a type that Map.AddStep takes.
func (pl *plan) addsToEntry(sum *ssa.BinOp) bool {
	old, _ := sum.X.(*ssa.Lookup)
	update, _ := pl.soleNextUser(sum).(*ssa.MapUpdate)
	if old == nil || update == nil || sum.Op != token.ADD || pl.soleNextUser(old) != sum {
		return false
	}
	layout := pl.layout(sum)
	return update.Map == old.X && update.Key == old.Index && layout.Size() == machine.WordSize && layout.Kind() != reflect.Complex64
}

// hasBranch reports whether there is an instruction that branches on a comparison.
func (pl *plan) hasBranch(v *ssa.BinOp) bool {
	_, _, class := pl.comparedWords(v)
	return isComparison(v.Op) && (class == reflect.Int64 || class == reflect.Uint64 || class == reflect.Float64)
}

// containerOf returns the value in whose register v can be found as it is, and at what offset.
func (pl *plan) containerOf(v ssa.Value) (whole ssa.Value, offset uintptr) {
	fillsWords := func() bool { return pl.layout(v).Size()%machine.WordSize == 0 }
	switch v := v.(type) {
	case *ssa.ChangeType:
		if pl.layout(v) != typemap.Interface || !hasMethods(v.Type()) {
			return v.X, 0
		}
	case *ssa.Convert:
		if keepsRegister(pl.layout(v.X), pl.layout(v)) {
			return v.X, 0
		}
	case *ssa.Field:
		if fillsWords() {
			return v.X, pl.layout(v.X).Field(v.Field).Offset
		}
	case *ssa.Extract:
		if fillsWords() || isExtendedMember(v) {
			return v.Tuple, pl.registerLayout(v.Tuple).Field(v.Index).Offset
		}
	case *ssa.Call:
		if name := builtinName(v); name == "len" || name == "cap" {
			if kind := pl.layout(v.Call.Args[0]).Kind(); kind == reflect.String || kind == reflect.Slice {
				return v.Call.Args[0], map[string]uintptr{"len": 1, "cap": 2}[name] * machine.WordSize
			}
		}
	case *ssa.UnOp:
		if v.Op == token.MUL && pl.isInFrame(v.X) && fillsWords() && pl.followsAllStores(v) {
			return v.X, 0
		}
	}
	return nil, 0
}

// isExtendedMember reports whether the step that makes a tuple writes this narrow member as a whole word.
func isExtendedMember(v *ssa.Extract) bool {
	switch tuple := v.Tuple.(type) {
	case *ssa.Next:
		return v.Index == 0 || tuple.IsString
	case *ssa.Lookup, *ssa.TypeAssert, *ssa.UnOp:
		return v.Index == 1
	}
	return false
}

// followsAllStores reports whether a variable in the frame no longer changes once it has been loaded.
func (pl *plan) followsAllStores(load *ssa.UnOp) bool {
	variable := pl.variableOf[load.X]
	const mostLookedAt = 128 // so that the search is not quadratic
	addresses, looked := []ssa.Value{variable}, 0
	for i := 0; i < len(addresses); i++ {
		if looked += len(*addresses[i].Referrers()); looked > mostLookedAt {
			return false
		}
		for _, user := range users(addresses[i]) {
			if v, ok := user.(ssa.Value); ok && pl.variableOf[v] == variable {
				addresses = append(addresses, v)
			}
			if store, ok := user.(*ssa.Store); ok {
				isLater := load.Block() == store.Block() && pl.order[store].index > pl.order[load].index
				if isLater || store.Block() != variable.Block() {
					return false
				}
			}
		}
	}
	return true
}

// mayShare reports whether v can stay in whole's register without keeping the rest of
// that alive through a call. See the rule dead-values.
func (pl *plan) mayShare(v, whole ssa.Value) bool {
	owners := pl.holders(whole)
	if len(owners) == 0 || len(owners) == 1 && !keepsMemory(pl.registerLayout(owners[0])) {
		return true
	}
	if len(owners) == 1 && pl.registerLayout(owners[0]) == pl.layout(v) {
		return true
	}
	instruction := v.(ssa.Instruction)
	return !slices.ContainsFunc(users(v), func(user ssa.Instruction) bool {
		_, isPhi := user.(*ssa.Phi)
		return isPhi || user.Block() != instruction.Block() || pl.order[user].calls != pl.order[instruction].calls
	})
}

// holders returns the values whose registers must be intact where v is used.
func (pl *plan) holders(v ssa.Value) (values []ssa.Value) {
	instruction, ok := v.(ssa.Instruction)
	switch variable := pl.variableOf[v]; {
	case !ok:
		return nil
	case pl.folded[v]:
		for _, operand := range computed(instruction) {
			values = append(values, pl.holders(operand)...)
		}
		return values
	case variable != nil && variable != v:
		return append(pl.holders(variable), v)
	}
	return []ssa.Value{v}
}

// registerLayout returns the layout of the register of a value that is not folded.
func (pl *plan) registerLayout(v ssa.Value) reflect.Type {
	if loop, ok := v.(*ssa.Range); ok {
		if isBasic(loop.X.Type()) {
			return machine.StringIterator
		}
		return machine.MapIterator
	}
	if _, ok := v.Type().(*types.Tuple); ok {
		return machine.Tuple(pl.layoutsOf(v))
	}
	if _, ok := v.(*ssa.Alloc); ok && pl.isInFrame(v) {
		return pl.types.Layout(pointee(v))
	}
	return pl.layout(v)
}
