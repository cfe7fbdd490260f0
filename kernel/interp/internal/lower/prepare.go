package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/literal"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// NewSSA returns an empty program of the kind that this package lowers. The references
// of debug mode tell which statement a value is from.
func NewSSA(files *token.FileSet) *ssa.Program {
	return ssa.NewProgram(files, ssa.InstantiateGenerics|ssa.BareInits|ssa.GlobalDebug)
}

// Prepare readies a checked file for go/ssa, and tells a program of the packages that it uses.
func Prepare(program *ssa.Program, file *ast.File, info *types.Info) {
	for _, pkg := range rewrite(file, info) {
		include(program, pkg)
	}
}

// literalBuilder stands for literal.Build.
var literalBuilder = func() *types.Func {
	pkg, anything := types.NewPackage("literal", "literal"), types.Universe.Lookup("any").Type()
	variable := func(t types.Type) *types.Var { return types.NewParam(token.NoPos, pkg, "", t) }
	parameters := types.NewTuple(variable(types.Typ[types.String]), variable(anything), variable(types.NewSlice(anything)))
	function := types.NewFunc(token.NoPos, pkg, "Build", types.NewSignatureType(nil, nil, nil, parameters, types.NewTuple(variable(anything)), true))
	pkg.Scope().Insert(function)
	return function
}()

// rewrite replaces what go/ssa would make too large or would misorder. It returns the
// packages whose functions, variables and generic methods the file uses.
func rewrite(file *ast.File, info *types.Info) (used []*types.Package) {
	literal.Rewrite(file, info, literalBuilder)
	orderIndexing(file, info)
	for node := range ast.Preorder(file) {
		name, _ := node.(*ast.Ident)
		switch obj := info.Uses[name].(type) {
		case *types.Func, *types.Var:
			pkg := obj.Pkg()
			if pkg != nil && (obj.Parent() == pkg.Scope() || isGeneric(obj)) && !slices.Contains(used, pkg) {
				used = append(used, pkg)
			}
		}
	}
	return used
}

// isGeneric reports whether obj is a function or a method that must be instantiated, or an instance of one.
func isGeneric(obj types.Object) bool {
	function, ok := obj.(*types.Func)
	if !ok {
		return false
	}
	signature := function.Origin().Signature()
	return signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0
}

// usedByGenerics has, for each package whose generics have been rewritten, the packages that those use.
var usedByGenerics = map[*source.Package][]*types.Package{}

// include creates the members of an imported package in a program. None is ever built
// there, but go/ssa builds the instances of generic ones as it meets them.
func include(program *ssa.Program, pkg *types.Package) {
	if pkg == nil || pkg.Path() == typemap.CellPackage || program.Package(pkg) != nil {
		return
	}
	checked := source.Of(pkg)
	if checked == nil {
		program.CreatePackage(pkg, nil, nil, false)
		return
	}
	if _, isRewritten := usedByGenerics[checked]; !isRewritten {
		generics := &ast.File{Name: ast.NewIdent(pkg.Name())}
		for _, file := range checked.Files {
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok && isGeneric(checked.Info.Defs[function.Name]) {
					generics.Decls = append(generics.Decls, function)
				}
			}
		}
		if checked.Role != source.StandIn {
			MarkStatements(generics, checked.Info)
		}
		usedByGenerics[checked] = rewrite(generics, checked.Info)
	}
	program.CreatePackage(pkg, checked.Files, checked.Info, false)
	for _, used := range usedByGenerics[checked] {
		include(program, used)
	}
}

// methodOf returns the function of a selection, with a body if it is an instance or a wrapper.
func (p *Program) methodOf(selection *types.Selection) *ssa.Function {
	if source.Of(selection.Obj().Pkg()) != nil {
		include(p.ssa, selection.Obj().Pkg())
	}
	return p.ssa.MethodValue(selection)
}

// lookUp is methodOf for the method of a receiver that has the name of another. It
// returns nil if there is none.
func (p *Program) lookUp(receiver types.Type, like types.Object) *ssa.Function {
	selection := p.ssa.MethodSets.MethodSet(receiver).Lookup(like.Pkg(), like.Name())
	if selection == nil {
		return nil
	}
	return p.methodOf(selection)
}
