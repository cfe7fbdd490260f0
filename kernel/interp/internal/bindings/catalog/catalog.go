// Package catalog lists the packages that are compiled in. It stands apart from
// package bindings so that bindings can import the generated code that fills it.
package catalog

import (
	"slices"
	"strings"
)

// A Package is what the generator knows of one Go package. All of it is static
// data, so a package that no cell uses costs neither time nor heap.
type Package struct {
	Path, Name string
	// Types is the package's API in the format of gcexportdata.
	Types string
	// Needs lists the packages that Types mentions as another release or platform
	// has them. Their own data must be read first.
	Needs []string
	// Symbols holds, sorted by name, each non-generic function, a pointer to
	// each variable, and a nil pointer to each non-generic type.
	Symbols []Entry
	// Constants holds the compiled values of constants that may differ from
	// those in Types, because they depend on the platform.
	Constants []Entry
	// Files stands in place of Types for an added package that has generics. It is a JSON
	// list of the Name and the Text of each file, which are in the language of GoVersion.
	// Symbols then has the private names too, and each method as "Type.Method".
	Files, GoVersion string
	// Docs is a JSON object of doc comments, with the keys of comments.Read.
	Docs string
	// Source is the package's folder within the module cache. It is set for a
	// library whose doc comments are not copied into Docs.
	Source string
}

// An Entry is a named value.
type Entry struct {
	Name  string
	Value any
}

// Packages holds the registered packages by path. It changes only during init.
var Packages = map[string]*Package{}

// Register adds a package, unless its path is already taken.
func Register(pkg *Package) {
	if Packages[pkg.Path] == nil {
		Packages[pkg.Path] = pkg
	}
}

// Module is the path of our own module.
const Module = "github.com/gonabla/gonabla"

// Standard reports whether path belongs to the standard library, by the go
// command's rule that its first element has no dot.
func Standard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return !strings.Contains(first, ".")
}

// Public reports whether users may import path, which is so unless it is
// internal. It does not say whether the package is compiled in.
func Public(path string) bool { return !slices.Contains(strings.Split(path, "/"), "internal") }

// Unbound gives the reason for each standard package that is left out.
var Unbound = map[string]string{
	"expvar":         "it would publish the command line on every cell's http.DefaultServeMux",
	"net/http/pprof": "it would publish the process's memory on every cell's http.DefaultServeMux",
	"plugin":         "it needs cgo",
	"runtime/cgo":    "it needs cgo",
	"runtime/race":   "it has no API",
	"testing/quick":  "it would add a flag to every cell's flag.CommandLine", // so it runs from source
}
