package bindings

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"

	"github.com/gonabla/gonabla/internal/cell/bindings/catalog"
	"github.com/gonabla/gonabla/internal/cell/bindings/generic"
)

// checked is the source of a package of generic bodies.
type checked struct {
	files []*ast.File
	info  *types.Info
}

var bodies = map[*types.Package]checked{}

// Generic returns the checked source of a package of generic bodies.
//
// Such a package has the name and path of the one that it serves, but is another
// *types.Package: the Pkg of the generic functions and types in the scope of what
// Import returned. It may import that package, and so one with its own path.
func Generic(pkg *types.Package) (files []*ast.File, info *types.Info, ok bool) {
	source, ok := bodies[pkg]
	return source.files, source.info, ok
}

// useGenericBodies replaces the generic objects of pkg by ones that have source.
func useGenericBodies(pkg *types.Package, bound *Package) error {
	source := bound.Generics
	if catalog.Standard(pkg.Path()) && catalog.HasGenerics(pkg) {
		source = generic.Source(pkg.Name())
	}
	if source == "" {
		return nil
	}
	twin, err := check(pkg.Path(), source)
	if err != nil {
		return fmt.Errorf("checking the generic bodies of %s: %w", pkg.Path(), err)
	}
	catalog.Rewrite(pkg, func(obj types.Object) types.Object {
		if body := twin.Scope().Lookup(obj.Name()); body != nil && obj.Exported() && catalog.IsGeneric(obj) {
			return body
		}
		return obj
	})
	return nil
}

func check(path, source string) (*types.Package, error) {
	file, err := parser.ParseFile(Fset, path+"/generic.go", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	files := []*ast.File{file}
	info := &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Instances:    map[*ast.Ident]types.Instance{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		Scopes:       map[ast.Node]*types.Scope{},
		FileVersions: map[*ast.File]string{},
	}
	config := types.Config{Importer: importer{}, GoVersion: "go1.26"}
	pkg, err := config.Check(path, Fset, files, info)
	if err != nil {
		return nil, err
	}
	bodies[pkg] = checked{files, info}
	return pkg, nil
}

type importer struct{}

func (importer) Import(path string) (*types.Package, error) { return Import(path) }
