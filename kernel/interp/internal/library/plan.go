package library

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/build"
	goversion "go/version"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/modules"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Plan is the packages that are to be loaded, with their text.
type Plan struct {
	// Notes say which versions were taken.
	Notes []string

	library   *Library
	workspace modules.Workspace
	listed    map[string]*modules.Package
	roots     []string
	fetched   []string
	// order has the packages that run from source, each after those that it imports.
	order []*planned
	byID  map[string]*planned
}

type planned struct {
	listing *modules.Package
	// root is the import that led to it.
	root   string
	digest string
	// These are nil if the loaded package will do.
	files    []*syntax.Source
	embedded map[string]string
}

// An Error is why the import of a path failed.
type Error struct {
	Path string
	// Problems are set if source does not compile.
	Problems []syntax.Diagnostic
	Err      error
}

func (e *Error) Error() string {
	path, _, _ := strings.Cut(e.Path, " ")
	return fmt.Sprintf("cannot import %q: %v", path, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func (l *Library) newPlan() (*Plan, error) {
	p := &Plan{library: l, workspace: l.workspace}
	return p, p.workspace.Refresh()
}

// Import plans the loading of the paths that a cell imports, and fetches the modules that
// they need. It returns nil if there is nothing to do, and ignores the paths that are plainly wrong.
func (l *Library) Import(ctx context.Context, paths []string) (*Plan, error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return bindings.Has(path) && (catalog.Standard(path) || modules.Contains(catalog.Module, path))
	})
	if len(paths) == 0 {
		return nil, nil
	}
	p, err := l.newPlan()
	if err != nil {
		return nil, &Error{Path: paths[0], Err: err}
	}
	if paths = slices.DeleteFunc(paths, func(path string) bool { return !p.needsListing(path) }); len(paths) == 0 {
		return nil, nil
	}
	return p, p.fill(ctx, paths, false)
}

func (p *Plan) needsListing(path string) bool {
	provider := p.workspace.Provider(path)
	if old := p.library.loaded[path]; old != nil {
		return !old.isNamed || !old.isCurrent(p.workspace.Fingerprint(), map[*loaded]bool{})
	}
	switch {
	case usesBuiltIn(path, provider), module.CheckImportPath(path) != nil, strings.Contains(path, "..."), modules.Contains(catalog.Module, path):
		return false
	case !bindings.Public(path):
		return provider.Path != "" && provider.Version == ""
	case catalog.Standard(path):
		return provider.Path != "" || path == "testing/quick"
	}
	return true
}

// Reload plans the loading of every package whose files or version have changed.
func (l *Library) Reload(ctx context.Context) (*Plan, error) {
	p, err := l.newPlan()
	if err != nil {
		return nil, err
	}
	return p, p.fill(ctx, l.inUse(), false)
}

// inUse returns the loaded packages that cells have imported.
func (l *Library) inUse() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.loaded)), func(id string) bool { return !l.loaded[id].isNamed })
}

// Get is Reload after a module is pinned, by a query such as PATH@VERSION.
func (l *Library) Get(ctx context.Context, query string) (*Plan, error) {
	path, _, _ := strings.Cut(query, "@")
	if err := module.CheckImportPath(path); err != nil || catalog.Standard(path) || strings.ContainsAny(query, " \t") {
		return nil, errors.New("usage: %get PATH@VERSION, as in %get github.com/google/uuid@v1.6.0")
	}
	p, err := l.newPlan()
	if err != nil {
		return nil, err
	}
	pin, err := p.workspace.Pin(ctx, query)
	if err != nil {
		return nil, err
	}
	p.Notes = []string{"pinned " + pin.Path + " " + pin.Version}
	return p, p.fill(ctx, l.inUse(), false)
}

