package lower

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/literal"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// signature returns the layout of a function whose receiver, if it has one,
// comes first. A variadic parameter is a plain slice.
func (p *Program) signature(s *types.Signature) reflect.Type {
	in := p.types.Layouts(s.Params())
	if s.Recv() != nil {
		in = append([]reflect.Type{p.types.Layout(s.Recv().Type())}, in...)
	}
	return typemap.FuncOf(in, p.types.Layouts(s.Results()), false)
}

// value returns the function value of fn, which captures nothing.
func (p *Program) value(fn *ssa.Function) reflect.Value {
	value, ok := p.values[fn]
	if !ok {
		value = p.newValue(fn)
		p.values[fn] = value
	}
	return value
}

func (p *Program) newValue(fn *ssa.Function) reflect.Value {
	signature := p.signature(fn.Signature)
	if intrinsic, ok := p.cell.Intrinsics[fn.Name()]; ok {
		return rtype.FuncAt(signature, rtype.FuncPointer(reflect.ValueOf(intrinsic)))
	}
	switch isDeclared := declarationOf(fn).FuncDecl != nil; {
	case fn.Object() == literalBuilder:
		return rtype.FuncAt(signature, rtype.FuncPointer(reflect.ValueOf(literal.Build)))
	case p.hasSlot(fn):
		return p.slot(fn).Forwarder()
	case isDeclared && !p.isImported():
		return p.importedValue(fn)
	case !isDeclared && fn.Blocks == nil:
		return p.compiled(fn, signature)
	}
	return p.code(fn).Value()
}

// isWrapper reports whether go/ssa made fn to adapt a method.
func isWrapper(fn *ssa.Function) bool { return fn.Syntax() == nil && fn.Blocks != nil }

// hasSlot reports whether fn is a function or method that a cell can redefine.
func (p *Program) hasSlot(fn *ssa.Function) bool {
	object := fn.Object()
	return object != nil && typemap.InCell(object) && !isWrapper(fn) && object != p.cell.Entry &&
		(syntax.Plain(object.Name()) != "init" || fn.Signature.Recv() != nil)
}

func slotKey(name, typeKey string) string { return name + " " + typeKey }

// slot returns the slot that every cell uses for fn's name and type, and gives it
// fn's body if it has one here.
func (p *Program) slot(fn *ssa.Function) *machine.Slot {
	declared := fn.Object().(*types.Func).Origin()
	key := slotKey(syntax.Plain(declared.Name()), p.types.Key(declared.Type()))
	if receiver := fn.Signature.Recv(); receiver != nil {
		key += " on " + p.types.Key(receiver.Type())
	}
	for _, argument := range fn.TypeArgs() {
		key += " with " + p.types.Key(argument)
	}
	slot := cmp.Or(p.linker.slots[key], p.slots[key])
	if slot == nil {
		slot = machine.NewSlot(machine.SignatureOf(p.signature(fn.Signature)))
		p.slots[key] = slot
		p.noteForward(fn, slot)
	}
	if fn.Blocks != nil {
		p.replaced[slot] = p.code(fn)
	}
	return slot
}

// compiled returns a function or method that is part of the binary.
//
// Rule compiled-calls: a compiled function is called under its layout, so that
// yaegi has no types to convert and no methods to look up.
func (p *Program) compiled(fn *ssa.Function, signature reflect.Type) reflect.Value {
	object := fn.Object().(*types.Func)
	name := object.FullName()
	if source.IsInterpreted(object.Pkg()) { // it has no body
		name = source.Of(object.Pkg()).Substitutes[object]
	}
	var function reflect.Value
	if override := machine.Override(name); override != nil {
		function = reflect.ValueOf(override)
	} else if source.IsInterpreted(object.Pkg()) {
		return machine.Unavailable(signature, object.FullName()+" has no body in Go")
	} else if receiver := fn.Signature.Recv(); receiver == nil || typemap.IsGenericMethod(object.Origin()) {
		var ok bool
		if function, ok = bindings.Symbol(object.Pkg().Path(), object.Name()); !ok || receiver != nil {
			refuse("%s is generic and has no source in this gonabla, so cells cannot call it", object.FullName())
		}
	} else if function = p.compiledMethod(receiver.Type(), object.Name()); !function.IsValid() {
		// Only a wrapper for an embedded field gets here, and it is rarely called.
		return machine.Unavailable(signature, object.FullName()+" is not compiled into this gonabla in a form that cells can call")
	}
	return rtype.FuncAt(signature, rtype.FuncPointer(function))
}

func (p *Program) compiledMethod(receiver types.Type, name string) reflect.Value {
	base := receiver
	pointer, isPointer := types.Unalias(receiver).(*types.Pointer)
	if isPointer {
		base = pointer.Elem()
	}
	if named, ok := types.Unalias(base).(*types.Named); ok && named.Obj().Pkg() != nil {
		if method, ok := bindings.Symbol(named.Obj().Pkg().Path(), named.Obj().Name()+"."+name); ok {
			return method
		}
	}
	linked := typemap.Linked(base)
	if linked == nil {
		return reflect.Value{}
	}
	if isPointer {
		linked = reflect.PointerTo(linked)
	}
	method, _ := linked.MethodByName(name)
	return method.Func
}

