// Package bindings gives cells the packages that are compiled into gonabla:
// their types for the checker, their values for the interpreter, and their doc
// comments. Nothing is loaded before it is asked for.
//
// All importers share one world of types, which loading extends. So callers hold
// [Mutex] while they call this package, and while they read the types it returns.
//
// The tables are generated. After a change to the API of one of our own packages,
// to its doc comments, or to any part of a type that it mentions, run this from
// the module's root:
//
//	go run ./kernel/interp/internal/bindings/generate -project
//
// That works while the tables are stale, and also settles a merge conflict in
// them. `go generate` also redoes the standard library, for the release of Go that
// runs it.
//
// Cells instantiate a generic function from its source. For the standard library and our own
// packages, that is a stand-in from package generic. A package that
// "gonabla build" adds brings all of its source, and the addresses of its private names.
package bindings

//go:generate go run ./generate -standard -project

import (
	"cmp"
	"errors"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	_ "github.com/gonabla/gonabla/kernel/interp/internal/bindings/project"  // registers our own packages
	_ "github.com/gonabla/gonabla/kernel/interp/internal/bindings/standard" // registers the standard library
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
)

// Mutex guards this package and the types that it returns. Callers hold it; no
// function here takes it.
var Mutex sync.Mutex

// ErrNotCompiledIn is wrapped by the error of Import for an unknown package.
var ErrNotCompiledIn = errors.New("not compiled in")

type (
	// A Package is what the generator knows of one Go package.
	Package = catalog.Package
	// An Entry is a named value of a Package.
	Entry = catalog.Entry
)

// Register adds a package, unless it is already compiled in. Generated code
// calls it during init.
func Register(pkg *Package) { catalog.Register(pkg) }

// world holds every package seen so far. One that was only mentioned by another
// is incomplete until it is imported itself.
var world = map[string]*types.Package{"unsafe": types.Unsafe}

// Verify returns an *abi.UnknownGoError if there are no tables for the release of
// Go that built this program.
func Verify() error {
	return abi.Check("language and standard library", func() bool { return catalog.Packages["fmt"] != nil })
}

// imported holds the paths that Import has been called for.
var imported = map[string]bool{"unsafe": true}

// Import returns the complete package with the given path. It accepts the
// internal packages that generic bodies need; see [Public].
func Import(path string) (*types.Package, error) {
	pkg, err := readTypes(path)
	if err != nil || imported[path] {
		return pkg, err
	}
	imported[path] = true // before its bodies import it
	return pkg, useGenericBodies(pkg)
}

// readTypes adds a package to the world. The first data to mention a type defines it.
func readTypes(path string) (*types.Package, error) {
	if pkg := world[path]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	bound := catalog.Packages[path]
	if bound == nil {
		return nil, fmt.Errorf("package %s is %w", path, ErrNotCompiledIn)
	}
	if bound.Files != "" {
		return checkFiles(bound)
	}
	for _, needed := range bound.Needs {
		if _, err := readTypes(needed); err != nil && !errors.Is(err, ErrNotCompiledIn) {
			return nil, err
		}
	}
	pkg, err := gcexportdata.Read(strings.NewReader(bound.Types), source.Fset, world, path)
	if err == nil && bound.Constants != nil {
		useCompiledConstants(pkg, bound.Constants)
	}
	return pkg, err
}

// useCompiledConstants gives constants the values of the running platform.
func useCompiledConstants(pkg *types.Package, constants []Entry) {
	catalog.Rewrite(pkg, func(obj types.Object) types.Object {
		compiled, ok := find(constants, obj.Name())
		if !ok {
			return obj
		}
		var value constant.Value
		switch {
		case compiled.CanInt():
			value = constant.MakeInt64(compiled.Int())
		case compiled.CanUint():
			value = constant.MakeUint64(compiled.Uint())
		default:
			value = constant.MakeString(compiled.String())
		}
		return types.NewConst(token.NoPos, pkg, obj.Name(), obj.Type(), value)
	})
}

// find looks a name up in sorted entries.
func find(entries []Entry, name string) (reflect.Value, bool) {
	i, ok := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return cmp.Compare(e.Name, name) })
	if !ok {
		return reflect.Value{}, false
	}
	return reflect.ValueOf(entries[i].Value), true
}

// Public reports whether users may import path, which is so unless it is
// internal. It does not say whether the package is compiled in.
func Public(path string) bool { return catalog.Public(path) }

// Has reports whether a package is compiled in.
func Has(path string) bool { return path == "unsafe" || catalog.Packages[path] != nil }

// WhyUnbound returns the reason that a standard package is left out, or "".
func WhyUnbound(path string) string { return catalog.Unbound[path] }

// Paths returns the sorted paths that users can import.
func Paths() []string {
	paths := []string{"unsafe"}
	for path := range catalog.Packages {
		if Public(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// ByName returns the package that a name imports automatically.
func ByName(name string) (path string, ok bool) {
	path, ok = automatic()[name]
	return path, ok
}

// Names returns the sorted names that [ByName] knows.
func Names() []string { return slices.Sorted(maps.Keys(automatic())) }

// automatic maps names to paths. Where packages share a name, the standard
// library comes first, then ours, then those that were added.
var automatic = sync.OnceValue(func() map[string]string {
	paths := map[string]string{
		"json":     "encoding/json",
		"pprof":    "runtime/pprof",
		"rand":     "math/rand/v2",
		"scanner":  "text/scanner",
		"template": "text/template",
		"unsafe":   "unsafe",
	}
	ours := func(path string) bool { return strings.HasPrefix(path, catalog.Module+"/") }
	others := func(string) bool { return true }
	all := Paths()
	for _, belongs := range []func(string) bool{catalog.Standard, ours, others} {
		for _, path := range all {
			if pkg := catalog.Packages[path]; pkg != nil && belongs(path) && paths[pkg.Name] == "" {
				paths[pkg.Name] = path
			}
		}
	}
	return paths
})