// WithTests returns the packages that have tests, among those that some import paths, folders or patterns such as ./... name.
func (l *Library) WithTests(ctx context.Context, patterns []string) (paths []string, err error) {
	p, err := l.newPlan()
	if err != nil {
		return nil, err
	}
	absolute := slices.Clone(patterns)
	for i, pattern := range patterns {
		if build.IsLocalImport(filepath.ToSlash(pattern)) {
			if absolute[i], err = filepath.Abs(pattern); err != nil {
				return nil, err
			}
		}
	}
	listed, err := p.workspace.List(ctx, absolute, true)
	for id, listing := range listed {
		if listing.Error != nil && (slices.Contains(absolute, id) || slices.Contains(absolute, listing.Dir)) {
			return nil, errors.New(listing.Error.Err)
		}
		if listing.ForTest != "" {
			paths = append(paths, listing.ForTest)
		}
	}
	if err == nil && paths == nil {
		err = errors.New("there are no tests in " + strings.Join(patterns, " "))
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// Tests plans the loading of the tests of a package that WithTests has returned.
func (l *Library) Tests(ctx context.Context, path string) (*Plan, error) {
	p, err := l.newPlan()
	if err != nil {
		return nil, err
	}
	return p, p.fill(ctx, []string{path}, true)
}

// TestFolder returns where the tests that were planned are to run.
func (p *Plan) TestFolder() string { return p.listed[p.roots[0]].Dir }

// fill lists the paths, and reads the packages that are new or have changed.
func (p *Plan) fill(ctx context.Context, paths []string, tests bool) (err error) {
	for len(paths) > 0 {
		if err := p.list(ctx, paths, tests); err != nil {
			return blame(paths[0], err)
		}
		if p.roots = paths; tests {
			if p.roots, err = p.testRoots(paths[0]); err != nil {
				return err
			}
			p.roots = append(p.roots, paths[1:]...)
		}
		p.order, p.byID = nil, map[string]*planned{}
		for _, root := range p.roots {
			if err := p.visit(root, root); err != nil {
				return blame(root, err)
			}
		}
		// What imports a changed package must be checked again too.
		more := slices.DeleteFunc(p.library.inUse(), func(id string) bool {
			return p.byID[id] != nil || !p.affects(p.library.loaded[id], map[*loaded]bool{})
		})
		if len(more) == 0 {
			break
		}
		paths = append(paths, more...)
	}
	return nil
}

func blame(path string, err error) error {
	if _, ok := errors.AsType[*Error](err); ok {
		return err
	}
	return &Error{Path: path, Err: err}
}

// affects reports whether the plan replaces a loaded package, or one that it imports.
func (p *Plan) affects(old *loaded, seen map[*loaded]bool) bool {
	if seen[old] {
		return false
	}
	seen[old] = true
	next := p.byID[old.listing.ImportPath]
	return next != nil && next.files != nil || slices.ContainsFunc(old.imports, func(imported *loaded) bool { return p.affects(imported, seen) })
}

// list asks the go command about the paths, after it has fetched those that no module provides yet.
func (p *Plan) list(ctx context.Context, paths []string, tests bool) (err error) {
	for _, path := range paths {
		if tests || catalog.Standard(path) || p.workspace.Provider(path).Path != "" {
			continue
		}
		if err := p.fetch(ctx, path); err != nil {
			return err
		}
	}
	if p.listed, err = p.workspace.List(ctx, paths, tests); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(p.listed)) {
		if tests || !p.listed[path].IsUnprovided() || catalog.Standard(path) {
			continue
		}
		provider := p.workspace.Provider(path)
		if provider.Path != "" && provider.Version == "" {
			return fmt.Errorf("there is no package %s: the module has no Go files in .%s", path, strings.TrimPrefix(path, provider.Path))
		}
		// The user's own packages may import what their go.mod lacks. And a module may lie within
		// the path of another, as cloud.google.com/go/storage does.
		if !slices.Contains(p.fetched, path) && (provider.Path == "" || slices.Contains(paths, path)) {
			if err := p.fetch(ctx, path); err != nil {
				return err
			}
			return p.list(ctx, paths, tests)
		}
	}
	// Where nobody has chosen an older version, the compiled one is quicker, and has the cells' types.
	for _, listing := range p.listed {
		needed, builtIn := providerOf(listing), builtInModule(listing.Path())
		if needed.Path == builtIn.Path && semver.Compare(needed.Version, builtIn.Version) < 0 && !p.workspace.IsChosen(needed.Path) {
			if p.workspace.Add(ctx, builtIn.String()) == nil {
				return p.list(ctx, paths, tests)
			}
		}
	}
	return ctx.Err()
}

func (p *Plan) fetch(ctx context.Context, path string) error {
	query := path
	if builtIn := builtInModule(path); builtIn.Version != "" {
		query += "@" + builtIn.Version
	}
	if err := p.workspace.Add(ctx, query); err != nil {
		return &Error{Path: path, Err: err}
	}
	p.fetched = append(p.fetched, path)
	taken := p.workspace.Provider(path)
	p.Notes = append(p.Notes, fmt.Sprintf("using %s %s; to keep to it, put before the import: %%get %[1]s@%[2]s", taken.Path, taken.Version))
	return nil
}

// testRoots returns the variants of a listed package that hold its tests.
func (p *Plan) testRoots(path string) (roots []string, err error) {
	for _, id := range slices.Sorted(maps.Keys(p.listed)) {
		if listing := p.listed[id]; listing.ForTest == path && listing.Dir == p.listed[path].Dir {
			roots = append(roots, id)
		}
	}
	if roots == nil {
		return nil, errors.New(path + " has no tests")
	}
	return roots, nil
}

// visit plans a package after all that it imports.
func (p *Plan) visit(id, root string) error {
	listing := p.listed[id]
	if listing == nil {
		return fmt.Errorf("the go command knows no package %s", id)
	}
	if next := p.byID[id]; next != nil && !slices.Contains(p.order, next) {
		return fmt.Errorf("import cycle not allowed: %s imports itself", id)
	} else if next != nil || usesBuiltIn(id, providerOf(listing)) {
		return nil
	}
	next := &planned{listing: listing, root: root}
	p.byID[id] = next
	if err := refuseListing(listing, root); err != nil {
		return err
	}
	old := p.library.loaded[id]
	isStale := old == nil || old.Unready != nil || listing.ForTest != ""
	for _, imported := range listing.Imports {
		if err := p.visit(imported, root); err != nil {
			return err
		}
		dependency := p.byID[imported]
		isStale = isStale || dependency != nil && (dependency.files != nil || !slices.Contains(old.imports, p.library.loaded[imported]))
	}
	p.order = append(p.order, next)
	if !isStale && !listing.IsEditable() && old.listing.Dir == listing.Dir && slices.Equal(old.listing.GoFiles, listing.GoFiles) {
		return nil
	}
	if err := next.read(); err != nil {
		return err
	}
	if !isStale && next.digest == old.digest {
		next.files, next.embedded = nil, nil
	}
	return nil
}

// refuseListing says why a package cannot run from source, if its listing shows that.
func refuseListing(listing *modules.Package, root string) error {
	path := listing.Path()
	switch m := listing.Module; {
	case listing.NeedsCgo:
		return needsBuild(path, root, "it needs cgo")
	case modules.Contains(catalog.Module, path):
		return needsBuild(path, root, "it is a part of gonabla that cells do not have")
	case listing.Error != nil:
		return errors.New(listing.Error.Err)
	case m == nil && path != "testing/quick":
		return needsBuild(path, root, "it is left out of gonabla's standard library")
	case listing.Name == "main" && listing.ForTest == "":
		return errors.New(path + " is a program, and not a package that can be imported")
	case m != nil && goversion.Compare(goversion.Lang("go"+m.GoVersion), goversion.Lang(runtime.Version())) > 0:
		return fmt.Errorf("%s needs Go %s, and this gonabla was built with %s; choose an older version with %%get, or install gonabla with the newer Go", m.Path, m.GoVersion, runtime.Version())
	}
	return nil
}

func needsBuild(path, root, reason string) error {
	root, _, _ = strings.Cut(root, " ")
	return fmt.Errorf("package %s cannot run from source, since %s; to compile it in, run: gonabla build --with %s", path, reason, root)
}

// read takes the package's files as they are now.
func (next *planned) read() error {
	digest := sha256.New()
	text := func(name string) (string, error) {
		data, err := os.ReadFile(filepath.Join(next.listing.Dir, name))
		if next.listing.IsEditable() {
			fmt.Fprintf(digest, "%s %d %s", name, len(data), data)
		}
		return string(data), err
	}
	next.files, next.embedded = []*syntax.Source{}, map[string]string{}
	for _, name := range next.listing.GoFiles {
		contents, err := text(name)
		if err != nil {
			return err
		}
		next.files = append(next.files, &syntax.Source{Name: filepath.Join(next.listing.Dir, name), Text: contents})
	}
	for _, name := range next.listing.EmbedFiles {
		contents, err := text(name)
		if err != nil {
			return err
		}
		next.embedded[filepath.ToSlash(name)] = contents
	}
	next.digest = fmt.Sprintf("%s %s %x", next.listing.Dir, next.listing.GoFiles, digest.Sum(nil))
	return nil
}
