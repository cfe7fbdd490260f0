package lower

// Imported packages are lowered by one Program that lasts as long as the process. It
// builds and writes each function at its first call, so an import costs little more
// than its type check. Only generics that are instantiated for a cell are lowered with that cell.

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"unsafe"
	"weak"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// imported is the code and the variables of imported packages.
type imported struct {
	*Program
	variables map[types.Object]*Variable
	// built has the bodies of the declared functions that have been called.
	built map[*ssa.Function]*ssa.Function
	// lazy are the functions that have a code.
	lazy []*ssa.Function
	// isDebugging is kept here, since it outlives a session.
	isDebugging bool
}

func (l *Linker) imports() *imported {
	if l.imported == nil {
		i := &imported{variables: map[types.Object]*Variable{}, built: map[*ssa.Function]*ssa.Function{}}
		linker := &Linker{types: l.types.Sibling(), imported: i}
		i.Program = linker.newProgram(&Cell{Locate: func(token.Pos) (*syntax.Source, int) { return nil, 0 }}, NewSSA(source.Fset), nil)
		l.imported = i
	}
	return l.imported
}

func (p *Program) isImported() bool { return p.cell.Package == nil }

// Successor returns a linker for a session that starts afresh, with the same imported packages.
func (l *Linker) Successor() Linker { return Linker{types: l.types.Sibling(), imported: l.imports()} }

// declarationOf returns the syntax to interpret for fn, which go/ssa may not have been given.
// Its FuncDecl is nil if fn is compiled, made up or a cell's.
func declarationOf(fn *ssa.Function) source.Declaration {
	object, _ := fn.Object().(*types.Func)
	if object == nil || isWrapper(fn) {
		return source.Declaration{}
	}
	if pkg := source.Of(object.Pkg()); pkg != nil && (pkg.Role != source.Compiled || isGeneric(object)) {
		if declaration := pkg.Declaration(object); declaration.FuncDecl != nil && declaration.Body != nil {
			return declaration
		}
	}
	return source.Declaration{}
}

// importedValue returns the value of a function of a cell's program that has a declarationOf.
func (p *Program) importedValue(fn *ssa.Function) reflect.Value {
	object, receiver := fn.Object().(*types.Func), fn.Signature.Recv()
	switch {
	case !isGeneric(object) && receiver == nil:
		return p.linker.Function(object)
	case receiver == nil || typemap.IsGenericMethod(object.Origin()):
	case typemap.Shareable(receiver.Type()):
		i := p.linker.imports()
		return i.value(i.lookUp(receiver.Type(), object))
	default:
		fn = p.lookUp(receiver.Type(), object)
		if pkg := source.Of(object.Pkg()); pkg.Editable {
			p.linker.instances = append(p.linker.instances, instance{pkg.Types, weak.Make(p.code(fn))})
		}
	}
	return p.code(fn).Value()
}

// An instance is a method of an editable package's generic type, for a cell's type arguments.
type instance struct {
	pkg  *types.Package
	code weak.Pointer[machine.Code]
}

// Function returns an imported function that is interpreted, and neither generic nor a method, under its layout.
func (l *Linker) Function(object *types.Func) reflect.Value {
	i := l.imports()
	include(i.ssa, object.Pkg())
	return i.value(i.ssa.FuncValue(object))
}

func (i *imported) address(object types.Object) unsafe.Pointer {
	if i.variables[object] == nil {
		i.variables[object] = new(Variable)
	}
	return i.variables[object].allocate(i.types.Layout(object.Type()))
}

// writeAtFirstCall drops what the code of fn has, if anything.
func (i *imported) writeAtFirstCall(fn *ssa.Function) {
	code, isWritten := i.codes[fn], false
	code.Invalidate(func() error {
		bindings.Mutex.Lock()
		defer bindings.Mutex.Unlock()
		if isWritten { // by another goroutine
			return nil
		}
		var body *machine.Code
		if err := i.step(func() {
			current := i.bodyOf(fn)
			if body = i.write(current); code.Source != i.codes[current].Source {
				code.Source = i.codes[current].Source
			}
		}); err != nil {
			return err
		}
		code.Replace(body)
		isWritten = true
		return nil
	})
}

// step does some lowering, and then puts in force the types that it has made.
func (i *imported) step(work func()) error {
	if refusal := i.guard(work); refusal != nil {
		i.types.Discard()
		if file, line := source.Locate(refusal.Position); file != nil {
			return fmt.Errorf("%s, line %d: %w", file.Name, line, refusal)
		}
		return refusal
	}
	i.types.Commit()
	return nil
}

// bodyOf returns the function whose blocks a call of fn is to run. A method follows
// its type through a reload.
func (i *imported) bodyOf(fn *ssa.Function) *ssa.Function {
	i.position = token.NoPos
	if receiver := fn.Signature.Recv(); receiver != nil && !typemap.IsGenericMethod(fn.Object().(*types.Func).Origin()) {
		now := i.lookUp(source.Current(receiver.Type()), fn.Object())
		if now == nil || i.types.Key(now.Signature) != i.types.Key(fn.Signature) || i.types.Key(now.Signature.Recv().Type()) != i.types.Key(receiver.Type()) {
			refuse("%s is gone, since its package was reloaded; an interface or a method value still refers to it, so run the cell that made that again", i.displayName(fn))
		}
		fn = now
	}
	i.code(fn)
	declaration := declarationOf(fn)
	if declaration.FuncDecl == nil {
		return fn
	}
	pkg := source.Of(fn.Object().Pkg())
	if refuseUnready(pkg); fn.Blocks != nil {
		return fn
	}
	if i.built[fn] == nil {
		i.built[fn] = i.build(pkg, declaration, fn.Signature)
		i.codes[i.built[fn]] = i.codes[fn]
	}
	return i.built[fn]
}

