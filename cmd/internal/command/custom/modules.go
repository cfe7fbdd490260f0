package custom

import (
	"errors"
	"fmt"
	"go/build"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/gonabla/gonabla/internal/version"
)

// A localModule is a module in a folder.
type localModule struct {
	dir  string
	file *modfile.File
}

func (m localModule) path() string { return m.file.Module.Mod.Path }

// findModule returns the module that dir is in.
func findModule(dir string) (localModule, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return localModule{}, err
	}
	if _, err := os.Stat(dir); err != nil {
		return localModule{}, err
	}
	for root := dir; ; root = filepath.Dir(root) {
		name := filepath.Join(root, "go.mod")
		if data, err := os.ReadFile(name); err == nil {
			file, err := modfile.Parse(name, data, nil)
			if err == nil && file.Module == nil {
				err = fmt.Errorf("%s names no module", name)
			}
			return localModule{root, file}, err
		}
		if root == filepath.Dir(root) {
			return localModule{}, fmt.Errorf("%s is in no Go module; run `go mod init NAME` there", dir)
		}
	}
}

// requireGonabla starts the workspace's go.mod. The source is the clone that the
// user named or is in, or else the one that this program was built from.
func (w workspace) requireGonabla(source string) error {
	if _, err := w.goCommand("mod", "init", modulePath); err != nil {
		return err
	}
	candidates := []string{source}
	if source == "" {
		_, thisFile, _, _ := runtime.Caller(0)
		candidates = []string{".", filepath.Dir(thisFile)}
	}
	for _, dir := range candidates {
		if m, err := findModule(dir); err == nil && m.path() == version.Module {
			sums, err := os.ReadFile(filepath.Join(m.dir, "go.sum"))
			if err != nil {
				return err
			}
			return errors.Join(w.write("go.sum", sums), w.requireLocal(m))
		}
	}
	if source != "" {
		return fmt.Errorf("--source %s is not a clone of gonabla", source)
	}
	const notFound = "gonabla's source was not found; run this in a clone, or name one with --source DIR"
	if version.String() == version.Devel { // no proxy has such a version
		return errors.New(notFound)
	}
	if _, err := w.goCommand("get", version.Module+"@"+version.String()); err != nil {
		return fmt.Errorf("%s\n%w", notFound, err)
	}
	return nil
}

func isFolder(wanted string) bool {
	return build.IsLocalImport(filepath.ToSlash(wanted)) || filepath.IsAbs(wanted)
}

// requireFolder adds the module that a folder is in, and returns the folder's
// import path.
func (w workspace) requireFolder(folder string) (pattern string, err error) {
	folder, recursive := strings.CutSuffix(filepath.ToSlash(folder), "/...")
	if folder, err = filepath.Abs(folder); err != nil {
		return "", err
	}
	m, err := findModule(folder)
	if err != nil {
		return "", err
	}
	inside, err := filepath.Rel(m.dir, folder)
	if err != nil {
		return "", err
	}
	if pattern = path.Join(m.path(), filepath.ToSlash(inside)); recursive {
		pattern += "/..."
	}
	return pattern, w.requireLocal(m)
}

// requireLocal adds a module from its folder. Its replacements come too, since
// the go command heeds only those of the main module.
func (w workspace) requireLocal(m localModule) error {
	data, err := os.ReadFile(filepath.Join(w.dir, "go.mod"))
	if err != nil {
		return err
	}
	file, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		return err
	}
	_, major, _ := module.SplitPathVersion(m.path())
	unreleased := module.ZeroPseudoVersion(module.PathMajorPrefix(major))
	err = errors.Join(file.AddRequire(m.path(), unreleased), file.AddReplace(m.path(), "", m.dir, ""))
	for _, r := range m.file.Replace {
		target := r.New.Path
		if r.New.Version == "" && !filepath.IsAbs(target) {
			target = filepath.Join(m.dir, target)
		}
		if r.Old.Path != version.Module {
			err = errors.Join(err, file.AddReplace(r.Old.Path, r.Old.Version, target, r.New.Version))
		}
	}
	if err != nil {
		return err
	}
	if data, err = file.Format(); err != nil {
		return err
	}
	return w.write("go.mod", data)
}
