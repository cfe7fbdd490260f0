// Package generic holds, as source, our bodies for the generic functions and
// types of the standard library and of gonabla, which cannot be bound in compiled form.
//
// Each folder stands in for the package of its name. It is an ordinary
// package, so that tests can compare it with the real one. It declares only generic
// functions, generic types and constraints (but see [ReplacesFunctions]), and since
// those are interpreted, it leaves what work it can to package compiled.
//
// What a release of Go has added is in a file with that release's build constraint.
// The generic methods of a compiled type p.T are declared on "type T struct{ p.T }".
package generic

import (
	"embed"
	"go/build"
	"io"
	"io/fs"
	"path"
)

//go:embed atomic/*.go cmp/*.go errors/*.go graph/*.go heap/*.go hkdf/*.go iter/*.go json/*.go jsontext/*.go maphash/*.go maps/*.go
//go:embed pbkdf2/*.go rand/*.go reflect/*.go runtime/*.go slices/*.go sql/*.go sync/*.go unique/*.go weak/*.go
var files embed.FS

// ReplacesFunctions reports whether a package's ordinary functions have bodies here too. Those of container/heap
// do little but call a cell's methods, which costs less from interpreted code.
func ReplacesFunctions(path string) bool { return path == "container/heap" }

// Sources returns the files of bodies for the package of the given name.
func Sources(name string) (sources []string) {
	running := build.Default
	running.JoinPath = path.Join
	running.OpenFile = func(name string) (io.ReadCloser, error) { return files.Open(name) }
	entries, _ := fs.ReadDir(files, name) // absent if it needs none
	for _, entry := range entries {
		if matches, _ := running.MatchFile(name, entry.Name()); matches {
			text, _ := files.ReadFile(path.Join(name, entry.Name()))
			sources = append(sources, string(text))
		}
	}
	return sources
}
