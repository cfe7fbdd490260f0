// Package modules asks the go command for the versions and the files of imported packages.
//
// If the working folder is in a module or a Go workspace, that is the project: its
// versions hold, and its files are only read. What the user imports beyond it is required
// by a scratch module, whose go.mod is kept in memory. For each command that is written to
// a temporary folder, with a go.work that joins it to the project.
package modules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// A Workspace is the project and what has been added to it. The zero Workspace has
// neither. A copy is unaffected by changes to the original.
type Workspace struct {
	project *project
	// goMod and goSum are the scratch module's, and added is what that requires.
	goMod, goSum []byte
	added        map[string]string
	// pinned has the versions that the user chose.
	pinned map[string]string
}

// Refresh reads the project around the working folder. Outside any, the last one stays.
func (w *Workspace) Refresh() error {
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	found, err := findProject(folder)
	if found == nil && err == nil && w.project != nil {
		found, err = findProject(w.project.folder)
	}
	if err != nil {
		return err
	}
	w.project = found
	return w.yieldToProject()
}

// yieldToProject drops the additions that would displace a version which the project has gained since.
func (w *Workspace) yieldToProject() error {
	for path, version := range w.added {
		if !w.exceedsProject(module.Version{Path: path, Version: version}) {
			continue
		}
		file, err := modfile.Parse("go.mod", w.goMod, nil)
		if err == nil {
			err = file.DropRequire(path)
		}
		if err != nil {
			return err
		}
		file.Cleanup()
		w.goMod, w.added, w.pinned = modfile.Format(file.Syntax), maps.Clone(w.added), maps.Clone(w.pinned)
		delete(w.added, path)
		delete(w.pinned, path)
	}
	return nil
}

// Fingerprint changes when any version may have.
func (w *Workspace) Fingerprint() string {
	if w.project == nil {
		return string(w.goMod)
	}
	return string(w.goMod) + w.project.text
}

// Provider returns the module that would provide a package, as far as the go.mod files
// tell. Its path is "" if they name none, and its version "" if it is in a local folder or is replaced.
func (w *Workspace) Provider(importPath string) (provider module.Version) {
	versions := map[string]string{}
	maps.Copy(versions, w.added)
	if w.project != nil {
		maps.Copy(versions, w.project.versions)
	}
	for path, version := range versions {
		if Contains(path, importPath) && len(path) > len(provider.Path) {
			provider = module.Version{Path: path, Version: version}
		}
	}
	return provider
}

// Contains reports whether an import path lies at or below a module's.
func Contains(modulePath, importPath string) bool {
	return strings.HasPrefix(importPath+"/", modulePath+"/")
}

// IsChosen reports whether the project or the user has said which version of a module to use.
func (w *Workspace) IsChosen(modulePath string) bool {
	return w.pinned[modulePath] != "" || w.project != nil && w.project.has(modulePath)
}

// Pin is Add for one package or module, whose version no later addition may change.
func (w *Workspace) Pin(ctx context.Context, query string) (module.Version, error) {
	path, _, _ := strings.Cut(query, "@")
	next := *w
	next.pinned = map[string]string{}
	maps.Copy(next.pinned, w.pinned)
	delete(next.pinned, w.Provider(path).Path)
	if err := next.Add(ctx, query); err != nil {
		return module.Version{}, err
	}
	pin := (&Workspace{added: next.added}).Provider(path)
	if held := w.Provider(path); w.project != nil && w.project.has(pin.Path) && held != pin {
		return module.Version{}, w.project.conflict(query, pin)
	}
	next.pinned[pin.Path] = pin.Version
	*w = next
	return pin, nil
}

// Add fetches packages or modules, each given as PATH or PATH@VERSION.
func (w *Workspace) Add(ctx context.Context, queries ...string) error {
	folder, err := w.writeScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	arguments := append([]string{"get"}, queries...)
	for _, path := range slices.Sorted(maps.Keys(w.pinned)) {
		arguments = append(arguments, path+"@"+w.pinned[path])
	}
	if _, err := run(ctx, folder, "off", arguments...); err != nil {
		return err
	}
	goMod, err := os.ReadFile(filepath.Join(folder, "go.mod"))
	if err != nil {
		return err
	}
	file, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		return err
	}
	added := map[string]string{}
	for _, required := range file.Require {
		if added[required.Mod.Path] = required.Mod.Version; w.exceedsProject(required.Mod) {
			return w.project.conflict(strings.Join(queries, " "), required.Mod)
		}
	}
	w.goMod, w.added = goMod, added
	w.goSum, _ = os.ReadFile(filepath.Join(folder, "go.sum")) // absent if nothing is required
	return nil
}

// exceedsProject reports whether a version would displace the project's.
func (w *Workspace) exceedsProject(m module.Version) bool {
	return w.project != nil && w.project.versions[m.Path] != "" && semver.Compare(m.Version, w.project.versions[m.Path]) > 0
}

// writeScratch writes the scratch module to a new temporary folder.
func (w *Workspace) writeScratch() (string, error) {
	folder, err := os.MkdirTemp("", "gonabla-import-")
	if err != nil {
		return "", err
	}
	goMod := w.goMod
	if goMod == nil {
		goMod = fmt.Appendf(nil, "module gonabla.cells\n\ngo %s\n", oldestPatch)
	}
	err = errors.Join(os.WriteFile(filepath.Join(folder, "go.mod"), goMod, 0o600), os.WriteFile(filepath.Join(folder, "go.sum"), w.goSum, 0o600))
	if err != nil {
		_ = os.RemoveAll(folder)
	}
	return folder, err
}

// query runs a go command that only reads, in a place where both the project and the additions count.
func (w *Workspace) query(ctx context.Context, verb string, arguments ...string) ([]byte, error) {
	with := func(mode string) []string { return append([]string{verb, "-mod=" + mode}, arguments...) }
	if p := w.project; p != nil && len(w.added) == 0 {
		// A go.work needs a copy, since the go command adds to the go.work.sum beside it.
		if _, err := os.Stat(filepath.Join(p.folder, "vendor", "modules.txt")); err == nil {
			return run(ctx, p.folder, p.workFile, with("vendor")...)
		} else if p.work == nil {
			return run(ctx, p.folder, "off", with("readonly")...)
		}
	}
	folder, err := w.writeScratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	workFile := "off"
	if w.project != nil {
		if workFile, err = w.project.joinTo(folder); err != nil {
			return nil, err
		}
	}
	return run(ctx, folder, workFile, with("readonly")...)
}
