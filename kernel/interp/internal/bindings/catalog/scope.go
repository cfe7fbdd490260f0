package catalog

import (
	"go/token"
	"go/types"
	"slices"
)

// Rewrite replaces each object in the scope of pkg by what change returns for
// it, and drops it if that is nil. A scope has no way to delete, so it is
// emptied in place and filled again.
func Rewrite(pkg *types.Package, change func(types.Object) types.Object) {
	scope := pkg.Scope()
	var kept []types.Object
	for _, name := range scope.Names() {
		if obj := change(scope.Lookup(name)); obj != nil {
			kept = append(kept, obj)
		}
	}
	*scope = *types.NewScope(types.Universe, token.NoPos, token.NoPos, "package "+pkg.Path())
	for _, obj := range kept {
		scope.Insert(obj)
	}
}

// IsGeneric reports whether obj is a function or type with type parameters.
func IsGeneric(obj types.Object) bool {
	switch obj := obj.(type) {
	case *types.Func:
		return obj.Signature().TypeParams().Len() > 0
	case *types.TypeName:
		typ, ok := obj.Type().(interface{ TypeParams() *types.TypeParamList })
		return ok && typ.TypeParams().Len() > 0
	}
	return false
}

// HasSymbol reports whether obj, which is declared at package level, exists at
// run time: constants, generics and constraints do not.
func HasSymbol(obj types.Object) bool {
	switch obj.(type) {
	case *types.Var:
		return true
	case *types.Func:
		return !IsGeneric(obj)
	case *types.TypeName:
		iface, ok := obj.Type().Underlying().(*types.Interface)
		return !IsGeneric(obj) && (!ok || iface.IsMethodSet())
	}
	return false
}

// HasGenerics reports whether pkg exports a generic function or type.
func HasGenerics(pkg *types.Package) bool {
	return slices.ContainsFunc(pkg.Scope().Names(), func(name string) bool {
		return token.IsExported(name) && IsGeneric(pkg.Scope().Lookup(name))
	})
}
