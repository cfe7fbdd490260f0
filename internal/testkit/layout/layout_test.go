package layout

import (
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
//
// Other packages under internal/ need no layer: what they import counts against
// the packages that import them.
var layers = [][]string{
	{"cmd", "cmd/internal/command"},
	{"kernel"},
	{"repl"},
	{"internal/display/console", "internal/display/highlight", "cmd/internal/notebook", "internal/system/stdio"},
	{"kernel/interp"},
	{"viz"},
	{"viz/live"},
	{"gradients/nn", "gradients/optim", "gradients/checkpoint"},
	{"gradients"},
	{"runtime/ops", "runtime/dlpack", "runtime/graph", "runtime/parallel", "runtime/cluster", "runtime/dataio", "runtime/vfs"},
	{"runtime/tensor"},
	{"runtime/cpu", "gpu"},
	{"runtime/backend"},
	{"runtime/status", "internal/display", "internal/core/scope", "notebooks"},
}

// library is the packages that a compiled program uses for tensors, and heavy is
// what it must not get with them.
var (
	library = []string{"runtime", "gradients", "gpu"}
	heavy   = []string{"github.com/traefik/yaegi", "github.com/go-zeromq", "gonum.org/v1/plot", "go/types"}
	// remote is heavy too, except for the packages whose job it is.
	remote       = []string{"google.golang.org", "cloud.google.com"}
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

// dependencies returns all that each of the module's packages imports, directly
// or not, on any system.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	root := filepath.Join("..", "..", "..")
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
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for name, imports := range dependencies(t) {
		if layerOf(name) < 0 && !isInternal(name) {
			t.Errorf("%s is in no layer", name)
		}
		for _, path := range imports {
			imported, ours := strings.CutPrefix(path, version.Module+"/")
			if layer := layerOf(imported); ours && layer >= 0 && layer < layerOf(name) {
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
