// Package generic holds, as source, our bodies for the generic functions and
// types of the standard library, which cannot be bound in compiled form.
//
// Each folder stands in for the standard package of its name, with one file of
// that name. It is an ordinary package, so that tests can compare it with the
// real one. It declares only generic functions, generic types and constraints,
// and since those are interpreted, it leaves what work it can to package compiled.
package generic

import "embed"

//go:embed atomic/*.go cmp/*.go errors/*.go hkdf/*.go iter/*.go maphash/*.go maps/*.go pbkdf2/*.go
//go:embed rand/*.go reflect/*.go runtime/*.go slices/*.go sql/*.go sync/*.go unique/*.go weak/*.go
var sources embed.FS

// Source returns the bodies for the standard package of the given name, or "".
func Source(name string) string {
	text, _ := sources.ReadFile(name + "/" + name + ".go") // absent if it needs none
	return string(text)
}
