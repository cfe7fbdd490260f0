// Package catalog lists the packages that are compiled in. It stands apart from
// package bindings so that bindings can import the generated code that fills it.
package catalog

import "strings"

// A Package is what the generator knows of one Go package. All of it is static
// data, so a package that no cell uses costs neither time nor heap.
type Package struct {
	Path, Name string
	// Types is the package's API in the format of gcexportdata.
	Types string
	// Symbols holds, sorted by name, each non-generic function, a pointer to
	// each variable, and a nil pointer to each non-generic type.
	Symbols []Entry
	// Constants holds the compiled values of constants that may differ from
	// those in Types, because they depend on the platform.
	Constants []Entry
	// Generics is the source of the package's generic declarations, if the
	// generator could carry them.
	Generics string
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
