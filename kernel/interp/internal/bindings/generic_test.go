package bindings

import (
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// api describes a generic object by all that a cell can see of it.
func api(obj types.Object) string {
	qualifier := (*types.Package).Path
	named, ok := obj.Type().(*types.Named)
	if !ok {
		return types.ObjectString(obj, qualifier)
	}
	text := types.TypeString(named, qualifier)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		text += "\n" + types.ObjectString(method.Obj(), qualifier)
	}
	for field := range named.Underlying().(*types.Struct).Fields() {
		if field.Exported() {
			text += "\n" + field.String()
		}
	}
	return text
}

// needsBody is false for a type such as iter.Seq, which has no code.
func needsBody(obj types.Object) bool {
	if named, ok := obj.Type().(*types.Named); ok && named.NumMethods() == 0 {
		return false
	}
	_, alias := obj.Type().(*types.Alias)
	return obj.Exported() && catalog.IsGeneric(obj) && !alias
}

func TestEveryGenericHasABodyWithItsSignature(t *testing.T) {
	var program []byte
	for _, path := range []string{"generic/testdata/every.go", "generic/testdata/every_go127.go"} {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		program = append(program, source...)
	}
	count := 0
	for path, bound := range catalog.Packages {
		original, err := gcexportdata.Read(strings.NewReader(bound.Types), token.NewFileSet(), map[string]*types.Package{}, path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range original.Scope().Names() {
			want := original.Scope().Lookup(name)
			if !needsBody(want) {
				continue
			}
			count++
			if used := regexp.MustCompile(bound.Name + `\.` + name + `\b`); catalog.Standard(path) && !used.Match(program) {
				t.Errorf("no program in generic/testdata uses %s.%s", path, name)
			}
			got := lookup(t, path, name)
			if source.Of(got.Pkg()) == nil {
				t.Errorf("%v has no body", want)
			} else if api(got) != api(want) {
				t.Errorf("the body is of\n%s\nbut should be of\n%s", api(got), api(want))
			}
		}
	}
	if count == 0 {
		t.Error("found no generics")
	}
}

func TestBodiesDeclareOnlyGenerics(t *testing.T) {
	bodies := map[*types.Package]*source.Package{}
	for _, path := range Paths() {
		scope := mustImport(t, path).Scope()
		for _, name := range scope.Names() {
			if found := source.Of(scope.Lookup(name).Pkg()); found != nil {
				bodies[found.Types] = found
			}
		}
	}
	for pkg, checked := range bodies {
		for _, name := range pkg.Scope().Names() {
			obj := pkg.Scope().Lookup(name)
			if _, standsIn := obj.Type().(*types.Alias); catalog.HasSymbol(obj) && !standsIn && !generic.ReplacesFunctions(pkg.Path()) {
				t.Errorf("the bodies declare %v", obj)
			}
		}
		imports := map[string]bool{}
		for _, file := range checked.Files {
			for _, spec := range file.Imports {
				imports[spec.Path.Value] = true
			}
		}
		if got, want := len(pkg.Imports()), len(imports); got != want {
			t.Errorf("%s lists %d of its %d imports", pkg.Path(), got, want)
		}
	}
}

func TestBodiesShareTypesWithCompiledCode(t *testing.T) {
	const text = `package p
		import ("cmp"; "iter"; "maps"; "slices"; "strings"; "sync/atomic")
		func largest[T cmp.Ordered](seq iter.Seq[T]) T { return slices.Max(slices.Collect(seq)) }
		var _ string = largest(strings.Lines(""))
		var _ int = largest(maps.Keys(map[int]bool{}))
		var _, _ = iter.Pull(strings.Lines(""))
		var pointer atomic.Pointer[int]`
	pkg, err := check("p", "", source.Compiled, []*syntax.Source{{Text: text}})
	if err != nil {
		t.Fatal(err)
	}
	if got := pkg.Types.Scope().Lookup("pointer").Type().String(); got != "sync/atomic.Pointer[int]" {
		t.Errorf("the type reads %s", got)
	}
	sort := lookup(t, "slices", "Sort")
	files, info := source.Of(sort.Pkg()).Files, source.Of(sort.Pkg()).Info
	for _, decl := range files[0].Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok && info.Defs[decl.Name] == sort {
			return
		}
	}
	t.Error("the source does not define slices.Sort")
}