// methodValue implements typemap.MethodSource.
//
// Rule method-sets: a cell's type has a real method table, so that compiled
// code can call it, print it and assert it like any other.
func (p *Program) methodValue(selection *types.Selection) unsafe.Pointer {
	if !p.isImported() && typemap.Shareable(selection.Recv()) {
		return p.linker.imports().methodValue(selection)
	}
	fn := p.methodOf(selection)
	value := p.value(fn)
	if pointer, ok := selection.Recv().(*types.Pointer); ok && isWrapper(fn) && len(selection.Index()) == 1 {
		onValue := p.lookUp(pointer.Elem(), selection.Obj())
		if code := p.code(fn); p.hasSlot(onValue) {
			code.Shortcut = machine.NewShortcut(code.Signature, p.slot(onValue))
		}
	}
	return rtype.FuncPointer(value)
}

// code returns the code of fn. That of a cell is written before Lower returns.
func (p *Program) code(fn *ssa.Function) *machine.Code {
	code := p.codes[fn]
	if code == nil {
		code = &machine.Code{
			Name:          p.displayName(fn),
			Package:       packageOf(fn).Path(),
			Wrapper:       isWrapper(fn),
			IsLoopBody:    fn.Parent() != nil && fn.Synthetic != "",
			IsErrorMethod: fn.Name() == "Error",
			Signature:     machine.SignatureOf(p.signature(fn.Signature)),
		}
		for _, v := range fn.FreeVars {
			code.Captured = append(code.Captured, p.layout(v))
		}
		if syntax := fn.Syntax(); syntax != nil {
			code.Source, _ = p.locate(syntax.End() - 1)
			_, code.Line = p.locate(syntax.Pos())
		}
		if p.codes[fn] = code; p.isImported() {
			code.Parameters = func() []machine.Local { return parametersOf(fn.Signature) }
			p.linker.imported.lazy = append(p.linker.imported.lazy, fn)
			p.linker.imported.writeAtFirstCall(fn)
		} else {
			p.queue = append(p.queue, fn)
		}
	}
	return code
}

func parametersOf(signature *types.Signature) (locals []machine.Local) {
	for _, v := range slices.AppendSeq([]*types.Var{signature.Recv()}, signature.Params().Variables()) {
		if v != nil {
			locals = append(locals, machine.Local{Name: v.Name(), Declared: v.Type()})
		}
	}
	return locals
}

// packageOf returns the package that declares fn, or the method that it wraps.
func packageOf(fn *ssa.Function) *types.Package {
	for fn.Parent() != nil {
		fn = fn.Parent()
	}
	if fn.Object() == nil || fn.Object().Pkg() == nil {
		return types.Unsafe
	}
	return fn.Object().Pkg()
}

// checkLimits refuses a function that has too many parameters and captured variables together.
func (p *Program) checkLimits(fn *ssa.Function) {
	code := p.codes[fn]
	layout := code.Signature.Layout()
	typemap.FuncOf(slices.AppendSeq(slices.Clone(code.Captured), layout.Ins()), slices.Collect(layout.Outs()), false)
}

// displayName names fn in tracebacks. A cell's top level has no name.
func (p *Program) displayName(fn *ssa.Function) string {
	if parent := fn.Parent(); parent != nil {
		outer := p.displayName(parent)
		if fn.Synthetic != "" {
			return outer // the body of a range loop
		}
		number := 0
		for _, sibling := range parent.AnonFuncs {
			if sibling.Synthetic == "" && sibling.Pos() <= fn.Pos() {
				number++
			}
		}
		return strings.TrimPrefix(outer+".func"+strconv.Itoa(number), ".")
	}
	if fn.Object() == nil || fn.Object() == p.cell.Entry {
		return ""
	}
	name := syntax.Plain(fn.Object().Name())
	if len(fn.FreeVars) > 0 {
		name += "-fm" // the runtime's mark of a method value
	}
	if receiver := cmp.Or(fn.Signature.Recv(), fn.Object().(*types.Func).Signature().Recv()); receiver != nil {
		owner := strings.ReplaceAll(typemap.Text(receiver.Type()), packageOf(fn).Name()+".", "")
		if strings.HasPrefix(owner, "*") {
			owner = "(" + owner + ")"
		}
		return owner + "." + name
	}
	return name
}

// address returns where a package-level variable is.
func (p *Program) address(global *ssa.Global) unsafe.Pointer {
	object := global.Object()
	switch {
	case typemap.InCell(object):
		return p.cell.Variable(object).allocate(p.types.Layout(object.Type()))
	case source.IsInterpreted(object.Pkg()):
		refuseUnready(source.Of(object.Pkg()))
		return p.linker.imports().address(object)
	}
	pointer, ok := bindings.Symbol(object.Pkg().Path(), object.Name())
	if !ok {
		refuse("the variable %s is not compiled into this gonabla", global)
	}
	return pointer.UnsafePointer()
}
