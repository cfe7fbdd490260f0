package typemap

// Where a type was declared decides three separate things: whether the binary may have
// its descriptor, whether its methods can change, and whether it outlives %reset.

import (
	"go/types"

	"github.com/gonabla/gonabla/kernel/interp/internal/source"
)

// CellPackage is the path and the name of the package that cells declare things in.
const CellPackage = "main"

// InCell reports whether a cell declared obj.
func InCell(obj types.Object) bool { return obj.Pkg() != nil && obj.Pkg().Path() == CellPackage }

// isLocal reports whether a function declared obj.
func isLocal(obj types.Object) bool { return obj.Pkg() != nil && obj.Parent() != obj.Pkg().Scope() }

// isInterpreted reports whether only the interpreter can make a type.
func isInterpreted(obj types.Object) bool {
	pkg := source.Of(obj.Pkg())
	return InCell(obj) || pkg != nil && (pkg.Role != source.Compiled || isLocal(obj))
}

// Mentions reports whether t is written in terms of a named type that passes a test.
func Mentions(t types.Type, test func(types.Object) bool) bool {
	if named, ok := types.Unalias(t).(*types.Named); ok && test(named.Obj()) {
		return true
	}
	for part := range Parts(t) {
		if Mentions(part, test) {
			return true
		}
	}
	return false
}

// Shareable reports whether t means the same to every cell and package: no part of it
// is declared in a cell or in a function.
func Shareable(t types.Type) bool {
	return !Mentions(t, func(obj types.Object) bool { return InCell(obj) || isLocal(obj) })
}

// RedefinableName returns the name by which a change to a type's methods is announced,
// or "" if they cannot change.
func RedefinableName(obj *types.TypeName) string {
	if InCell(obj) {
		return obj.Name()
	}
	if pkg := source.Of(obj.Pkg()); pkg != nil && pkg.Editable {
		return qualifiedName(obj)
	}
	return ""
}

// redefinableIn lists the redefinable types that t reaches through its parts and its methods' signatures.
func redefinableIn(t types.Type) []string {
	var names []string
	seen := map[*types.TypeName]bool{}
	var visit func(types.Type)
	visit = func(t types.Type) {
		for part := range Parts(t) {
			visit(part)
		}
		named, ok := types.Unalias(t).(*types.Named)
		if !ok || seen[named.Obj()] {
			return
		}
		seen[named.Obj()] = true
		if name := RedefinableName(named.Obj()); name != "" {
			names = append(names, name)
		} else if !isLocal(named.Obj()) {
			return
		}
		visit(named.Underlying())
		for method := range named.Methods() {
			visit(method.Type())
		}
	}
	visit(t)
	return names
}
