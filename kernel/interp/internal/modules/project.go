package modules

import (
	"cmp"
	"errors"
	"fmt"
	goversion "go/version"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// A project is the user's module, or their workspace of modules.
type project struct {
	folder string
	// workFile is a value for GOWORK. work is nil if that is "off".
	workFile string
	work     *modfile.WorkFile
	// members are the folders of the modules.
	members []string
	// versions has each module that the files name, with "" if it is a member or is replaced.
	versions  map[string]string
	goVersion string
	// text is that of all the files.
	text string
}

// findProject returns the project that the go command would find from a folder, or nil.
func findProject(folder string) (*project, error) {
	p := &project{workFile: cmp.Or(os.Getenv("GOWORK"), findUpward(folder, "go.work"), "off"), versions: map[string]string{}}
	if p.workFile == "off" {
		goMod := findUpward(folder, "go.mod")
		if goMod == "" {
			return nil, nil
		}
		p.folder = filepath.Dir(goMod)
		return p, p.addMember(p.folder)
	}
	data, err := os.ReadFile(p.workFile)
	if err != nil {
		return nil, err
	}
	if p.work, err = modfile.ParseWork(p.workFile, data, nil); err != nil {
		return nil, err
	}
	p.folder, p.text = filepath.Dir(p.workFile), string(data)
	p.noteReplaced(p.work.Replace)
	for _, use := range p.work.Use {
		err = errors.Join(err, p.addMember(p.absolute(use.Path)))
	}
	return p, err
}

func findUpward(folder, name string) string {
	for {
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil && !info.IsDir() {
			return filepath.Join(folder, name)
		}
		// The go command ignores one in the root of the temporary folder.
		if parent := filepath.Dir(folder); parent != folder && parent != filepath.Clean(os.TempDir()) {
			folder = parent
		} else {
			return ""
		}
	}
}

func (p *project) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.folder, path)
}

func (p *project) addMember(folder string) error {
	name := filepath.Join(folder, "go.mod")
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	file, err := modfile.Parse(name, data, nil)
	if err != nil {
		return err
	}
	if file.Module == nil {
		return fmt.Errorf("%s names no module", name)
	}
	p.members, p.text = append(p.members, folder), p.text+name+string(data)
	for _, required := range file.Require {
		if held, ok := p.versions[required.Mod.Path]; !ok || held != "" && semver.Compare(required.Mod.Version, held) > 0 {
			p.versions[required.Mod.Path] = required.Mod.Version
		}
	}
	p.versions[file.Module.Mod.Path] = ""
	p.noteReplaced(file.Replace)
	if file.Go != nil {
		p.goVersion = newer(p.goVersion, file.Go.Version)
	}
	return nil
}

func (p *project) noteReplaced(replacements []*modfile.Replace) {
	for _, r := range replacements {
		if r.Old.Version == "" || r.Old.Version == p.versions[r.Old.Path] {
			p.versions[r.Old.Path] = ""
		}
	}
}

func (p *project) has(modulePath string) bool {
	_, ok := p.versions[modulePath]
	return ok
}

// newer returns the later of two versions as go.mod writes them.
func newer(a, b string) string {
	if goversion.Compare("go"+a, "go"+b) < 0 {
		return b
	}
	return a
}

// conflict is the error for something wanted that needs another version than the project's.
func (p *project) conflict(wanted string, needed module.Version) error {
	return fmt.Errorf("%s needs %s, but the module in %s has %s; run \"go get %[2]s\" there, or choose another version with %%get PATH@VERSION",
		wanted, needed, p.folder, cmp.Or(p.versions[needed.Path], "its own copy"))
}

// joinTo writes a go.work for the project and the scratch module in a folder, and returns its name.
func (p *project) joinTo(scratch string) (string, error) {
	goMod, err := os.ReadFile(filepath.Join(scratch, "go.mod"))
	if err != nil {
		return "", err
	}
	file, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		return "", err
	}
	work := &modfile.WorkFile{Syntax: new(modfile.FileSyntax)}
	err = errors.Join(work.AddGoStmt(newer(file.Go.Version, p.goVersion)), work.AddUse(".", ""))
	for _, member := range p.members {
		err = errors.Join(err, work.AddUse(member, ""))
	}
	if p.work != nil {
		for _, r := range p.work.Replace {
			target := r.New.Path
			if r.New.Version == "" {
				target = p.absolute(target)
			}
			err = errors.Join(err, work.AddReplace(r.Old.Path, r.Old.Version, target, r.New.Version))
		}
		sums, _ := os.ReadFile(p.workFile + ".sum") // often absent
		err = errors.Join(err, os.WriteFile(filepath.Join(scratch, "go.work.sum"), sums, 0o600))
	}
	name := filepath.Join(scratch, "go.work")
	return name, errors.Join(err, os.WriteFile(name, modfile.Format(work.Syntax), 0o600))
}
