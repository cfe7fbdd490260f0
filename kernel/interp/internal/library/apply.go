package library

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A Change is what a Plan has done.
type Change struct {
	// Loaded are the new packages, in the order in which to initialise them. Until then they are Unready.
	Loaded []*source.Package
	// Replaced are the older versions of some of them.
	Replaced []*source.Package
	// Tests are those of Loaded that hold the tests that were asked for.
	Tests []*source.Package
}

// Apply checks the packages, and if all are right, puts them in the library.
func (p *Plan) Apply(ctx context.Context) (*Change, error) {
	// Nearly all that a check allocates is kept, so collecting meanwhile would only slow it.
	// The memory limit still holds.
	percent := debug.SetGCPercent(-1)
	checked, err := p.checkAll(ctx)
	debug.SetGCPercent(percent)
	if err != nil {
		return nil, err
	}
	l := p.library
	current := func(id string) *loaded { return cmp.Or(checked[id], l.loaded[id]) }
	change := new(Change)
	for _, next := range p.order {
		id := next.listing.ImportPath
		if pkg, old := checked[id], l.loaded[id]; pkg != nil {
			pkg.Register()
			change.Loaded = append(change.Loaded, pkg.Package)
			if old != nil && next.listing.ForTest == "" {
				pkg.Replace(old.Package, new(typemap.Keys).Of)
				change.Replaced, pkg.isNamed = append(change.Replaced, old.Package), old.isNamed
			}
			if next.listing.ForTest != "" && slices.Contains(p.roots, id) {
				change.Tests = append(change.Tests, pkg.Package)
			}
		}
		current(id).versions = p.workspace.Fingerprint()
		current(id).isNamed = current(id).isNamed || next.listing.ForTest == "" && slices.Contains(p.roots, id)
	}
	if l.workspace = p.workspace; l.loaded == nil {
		l.loaded = map[string]*loaded{}
	}
	maps.Copy(l.loaded, checked)
	return change, nil
}

// checkAll checks the packages side by side, each as soon as those that it imports are done.
func (p *Plan) checkAll(ctx context.Context) (map[string]*loaded, error) {
	builtIn := map[string]*types.Package{}
	for _, next := range p.order {
		for _, id := range next.listing.Imports {
			if next.files != nil && p.byID[id] == nil {
				var err error
				if builtIn[id], err = bindings.Import(id); err != nil {
					return nil, blame(next.root, err)
				}
			}
		}
	}
	results := map[string]func() (*loaded, error){}
	for _, next := range p.order {
		results[next.listing.ImportPath] = sync.OnceValues(func() (*loaded, error) {
			if next.files == nil {
				return p.library.loaded[next.listing.ImportPath], nil
			}
			parsed, pkg, imports := next.parse(), &loaded{listing: next.listing, digest: next.digest}, maps.Clone(builtIn)
			for _, id := range next.listing.Imports {
				if results[id] != nil {
					imported, err := results[id]()
					if err != nil {
						return nil, err
					}
					pkg.imports, imports[id] = append(pkg.imports, imported), imported.Types
				}
			}
			err := ctx.Err()
			if err == nil {
				pkg.Package, err = next.check(parsed, imports)
			}
			return pkg, err
		})
	}
	var checks sync.WaitGroup
	for _, result := range results {
		checks.Go(func() { _, _ = result() }) // they are read below
	}
	checks.Wait()
	checked := map[string]*loaded{}
	for _, next := range p.order {
		pkg, err := results[next.listing.ImportPath]()
		if err != nil {
			return nil, blame(next.root, err)
		}
		if next.files != nil {
			checked[next.listing.ImportPath] = pkg
		}
	}
	return checked, nil
}

// A parse is a package's files, or their syntax errors.
type parse struct {
	files    []*ast.File
	problems []syntax.Diagnostic
}

func (next *planned) parse() (result parse) {
	files, problems := make([]*ast.File, len(next.files)), make([]*syntax.Diagnostic, len(next.files))
	var parsers sync.WaitGroup
	for i, text := range next.files {
		parsers.Go(func() { files[i], problems[i] = source.Parse(text) })
	}
	parsers.Wait()
	for _, problem := range problems {
		if problem != nil {
			result.problems = append(result.problems, *problem)
		}
	}
	result.files = files
	return result
}

// check type-checks a package, and reads its directives.
func (next *planned) check(parsed parse, imports map[string]*types.Package) (*source.Package, error) {
	path, goVersion := next.listing.Path(), ""
	if m := next.listing.Module; m != nil {
		goVersion = "go" + cmp.Or(m.GoVersion, "1.16") // as the go command assumes
	}
	fail := func(problems []syntax.Diagnostic) error {
		return &Error{Path: next.root, Problems: problems, Err: errors.New("package " + path + " does not compile")}
	}
	if parsed.problems != nil {
		return nil, fail(parsed.problems)
	}
	pkg, typeErrors := source.Check(path, goVersion, parsed.files, source.Interpreted, func(path string) (*types.Package, error) {
		if imported := imports[next.listing.Resolve(path)]; imported != nil {
			return imported, nil
		}
		return nil, errors.New("the file changed while it was read; import the package again")
	})
	if typeErrors != nil {
		var problems []syntax.Diagnostic
		for _, err := range typeErrors {
			problems = append(problems, source.Diagnostic(err.Pos, err.Msg))
		}
		if next.listing.HasCgo {
			return nil, needsBuild(path, next.root, "it does not compile without cgo")
		}
		return nil, fail(problems)
	}
	pkg.Editable, pkg.Unready = next.listing.IsEditable(), fmt.Errorf("package %s is not initialised; import it again", path)
	if reason := substitute(pkg); reason != "" {
		return nil, needsBuild(path, next.root, reason)
	}
	return pkg, embedFiles(pkg, next.embedded)
}
