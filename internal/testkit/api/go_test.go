package api

import (
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/gonabla/gonabla/internal/version"
)

func isInternal(path string) bool {
	return strings.HasPrefix(path, version.Module) && slices.Contains(strings.Split(path, "/"), "internal")
}

func publicPackages(t *testing.T) []*packages.Package {
	t.Helper()
	config := &packages.Config{Dir: moduleRoot(t), Mode: packages.NeedName | packages.NeedFiles}
	all, err := packages.Load(config, "./...")
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for _, p := range all {
		if p.Name != "main" && len(p.GoFiles) > 0 && !isInternal(p.PkgPath) {
			paths = append(paths, p.PkgPath)
		}
	}
	config.Mode |= packages.NeedTypes | packages.NeedSyntax
	public, err := packages.Load(config, paths...)
	if err != nil || packages.PrintErrors(public) > 0 {
		t.Fatalf("the packages do not load: %v", err)
	}
	return public
}

func TestGoAPIIsRecordedAndExplained(t *testing.T) {
	public := publicPackages(t)
	t.Run("is as recorded", func(t *testing.T) {
		var lines []string
		for _, p := range public {
			for _, name := range p.Types.Scope().Names() {
				if object := p.Types.Scope().Lookup(name); object.Exported() {
					for _, line := range describe(object) {
						lines = append(lines, strings.TrimPrefix(p.PkgPath, version.Module+"/")+": "+line)
					}
				}
			}
		}
		Compare(t, "go.txt", lines)
	})
	t.Run("is documented", func(t *testing.T) {
		for _, p := range public {
			for _, name := range undocumented(t, p) {
				t.Errorf("%s: %s has no doc comment", p.PkgPath, name)
			}
		}
	})
	t.Run("has examples", func(t *testing.T) {
		for _, p := range public {
			if !hasExample(t, p) {
				t.Errorf("%s has no example", p.PkgPath)
			}
		}
	})
}

// describe returns a line for each promise that an object makes.
func describe(object types.Object) []string {
	spell := func(t types.Type) string {
		return types.TypeString(unnamed(t), func(p *types.Package) string {
			if p == object.Pkg() {
				return ""
			}
			return p.Name()
		})
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", object.Name(), spell(object.Type()), object.Val())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", object.Name(), spell(object.Type()))}
	case *types.Func:
		return []string{"func " + object.Name() + strings.TrimPrefix(spell(object.Type()), "func")}
	}

	head := "type " + object.Name() + " "
	target := types.Unalias(object.Type())
	named, isNamed := target.(*types.Named)
	if types.Identical(target, types.NewInterfaceType(nil, nil)) { // releases of Go spell it differently
		return []string{head + "= any"}
	}
	// The members of an internal type are promised under its public name.
	if !isNamed || named.Obj() != object && (named.Obj().Pkg() == nil || !isInternal(named.Obj().Pkg().Path())) {
		return []string{head + "= " + spell(target)}
	}
	var lines []string
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, head+"struct")
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, head+"field "+field.Name()+" "+spell(field.Type()))
			}
		}
	case *types.Interface:
		// One line, since a further method would break the types that implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+strings.TrimPrefix(spell(method.Type()), "func"))
		}
		return []string{head + "interface{" + strings.Join(methods, "; ") + "}"}
	default:
		lines = append(lines, head+spell(underlying))
	}
	byValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method, receiver := selection.Obj(), "*"+object.Name()
		if byValue.Lookup(method.Pkg(), method.Name()) != nil {
			receiver = object.Name()
		}
		if method.Exported() {
			lines = append(lines, fmt.Sprintf("func (%s) %s%s", receiver, method.Name(), strings.TrimPrefix(spell(method.Type()), "func")))
		}
	}
	return lines
}

// unnamed drops the names of a function's parameters, which no caller depends on.
func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	blank := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(v.Pos(), v.Pkg(), "", unnamed(v.Type())))
		}
		return types.NewTuple(variables...)
	}
	var parameters []*types.TypeParam
	for p := range signature.TypeParams().TypeParams() {
		parameters = append(parameters, types.NewTypeParam(types.NewTypeName(p.Obj().Pos(), p.Obj().Pkg(), p.Obj().Name(), nil), p.Constraint()))
	}
	return types.NewSignatureType(nil, nil, parameters, blank(signature.Params()), blank(signature.Results()), signature.Variadic())
}

func hasExample(t *testing.T, p *packages.Package) bool {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(p.Dir, "*_test.go")) // fails only on a bad pattern
	return slices.ContainsFunc(paths, func(path string) bool {
		file, err := parser.ParseFile(p.Fset, path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		return len(doc.Examples(file)) > 0
	})
}

func undocumented(t *testing.T, p *packages.Package) (names []string) {
	t.Helper()
	docs, err := doc.NewFromFiles(p.Fset, p.Syntax, p.PkgPath)
	if err != nil {
		t.Fatal(err)
	}
	need := func(name, comment string) {
		if comment == "" {
			names = append(names, name)
		}
	}
	need("the package", docs.Doc)
	values, functions := slices.Concat(docs.Consts, docs.Vars), docs.Funcs
	for _, typ := range docs.Types {
		need(typ.Name, typ.Doc)
		values, functions = slices.Concat(values, typ.Consts, typ.Vars), slices.Concat(functions, typ.Funcs, typ.Methods)
	}
	for _, function := range functions {
		need(strings.TrimPrefix(function.Recv+"."+function.Name, "."), function.Doc)
	}
	for _, group := range values {
		for _, spec := range group.Decl.Specs {
			value := spec.(*ast.ValueSpec)
			need(value.Names[0].Name, group.Doc+value.Doc.Text()+value.Comment.Text())
		}
	}
	return names
}
