package bindings

import (
	"errors"
	"go/constant"
	"go/types"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

func mustImport(t *testing.T, path string) *types.Package {
	t.Helper()
	pkg, err := Import(path)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func lookup(t *testing.T, path, name string) types.Object {
	t.Helper()
	return mustImport(t, path).Scope().Lookup(name)
}

func TestEveryExportedNameHasItsSymbol(t *testing.T) {
	for _, path := range Paths() {
		pkg := mustImport(t, path)
		if !pkg.Complete() {
			t.Errorf("%s is incomplete", path)
		}
		for _, name := range pkg.Scope().Names() {
			obj := pkg.Scope().Lookup(name)
			if path == "unsafe" || !obj.Exported() {
				continue
			}
			if _, ok := Symbol(path, name); ok != catalog.HasSymbol(obj) {
				t.Errorf("Symbol(%s, %s) found = %v", path, name, ok)
			}
		}
	}
	if source.Fset.Base() >= syntax.FirstPosition {
		t.Errorf("positions reach %d", source.Fset.Base())
	}
}

func TestPackagesShareTheirTypes(t *testing.T) {
	writer := lookup(t, "fmt", "Fprint").(*types.Func).Signature().Params().At(0).Type()
	if writer != lookup(t, "io", "Writer").Type() {
		t.Error("fmt and io disagree about io.Writer")
	}
	if lookup(t, "io", "ReadAll") == nil {
		t.Error("io was not completed")
	}
}

func TestUnknownPackage(t *testing.T) {
	for _, path := range []string{"example.com/absent", "plugin", "internal/poll", ""} {
		mustImport(t, "os") // which mentions internal/poll
		if _, err := Import(path); !errors.Is(err, ErrNotCompiledIn) {
			t.Errorf("Import(%q): %v", path, err)
		}
	}
}

func TestSymbolKinds(t *testing.T) {
	upper, _ := Symbol("strings", "ToUpper")
	if got := upper.Interface().(func(string) string)("go"); got != "GO" {
		t.Errorf("ToUpper gave %q", got)
	}
	if args, _ := Symbol("os", "Args"); args.Interface() != &os.Args {
		t.Error("os.Args is not bound by its address")
	}
	if builder, _ := Symbol("strings", "Builder"); builder.Type() != reflect.TypeFor[*strings.Builder]() || !builder.IsNil() {
		t.Errorf("strings.Builder is %#v", builder)
	}
}

func TestSymbolFindsMentionedTypes(t *testing.T) {
	for _, c := range []struct{ importer, path, name string }{
		{"encoding/binary", "encoding/binary", "bigEndian"},
		{"os/exec", "syscall", "SysProcAttr"},
		{"gonum.org/v1/plot", "gonum.org/v1/plot/vg/draw", "Canvas"},
	} {
		mustImport(t, c.importer)
		value, ok := Symbol(c.path, c.name)
		if !ok || value.Type().Elem().Name() != c.name || value.Type().Elem().PkgPath() != c.path {
			t.Errorf("Symbol(%s, %s) = %v, %v", c.path, c.name, value, ok)
		}
	}
}

func TestConstantsFollowThePlatform(t *testing.T) {
	value := func(path, name string) any { return constant.Val(lookup(t, path, name).(*types.Const).Val()) }
	got := []any{value("runtime", "GOOS"), value("os", "O_CREATE"), value("path/filepath", "Separator"), value("syscall", "EAGAIN")}
	want := []any{runtime.GOOS, int64(os.O_CREATE), int64(os.PathSeparator), int64(syscall.EAGAIN)}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	pkg := types.NewPackage("p", "p")
	pkg.Scope().Insert(types.NewConst(0, pkg, "Separator", types.Typ[types.UntypedRune], constant.MakeInt64('/')))
	useCompiledConstants(pkg, []Entry{{Name: "Separator", Value: '\\'}})
	if c := pkg.Scope().Lookup("Separator").(*types.Const); c.Val().String() != "92" || c.Type() != types.Typ[types.UntypedRune] {
		t.Errorf("patched to %v = %v", c, c.Val())
	}
}

func TestByName(t *testing.T) {
	for name, want := range map[string]string{
		"rand": "math/rand/v2", "template": "text/template", "scanner": "text/scanner", "pprof": "runtime/pprof",
		"json": "encoding/json", "unsafe": "unsafe", "plotter": "gonum.org/v1/plot/plotter", "compiled": "", "v2": "",
		"tensor": catalog.Module + "/runtime/tensor", "nn": catalog.Module + "/gradients/nn",
	} {
		if got, ok := ByName(name); got != want || ok != (want != "") || ok != slices.Contains(Names(), name) {
			t.Errorf("ByName(%q) = %q, %v", name, got, ok)
		}
	}
}

func TestDoc(t *testing.T) {
	member := func(path, typ, name string) types.Object {
		obj, _, _ := types.LookupFieldOrMethod(lookup(t, path, typ).Type(), true, nil, name)
		return obj
	}
	for want, obj := range map[string]types.Object{
		"Package sort": types.NewPkgName(0, nil, "sort", mustImport(t, "sort")),
		"Println":      lookup(t, "fmt", "Println"),
		"Compare":      lookup(t, "cmp", "Compare"),
		"EOF":          lookup(t, "io", "EOF"),
		"durations":    lookup(t, "time", "Second"),
		"WriteString":  member("strings", "Builder", "WriteString"),
		"Timeout":      member("net/http", "Client", "Timeout"),
		"Len":          member("container/heap", "Interface", "Len"),
		"MatMul":       member(catalog.Module+"/runtime/tensor", "Tensor", "MatMul"),
		"Plot":         lookup(t, "gonum.org/v1/plot", "Plot"),
	} {
		if got := Doc(obj); !strings.Contains(got, want) {
			t.Errorf("Doc(%v) = %q, which lacks %q", obj, got, want)
		}
	}
	if got := Doc(types.Universe.Lookup("len")); got != "" {
		t.Errorf("Doc(len) = %q", got)
	}
}
