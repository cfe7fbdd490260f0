package bindings

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic"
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
	var sources []string
	if catalog.Standard(pkg.Path()) && catalog.HasGenerics(pkg) {
		sources = generic.Sources(pkg.Name())
	} else if bound.Generics != "" {
		sources = []string{bound.Generics}
	}
	if sources == nil {
		return nil
	}
	twin, err := check(pkg.Path(), sources...)
	if err != nil {
		return fmt.Errorf("checking the generic bodies of %s: %w", pkg.Path(), err)
	}
	catalog.Rewrite(pkg, func(obj types.Object) types.Object {
		if body := twin.Scope().Lookup(obj.Name()); body != nil && obj.Exported() && catalog.IsGeneric(obj) {
			return body
		}
		return obj
	})
	useGenericMethods(pkg, bodies[twin].info)
	return nil
}

// useGenericMethods gives the generic methods of pkg's compiled types their bodies.
// A type's methods cannot be replaced, so each is overwritten where it is.
func useGenericMethods(pkg *types.Package, info *types.Info) {
	for name, obj := range info.Defs {
		body, ok := obj.(*types.Func)
		if !ok || body.Signature().Recv() == nil || !catalog.IsGeneric(body) {
			continue
		}
		if method, _, _ := types.LookupFieldOrMethod(body.Signature().Recv().Type(), true, nil, body.Name()); method != nil && method.Pkg() == pkg {
			*method.(*types.Func) = *body
			info.Defs[name] = method
		}
	}
}

// aliasStandIns turns each "type T struct{ p.T }" into "type T = p.T", so that its
// methods are checked as those of the compiled type.
func aliasStandIns(file *ast.File) {
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.TypeSpec)
		if !ok || spec.TypeParams != nil {
			continue
		}
		if structure, ok := spec.Type.(*ast.StructType); ok && structure.Fields.NumFields() == 1 {
			if embedded, ok := structure.Fields.List[0].Type.(*ast.SelectorExpr); ok && embedded.Sel.Name == spec.Name.Name {
				spec.Assign, spec.Type = structure.Pos(), embedded
			}
		}
	}
}

func check(path string, sources ...string) (*types.Package, error) {
	var files []*ast.File
	for _, source := range sources {
		file, err := parser.ParseFile(Fset, path+"/generic.go", source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		aliasStandIns(file)
		files = append(files, file)
	}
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
	var problems []error
	config := types.Config{Importer: importer{}, Error: func(err error) {
		if !strings.Contains(err.Error(), "cannot define new methods on non-local type") { // see aliasStandIns
			problems = append(problems, err)
		}
	}}
	pkg, _ := config.Check(path, Fset, files, info) // the errors are collected above
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	bodies[pkg] = checked{files, info}
	return pkg, nil
}

type importer struct{}

func (importer) Import(path string) (*types.Package, error) { return Import(path) }
