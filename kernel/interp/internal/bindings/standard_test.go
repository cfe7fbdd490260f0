package bindings

import (
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
)

// TestTheWholeStandardLibraryIsBound compares the tables with the library of the
// Go that runs the test, on its platform.
func TestTheWholeStandardLibraryIsBound(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the standard library")
	}
	config := &packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedTypes, Env: append(os.Environ(), "CGO_ENABLED=0")}
	library, err := packages.Load(config, "std")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, real := range library {
		path := real.PkgPath
		if !Public(path) || strings.HasPrefix(path, "vendor/") || len(real.GoFiles) == 0 || WhyUnbound(path) != "" {
			continue
		}
		bound, err := Import(path)
		if err != nil {
			t.Error(err)
			continue
		}
		have := exportedNames(bound)
		for _, name := range exportedNames(real.Types) {
			if compared++; !slices.Contains(have, name) {
				t.Errorf("cells lack %s.%s", path, name)
			}
		}
	}
	if compared < 10_000 {
		t.Errorf("only %d names were compared", compared)
	}
}

// exportedNames lists a package's names, and its types' members as Type.Member.
func exportedNames(pkg *types.Package) (names []string) {
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if !obj.Exported() {
			continue
		}
		names = append(names, name)
		for _, member := range membersOf(obj) {
			if member.Exported() {
				names = append(names, name+"."+member.Name())
			}
		}
	}
	return names
}

func membersOf(obj types.Object) (members []types.Object) {
	if _, isType := obj.(*types.TypeName); !isType {
		return nil
	}
	if named, ok := types.Unalias(obj.Type()).(*types.Named); ok {
		for method := range named.Methods() {
			members = append(members, method)
		}
	}
	switch t := obj.Type().Underlying().(type) {
	case *types.Struct:
		for field := range t.Fields() {
			members = append(members, field)
		}
	case *types.Interface:
		for method := range t.Methods() {
			members = append(members, method)
		}
	}
	return members
}

func TestEveryGenericMethodOfACompiledTypeHasABody(t *testing.T) {
	for _, path := range Paths() {
		pkg := mustImport(t, path)
		for _, name := range pkg.Scope().Names() {
			for _, member := range membersOf(pkg.Scope().Lookup(name)) {
				if source.Of(member.Pkg()) == nil && member.Exported() && catalog.IsGeneric(member) {
					t.Errorf("%v has no body", member)
				}
			}
		}
	}
}
