// Package library loads the imported packages that are not compiled in, from their source.
//
// Loading has two halves, so that editing help is not kept waiting by a download.
// [Library.Import] and its kin run the go command and read files, and return a [Plan].
// [Plan.Apply] type-checks those, and changes the library only if all are right. The engine
// then runs their initialisers. Package lower does the rest, as each function is first called.
//
// A package is loaded again when its files or its version have changed, and so is
// every package that imports it. Package source says what becomes of its types.
//
// Callers hold bindings.Mutex, except to make a Plan. Only one Plan exists at a time.
package library

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/modules"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Library is the packages that one engine has loaded. The zero Library has none.
type Library struct {
	workspace modules.Workspace
	loaded    map[string]*loaded // by the listing's ImportPath
}

type loaded struct {
	*source.Package
	listing *modules.Package
	// digest covers its folder and its files.
	digest string
	// versions is the workspace's fingerprint when it was last listed.
	versions string
	// imports are the loaded packages that it was checked with.
	imports []*loaded
	// isNamed is set if a cell has imported it.
	isNamed bool
}

// Package returns the package that an import path means in a cell. It fetches nothing.
func (l *Library) Package(path string) (*types.Package, error) {
	if found := l.loaded[path]; found != nil {
		if !bindings.Public(path) && !found.isVisibleHere() {
			return nil, errInternal(path)
		}
		return found.Types, found.Unready
	}
	if !bindings.Public(path) {
		return nil, errInternal(path)
	}
	pkg, err := bindings.Import(path)
	if errors.Is(err, bindings.ErrNotCompiledIn) {
		return nil, explainMissing(path)
	}
	return pkg, err
}

func errInternal(path string) error {
	return fmt.Errorf("use of internal package %s not allowed", path)
}

// isVisibleHere applies Go's rule for an internal package to the working folder.
func (p *loaded) isVisibleHere() bool {
	folder, _ := os.Getwd() // "" is in no folder
	internal := strings.LastIndex(filepath.ToSlash(p.listing.Dir)+"/", "/internal/")
	return p.Editable && internal >= 0 && modules.Contains(filepath.ToSlash(p.listing.Dir[:internal]), filepath.ToSlash(folder))
}

// explainMissing is the error for a path that no import would fetch.
func explainMissing(path string) error {
	if reason := bindings.WhyUnbound(path); reason != "" {
		return fmt.Errorf("package %q is left out of gonabla, since %s; to build one that has it, run: gonabla build --with %[1]s", path, reason)
	}
	if known, ok := bindings.ByName(path); ok {
		return fmt.Errorf("there is no package %q; did you mean %q?", path, known)
	}
	switch err := module.CheckImportPath(path); {
	case path == "C":
		return errors.New(`cells cannot use cgo; put that code in a package, and run: gonabla build --with ./FOLDER`)
	case strings.HasPrefix(path, ".") || filepath.IsAbs(path):
		return fmt.Errorf("%q is a folder, and Go imports by module path; write the name from your go.mod and then the folder, after \"go mod init NAME\" if there is none", path)
	case err != nil:
		return err
	case catalog.Standard(path):
		return fmt.Errorf("there is no package %q in the standard library, or in a module around the working folder", path)
	case modules.Contains(catalog.Module, path):
		return fmt.Errorf("gonabla has no package %q for cells", path)
	}
	return fmt.Errorf("package %q is not loaded; run a cell that imports it", path)
}

// Files returns the source of the loaded packages, by each package's path and each file's name.
func (l *Library) Files() map[string]*syntax.Source {
	files := map[string]*syntax.Source{}
	for _, p := range l.loaded {
		for _, file := range p.Files {
			text, _ := source.Locate(file.Package)
			files[p.listing.Path()+"/"+filepath.Base(text.Name)] = text
		}
	}
	return files
}

// HasLoaded reports whether any package runs from source.
func (l *Library) HasLoaded() bool { return len(l.loaded) > 0 }

// Paths returns the sorted paths of the loaded packages that cells can import.
func (l *Library) Paths() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.loaded)), func(path string) bool {
		_, err := l.Package(path)
		return err != nil || l.loaded[path].listing.ForTest != ""
	})
}

// Versions returns, sorted, the modules that the loaded packages are from, and whether
// any are not listed because they are in the user's folders or are replaced.
func (l *Library) Versions() (versions []string, hasOwn bool) {
	for _, p := range l.loaded {
		if m := p.listing.Module; m != nil && (m.Version == "" || m.Replace != nil) {
			hasOwn = true
		} else if m != nil {
			versions = append(versions, m.Path+"@"+m.Version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions), hasOwn
}

// isCurrent reports whether a package can be used with no look at its files.
func (p *loaded) isCurrent(versions string, seen map[*loaded]bool) bool {
	if seen[p] {
		return true
	}
	seen[p] = true
	return p.versions == versions && !p.Editable && p.Unready == nil &&
		!slices.ContainsFunc(p.imports, func(imported *loaded) bool { return !imported.isCurrent(versions, seen) })
}
