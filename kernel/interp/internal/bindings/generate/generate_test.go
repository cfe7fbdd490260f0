package main

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	library = "testdata/library"
	shapes  = "example.com/library/shapes"
)

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// checker returns a function that type-checks a file against the given packages.
func checker(t *testing.T, pkgs ...*packages.Package) func(path string, source []byte) *types.Package {
	config := types.Config{Importer: importerFunc(func(path string) (*types.Package, error) {
		if path == "unsafe" {
			return types.Unsafe, nil
		}
		for pkg := range packages.Postorder(pkgs) {
			if pkg.PkgPath == path {
				return pkg.Types, nil
			}
		}
		return nil, os.ErrNotExist
	})}
	return func(path string, source []byte) *types.Package {
		t.Helper()
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "generated.go", source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := config.Check(path, fset, []*ast.File{file}, nil)
		if err != nil {
			t.Fatalf("%v in\n%s", err, source)
		}
		return pkg
	}
}

func TestAddedPackage(t *testing.T) {
	out := t.TempDir()
	generate := func(pattern string) error {
		return run([]string{"-dir", library, "-out", out, "-package", "added", pattern})
	}
	if err := generate("./..."); err != nil {
		t.Fatal(err)
	}
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			t.Fatal(err)
		}
		if here, _ := filepath.Abs(library); bytes.Contains(data, []byte(here)) {
			t.Errorf("%s holds a path of this machine", name)
		}
		return data
	}

	mode := packages.NeedName | packages.NeedTypes
	theirs, err := packages.Load(&packages.Config{Dir: library, Mode: mode}, shapes, "cmp", "math", "slices", "embed")
	if err != nil {
		t.Fatal(err)
	}
	registry, err := packages.Load(&packages.Config{Mode: mode}, catalogPath)
	if err != nil {
		t.Fatal(err)
	}
	registry[0].PkgPath = bindingsPath // which has the same names, and may be stale
	check := checker(t, append(theirs, registry...)...)

	table := read("example_com_library_shapes_table.go")
	check("added", table)
	for _, want := range []string{"&p.Made", "p.New", "(*p.Square)(nil)", shapes + ".hidden", shapes + ".Square.Area"} {
		if !bytes.Contains(table, []byte(want)) {
			t.Errorf("the table lacks %s", want)
		}
	}

	const data = "data/example_com_library_shapes"
	var files []struct{ Text string }
	if err := json.Unmarshal(read(data+".files"), &files); err != nil || len(files) != 1 || !strings.Contains(files[0].Text, "func UsesVariable") {
		t.Errorf("source: %v, %v", files, err)
	}
	if internal := read("example_com_library_internal_secret_table.go"); bytes.Contains(internal, []byte(`_ "example.com`)) {
		t.Errorf("an internal package is imported:\n%s", internal)
	}

	var docs map[string]string
	err = json.Unmarshal(read(data+".json"), &docs)
	if err != nil || docs["Square.Side"] != "in metres" || docs["Square.Area"] != "Area is the side squared." {
		t.Errorf("docs: %v, %v", docs, err)
	}

	if err := generate("./absent"); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("a missing package gave %v", err)
	}
	if err := generate("unicode/utf16"); err != nil {
		t.Fatal(err)
	}
	if stale, _ := filepath.Glob(filepath.Join(out, "data", "example*")); stale != nil {
		t.Errorf("left %v", stale)
	}
}

func TestTypeDataIgnoresOnlyTheStandardLibrarysPrivateParts(t *testing.T) {
	check := checker(t)
	for _, c := range []struct {
		path, after string
		kept        bool
	}{
		{"standard", "type T struct{ a, b int }", true},
		{"standard", "type T struct{ a int }; const New = 1", false},
		{"example.com/p", "\n\ntype T struct{ a int }", true},
		{"example.com/p", "type T struct{ a, b int }", false},
		{"example.com/p", "type T struct{ a int }; func (T) M() {}", false},
	} {
		old, digest, _ := typeData(check(c.path, []byte("package p; type T struct{ a int }")), nil, nil)
		data, _, err := typeData(check(c.path, []byte("package p; "+c.after)), old, []byte(digest))
		if err != nil || bytes.Equal(data, old) != c.kept {
			t.Errorf("%+v: the old data was kept: %v, error %v", c, bytes.Equal(data, old), err)
		}
	}
}
