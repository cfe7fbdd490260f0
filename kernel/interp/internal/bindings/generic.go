package bindings

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// useGenericBodies replaces the generic objects of pkg by ones that have source.
func useGenericBodies(pkg *types.Package) error {
	isKnown := catalog.Standard(pkg.Path()) || strings.HasPrefix(pkg.Path(), catalog.Module+"/")
	if (!isKnown || !catalog.HasGenerics(pkg)) && !generic.ReplacesFunctions(pkg.Path()) {
		return nil
	}
	var files []*syntax.Source
	for _, text := range generic.Sources(pkg.Name()) {
		files = append(files, &syntax.Source{Text: text})
	}
	if files == nil {
		return nil
	}
	twin, err := check(pkg.Path(), "", source.StandIn, files)
	if err != nil {
		return err
	}
	catalog.Rewrite(pkg, func(obj types.Object) types.Object {
		if body := twin.Types.Scope().Lookup(obj.Name()); body != nil && obj.Exported() && (catalog.IsGeneric(obj) || generic.ReplacesFunctions(pkg.Path())) {
			return body
		}
		return obj
	})
	useGenericMethods(pkg, twin.Info)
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

// checkFiles adds to the world a compiled package that has brought its source.
func checkFiles(bound *Package) (*types.Package, error) {
	var files []*syntax.Source
	if err := json.Unmarshal([]byte(bound.Files), &files); err != nil {
		return nil, err
	}
	pkg, err := check(bound.Path, bound.GoVersion, source.Compiled, files)
	if err != nil {
		return nil, err
	}
	world[bound.Path] = pkg.Types
	return pkg.Types, nil
}

func check(path, goVersion string, role source.Role, sources []*syntax.Source) (*source.Package, error) {
	var files []*ast.File
	for _, text := range sources {
		file, problem := source.Parse(text)
		if problem != nil {
			return nil, fmt.Errorf("reading the generics of %s: %s", path, problem.Message)
		}
		if files = append(files, file); role == source.StandIn {
			aliasStandIns(file)
		}
	}
	pkg, problems := source.Check(path, goVersion, files, role, Import)
	for _, problem := range problems {
		if !strings.Contains(problem.Msg, "cannot define new methods on non-local type") { // see aliasStandIns
			return nil, fmt.Errorf("checking the generics of %s: %w", path, problem)
		}
	}
	pkg.Register()
	return pkg, nil
}
