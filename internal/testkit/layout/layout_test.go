package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/version"
)

// layers lists the folders from the top down. A package may import those of its
// own layer and below. It is in the layer of the longest folder that holds it.
var layers = [][]string{
	{"cmd"},
	{"kernel", "repl"},
	{"kernel/interp"},
	{"viz"},
	{"runtime/parallel", "gradients/nn", "gradients/optim", "gradients/checkpoint", "gradients/pretrained", "gradients/internal/named"},
	{"runtime/graph", "internal/testkit/torchtest"},
	{"gradients"},
	{"runtime/ops", "runtime/dlpack", "runtime/cluster", "runtime/dataio", "runtime/tokenizer", "runtime/tensormat", "internal/testkit/workertest"},
	{"internal/core/batching", "internal/core/raw", "internal/core/rules", "internal/format", "internal/model", "internal/display/board"},
	{"runtime/tensor"},
	{"internal/core"},
	{"runtime/cpu", "gpu"},
	{"runtime/backend", "internal/display/tapegraph", "internal/testkit/opsample"},
	{"runtime/vfs", "internal/display", "internal/system", "internal/option", "internal/core/alloc", "internal/core/bounds", "internal/core/dims", "internal/core/lineage", "internal/core/registry"},
	{
		"runtime/status", "internal/core/scope", "internal/core/half", "internal/core/tf32", "internal/model/private",
		"internal/abi", "internal/base", "internal/version", "internal/testkit", "notebooks",
	},
}

// library is the packages that a compiled program uses for tensors, and heavy is
// what it must not get with them.
var (
	library = []string{"runtime", "gradients", "gpu"}
	heavy   = []string{"github.com/traefik/yaegi", "github.com/go-zeromq", "gonum.org/v1/plot", "go/types"}
	// remote is heavy too, except for the packages whose job it is.
	remote       = []string{"google.golang.org/grpc", "google.golang.org/api", "google.golang.org/protobuf/proto", "cloud.google.com"}
	remoteAccess = []string{"runtime/cluster", "runtime/vfs/gcs"}
)

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// layerOf returns the depth of a package, or -1 if it has no place.
func layerOf(path string) int {
	layer, longest := -1, 0
	for i, folders := range layers {
		for _, folder := range folders {
			if within(path, folder) && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	return layer
}

var (
	root  = filepath.Join("..", "..", "..")
	known map[string][]string // what dependencies has found
)

// dependencies returns all that each of the module's packages imports, directly
// or not, on any system.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	if known != nil {
		return known
	}
	// The test cache knows only of the files that this process looks at.
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return filepath.SkipDir
		}
		if err == nil && filepath.Ext(path) == ".go" {
			_, err = os.Stat(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for _, system := range []string{"linux", "darwin", "windows"} {
		cmd := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
		cmd.Dir, cmd.Stderr = root, os.Stderr
		cmd.Env = append(cmd.Environ(), "GOOS="+system)
		out, err := cmd.Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list found nothing: %v", err)
		}
		for line := range strings.Lines(string(out)) {
			paths := strings.Fields(line)
			name := strings.TrimPrefix(paths[0], version.Module+"/")
			all := append(packages[name], paths[1:]...)
			slices.Sort(all)
			packages[name] = slices.Compact(all)
		}
	}
	known = packages
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for name, imports := range dependencies(t) {
		if layerOf(name) < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, path := range imports {
			imported, ours := strings.CutPrefix(path, version.Module+"/")
			if layer := layerOf(imported); ours && layer < layerOf(name) {
				t.Errorf("%s depends on %s, which is above it", name, imported)
			}
		}
	}
}

func TestTensorPackagesAreALightLibrary(t *testing.T) {
	for name, imports := range dependencies(t) {
		if !within(name, library...) || isInternal(name) {
			continue // internal packages count where public ones import them
		}
		for _, path := range imports {
			if within(path, heavy...) || within(path, remote...) && !within(name, remoteAccess...) {
				t.Errorf("importing %s pulls in %s", name, path)
			}
		}
	}
}

func TestInternalHasFewFoldersAndNoFrontEnd(t *testing.T) {
	if folders, err := os.ReadDir(filepath.Join(root, "internal")); err != nil || len(folders) > 10 {
		t.Errorf("internal has %d folders (%v); put a new package in one of its groups", len(folders), err)
	}
	refuseImports(t, "internal", "viz", "kernel", "repl")
}

func TestDispatchNeedsNeitherTheGPUNorMPI(t *testing.T) {
	refuseImports(t, "internal/core/eager", "gpu", "internal/system/mpi")
}

func refuseImports(t *testing.T, importers string, folders ...string) {
	t.Helper()
	for name, imports := range dependencies(t) {
		for _, path := range imports {
			if within(name, importers) && within(strings.TrimPrefix(path, version.Module+"/"), folders...) {
				t.Errorf("%s depends on %s", name, path)
			}
		}
	}
}

// A hook that init sets in another package is a dependency that the imports do not show.
func TestNoInitSetsAnotherPackagesVariable(t *testing.T) {
	for name := range dependencies(t) {
		paths, _ := filepath.Glob(filepath.Join(root, name, "*.go"))
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") || within(name, "kernel/interp/internal/bindings") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, selector := range assignedByInit(file) {
				if slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
					owner, ok := selector.X.(*ast.Ident)
					return ok && strings.Contains(spec.Path.Value, version.Module) && strings.HasSuffix(spec.Path.Value, "/"+owner.Name+`"`)
				}) {
					t.Errorf("%s sets %s.%s in init", path, selector.X, selector.Sel)
				}
			}
		}
	}
}

func assignedByInit(file *ast.File) (selectors []*ast.SelectorExpr) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); !ok || function.Name.Name != "init" || function.Recv != nil {
			continue
		}
		for node := range ast.Preorder(declaration) {
			if assignment, ok := node.(*ast.AssignStmt); ok {
				for _, target := range assignment.Lhs {
					if selector, ok := target.(*ast.SelectorExpr); ok {
						selectors = append(selectors, selector)
					}
				}
			}
		}
	}
	return selectors
}
