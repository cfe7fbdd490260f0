package main

import (
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

// withNeeded adds to pkgs the packages of other modules that they need, and that those need in turn.
func withNeeded(dir string, env []string, pkgs []*packages.Package, needs func(*packages.Package) []string) ([]*packages.Package, error) {
	for fresh := pkgs; ; {
		var paths []string
		for _, pkg := range fresh {
			paths = append(paths, needs(pkg)...)
		}
		paths = slices.DeleteFunc(paths, func(path string) bool {
			return catalog.Standard(path) && catalog.Unbound[path] == "" || strings.HasPrefix(path, catalog.Module+"/") ||
				slices.ContainsFunc(pkgs, func(pkg *packages.Package) bool { return pkg.PkgPath == path })
		})
		if len(paths) == 0 {
			return pkgs, nil
		}
		var err error
		if fresh, err = loadTypes(dir, env, paths); err != nil {
			return nil, err
		}
		pkgs = append(pkgs, fresh...)
	}
}

// mentionedByAPI returns the public packages whose types a user of pkg can meet. They must be
// bound with it: imported from source, their types would not be the ones that it takes.
func mentionedByAPI(pkg *types.Package) []string {
	mentioned, seen := map[string]bool{}, map[types.Type]bool{}
	var visit func(types.Type)
	exported := func(obj types.Object) {
		if field, _ := obj.(*types.Var); obj.Exported() || field != nil && field.Embedded() {
			visit(obj.Type())
		}
	}
	visit = func(t types.Type) {
		if seen[t] {
			return
		}
		seen[t] = true
		switch t := types.Unalias(t).(type) {
		case *types.Named:
			for argument := range t.TypeArgs().Types() {
				visit(argument)
			}
			if owner := t.Obj().Pkg(); owner != nil && owner != pkg && catalog.Public(owner.Path()) {
				mentioned[owner.Path()] = true
				return
			}
			visit(t.Origin().Underlying())
			for method := range t.Origin().Methods() {
				exported(method)
			}
		case *types.Map:
			visit(t.Key())
			visit(t.Elem())
		case interface{ Elem() types.Type }:
			visit(t.Elem())
		case *types.Struct:
			for field := range t.Fields() {
				exported(field)
			}
		case *types.Interface:
			for method := range t.Methods() {
				exported(method)
			}
		case *types.Signature:
			for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
				visit(v.Type())
			}
		}
	}
	for _, name := range pkg.Scope().Names() {
		exported(pkg.Scope().Lookup(name))
	}
	return slices.Sorted(maps.Keys(mentioned))
}
