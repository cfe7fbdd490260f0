// Package generic holds, as source, our bodies for the generic functions and
// types of the standard library, which cannot be bound in compiled form.
//
// Each folder stands in for the standard package of its name. It is an ordinary
// package, so that tests can compare it with the real one. It declares only
// generic functions and types, and since those are interpreted, it leaves what
// work it can to package compiled.
package generic

import (
	"embed"
)

//go:embed cmp/cmp.go
var sources embed.FS

// folders maps the path of a standard package to the folder of its bodies.
var folders = map[string]string{
	"cmp": "cmp",
}

// A File is one file of source.
type File struct{ Name, Text string }

// Sources returns the bodies for a standard package, or nil if it needs none.
func Sources(path string) []File {
	folder, ok := folders[path]
	if !ok {
		return nil
	}
	var files []File
	entries, _ := sources.ReadDir(folder) // embedded, so it cannot fail
	for _, entry := range entries {
		text, _ := sources.ReadFile(folder + "/" + entry.Name())
		files = append(files, File{Name: path + "/" + entry.Name(), Text: string(text)})
	}
	return files
}
