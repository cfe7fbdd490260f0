package modules

import (
	"bytes"
	"context"
	"encoding/json"
	"go/build"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// A Package is what "go list" says of one.
type Package struct {
	// ImportPath identifies it. For a package that is compiled for p's tests, " [p.test]" follows the path.
	ImportPath, ForTest, Name, Dir              string
	GoFiles, IgnoredGoFiles, SFiles, EmbedFiles []string
	// Imports has the ImportPath of each. ImportMap leads there from the source's path, where those differ.
	Imports   []string
	ImportMap map[string]string
	Module    *Module
	Error     *struct{ Err string }

	// HasCgo is set if it has files that import "C", and NeedsCgo if most of its code is in those.
	HasCgo, NeedsCgo bool `json:"-"`
}

const listedFields = "ImportPath,ForTest,Name,Dir,GoFiles,IgnoredGoFiles,SFiles,EmbedFiles,Imports,ImportMap,Module,Error"

// A Module is where a package is from. The Version is "" for one in a local folder.
type Module struct {
	Path, Version, GoVersion string
	Replace                  *Module
}

// Path returns the package's import path.
func (p *Package) Path() string {
	path, _, _ := strings.Cut(p.ImportPath, " ")
	return path
}

// IsUnprovided reports whether no module that is required has the package.
func (p *Package) IsUnprovided() bool {
	return p.Error != nil && (strings.Contains(p.Error.Err, "no required module") || strings.Contains(p.Error.Err, "cannot find module providing"))
}

// IsEditable reports whether the package is in a folder of the user's.
func (p *Package) IsEditable() bool {
	return p.Module != nil && (p.Module.Version == "" || p.Module.Replace != nil && p.Module.Replace.Version == "")
}

// List returns packages and all that they import, by ImportPath. It adds no module, but
// may download one that is required. With tests, it includes the packages' test variants.
func (w *Workspace) List(ctx context.Context, paths []string, tests bool) (map[string]*Package, error) {
	s, err := readSettings(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[string]*Package{}
	for len(paths) > 0 {
		arguments := []string{"-e", "-deps", "-buildvcs=false", "-json=" + listedFields, "-tags=" + strings.Join(s.tags(), ",")}
		if tests {
			arguments, tests = append(arguments, "-test"), false
		}
		output, err := w.query(ctx, "list", slices.Concat(arguments, []string{"--"}, paths)...)
		if err != nil {
			return nil, err
		}
		missing := map[string]bool{}
		for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
			p := new(Package)
			if err := decoder.Decode(p); err != nil {
				return nil, err
			}
			if listed[p.ImportPath] != nil {
				continue
			}
			if listed[p.ImportPath] = p; p.Module == nil {
				continue
			}
			if selected := (module.Version{Path: p.Module.Path, Version: p.Module.Version}); len(w.added) > 0 && w.exceedsProject(selected) {
				return nil, w.project.conflict("a module that was imported", selected)
			}
			p.weighCgo(s.tags())
			for _, path := range p.usePortableFiles(s.tags()) {
				missing[path] = true
			}
		}
		paths = slices.DeleteFunc(slices.Sorted(maps.Keys(missing)), func(path string) bool { return listed[path] != nil })
	}
	return listed, nil
}

// weighCgo tells a package that only compiles without cgo, as a stub, from one that works without it.
func (p *Package) weighCgo(tags []string) {
	if len(p.IgnoredGoFiles) == 0 {
		return
	}
	withCgo := build.Default
	withCgo.BuildTags, withCgo.CgoEnabled = tags, true
	found, _ := withCgo.ImportDir(p.Dir, 0) // it has what could be read
	size := func(names []string) (bytes int64) {
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(p.Dir, name)); err == nil {
				bytes += info.Size()
			}
		}
		return bytes
	}
	p.HasCgo, p.NeedsCgo = len(found.CgoFiles) > 0, size(found.CgoFiles) > size(p.GoFiles)
}

// usePortableFiles gives a package that has assembly the files for a processor like
// this one that it has none for, if there are such. It returns what those import.
func (p *Package) usePortableFiles(tags []string) (imports []string) {
	if len(p.SFiles) == 0 {
		return nil
	}
	other := build.Default
	other.BuildTags, other.CgoEnabled, other.GOARCH, other.ToolTags = tags, false, "mips64le", nil
	found, err := other.ImportDir(p.Dir, 0)
	if err != nil || len(found.SFiles) > 0 {
		return nil
	}
	p.GoFiles, p.SFiles, imports = found.GoFiles, nil, found.Imports
	if p.ForTest == p.Path() {
		p.GoFiles, imports = append(p.GoFiles, found.TestGoFiles...), append(imports, found.TestImports...)
	}
	p.Imports = nil
	for _, path := range imports {
		p.Imports = append(p.Imports, p.Resolve(path))
	}
	return p.Imports
}

// Resolve returns the ImportPath of what the package's source imports as path.
func (p *Package) Resolve(path string) string {
	if mapped, ok := p.ImportMap[path]; ok {
		return mapped
	}
	return path
}