func refuseUnready(pkg *source.Package) {
	if pkg.Unready != nil {
		refuse("%v", pkg.Unready)
	}
}

// build builds one function. go/ssa builds only whole packages, so this gives it a
// package that holds nothing else, whose names still lead to the real one's members.
func (i *imported) build(pkg *source.Package, declaration source.Declaration, signature *types.Signature) *ssa.Function {
	holder, function, info := types.NewPackage(pkg.Types.Path(), pkg.Types.Name()), *declaration.FuncDecl, *pkg.Info
	function.Name = new(*function.Name)
	object := types.NewFunc(function.Name.Pos(), holder, function.Name.Name, signature)
	file := &ast.File{Name: declaration.File.Name, Decls: []ast.Decl{&function}}
	info.Defs[function.Name], info.InitOrder = object, nil
	info.FileVersions = map[*ast.File]string{file: info.FileVersions[declaration.File]}
	MarkStatements(file, &info)
	Prepare(i.ssa, file, &info)
	i.ssa.CreatePackage(holder, []*ast.File{file}, &info, false).Build()
	return i.ssa.FuncValue(object)
}

// Initialiser returns the function that initialises an interpreted package: its
// embedded files, its variables in order of dependency, and its init functions.
func (l *Linker) Initialiser(pkg *source.Package) (initialise func(), err error) {
	i := l.imports()
	var steps []reflect.Value
	err = i.step(func() {
		for v, value := range pkg.Embedded {
			rtype.At(reflect.TypeOf(value), i.address(v)).Set(reflect.ValueOf(value))
		}
		for _, assignments := range initialisers(pkg) {
			steps = append(steps, i.code(i.build(pkg, assignments, new(types.Signature))).Value())
		}
		for _, file := range pkg.Files {
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil && function.Name.Name == "init" {
					steps = append(steps, l.Function(pkg.Info.Defs[function.Name].(*types.Func)))
				}
			}
		}
	})
	return func() {
		for _, step := range steps {
			step.Interface().(func())()
		}
	}, err
}

// initialisers returns a package's variables' initialisers as functions, one for each run of them in a file.
func initialisers(pkg *source.Package) (functions []source.Declaration) {
	const longestRun = 32 // lowering takes more than linear time
	for _, initialiser := range pkg.Info.InitOrder {
		at := initialiser.Lhs[0].Pos()
		assignment := &ast.AssignStmt{Tok: token.ASSIGN, TokPos: at, Rhs: []ast.Expr{initialiser.Rhs}}
		for _, v := range initialiser.Lhs {
			name := &ast.Ident{Name: v.Name(), NamePos: v.Pos()}
			pkg.Info.Uses[name], assignment.Lhs = v, append(assignment.Lhs, name)
		}
		file := pkg.Files[slices.IndexFunc(pkg.Files, func(f *ast.File) bool { return f.FileStart <= at && at <= f.FileEnd })]
		if last := len(functions) - 1; last < 0 || functions[last].File != file || len(functions[last].Body.List) == longestRun {
			functions = append(functions, source.Declaration{File: file, FuncDecl: &ast.FuncDecl{
				Name: &ast.Ident{Name: "init", NamePos: at}, Type: &ast.FuncType{Func: at, Params: &ast.FieldList{}}, Body: &ast.BlockStmt{Lbrace: at, Rbrace: at},
			}})
		}
		body := functions[len(functions)-1].Body
		body.List = append(body.List, assignment)
	}
	return functions
}

// Refresh brings imported code up to date, after some packages were replaced or have failed.
// It reports whether any type has got a new descriptor.
func (l *Linker) Refresh(replaced []*source.Package) (replacesTypes bool, err error) {
	i := l.imports()
	for _, fn := range i.lazy {
		i.writeAtFirstCall(fn)
	}
	l.instances = slices.DeleteFunc(l.instances, func(old instance) bool {
		code, isOutdated := old.code.Value(), source.Latest(old.pkg) != old.pkg
		if code != nil && isOutdated {
			code.Invalidate(func() error {
				return errors.New(code.Name + " is out of date, since " + old.pkg.Path() + " was reloaded; run the cell that made this value again")
			})
		}
		return code == nil || isOutdated
	})

	var changed []string
	for _, old := range replaced {
		for _, obj := range old.Info.Defs {
			if name, ok := obj.(*types.TypeName); ok && !name.IsAlias() && i.methodsDiffer(name, source.CurrentName(name)) {
				changed = append(changed, typemap.RedefinableName(name))
			}
		}
	}
	replacesTypes = l.types.Uses(changed)
	i.linker.types.Outdate(changed)
	return replacesTypes, i.step(func() {
		for _, t := range l.types.Outdate(changed) {
			i.types.Type(t)
		}
	})
}

// methodsDiffer reports whether a retained type needs a new descriptor. A new body
// needs none, unless it is generic and so must be instantiated again.
func (i *imported) methodsDiffer(was, is *types.TypeName) bool {
	if was == is {
		return false
	}
	describe := func(name *types.TypeName) (methods []string) {
		for method := range name.Type().(*types.Named).Methods() {
			methods = append(methods, method.Name()+i.types.Key(method.Type())+i.types.Key(method.Signature().Recv().Type()))
		}
		slices.Sort(methods)
		return methods
	}
	before, after := describe(was), describe(is)
	return !slices.Equal(before, after) || was.Type().(*types.Named).TypeParams().Len() > 0 && len(after) > 0
}
