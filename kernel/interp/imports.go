package interp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/library"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// loadImports loads and initialises the packages that a cell imports from source.
func (e *Engine) loadImports(ctx context.Context, cell *syntax.Source) *Error {
	imports := syntax.ImportPaths(cell.Text)
	paths := make([]string, len(imports))
	for i, imported := range imports {
		paths[i] = imported.Path
	}
	plan, err := e.session.Library.Import(ctx, paths)
	if plan == nil && err == nil {
		return nil
	}
	_, failure := e.load(ctx, plan, err, func(path string) syntax.Diagnostic {
		return syntax.Diagnostic{Source: cell, Offset: imports[max(slices.Index(paths, path), 0)].Offset}
	})
	return failure
}

// load carries out a plan, or reports the error of making it. place, if set, says where a path is imported.
func (e *Engine) load(ctx context.Context, plan *library.Plan, err error, place func(path string) syntax.Diagnostic) (*library.Change, *Error) {
	var change *library.Change
	if err == nil {
		withTypes(func() {
			if change, err = plan.Apply(ctx); err == nil && change.Replaced != nil {
				err = e.session.Reloaded(change.Replaced)
			}
		})
	}
	if err != nil {
		return nil, loadError(ctx, err, place)
	}
	for _, note := range plan.Notes {
		fmt.Fprintln(os.Stderr, note)
	}
	var reloaded []string
	for _, old := range change.Replaced {
		reloaded = append(reloaded, old.Types.Path())
	}
	if reloaded != nil {
		fmt.Fprintln(os.Stderr, "reloaded", strings.Join(reloaded, ", "))
	}
	for _, pkg := range change.Loaded {
		if failure := e.initialise(ctx, pkg); failure != nil {
			return nil, failure
		}
	}
	withTypes(e.session.Initialised)
	return change, nil
}

func withTypes(f func()) {
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	f()
}

func loadError(ctx context.Context, err error, place func(path string) syntax.Diagnostic) *Error {
	if ctx.Err() != nil {
		return newError(interruptedName, "the import was interrupted")
	}
	failed, ok := errors.AsType[*library.Error](err)
	if !ok || place == nil && failed.Problems == nil {
		return newError(magicErrorName, err.Error())
	}
	var problem syntax.Diagnostic
	if place != nil {
		problem = place(failed.Path)
	}
	problem.Message = failed.Error()
	return compileError(append([]syntax.Diagnostic{problem}, failed.Problems...))
}

// initialise runs a package's initialisers as a cell of their own, so that the goroutines
// which they start outlive an interrupt of any other.
func (e *Engine) initialise(ctx context.Context, pkg *source.Package) (failure *Error) {
	var body func()
	var err error
	withTypes(func() {
		pkg.Unready = nil
		body, err = e.session.Initialiser(pkg)
	})
	if err != nil {
		failure = newError(refusedName, err.Error())
	} else {
		failure = e.newExecution().run(ctx, body)
	}
	if failure != nil {
		failure.Message += " (while " + pkg.Types.Path() + " was initialised)"
		withTypes(func() {
			pkg.Unready = fmt.Errorf("the initialisation of %s did not finish; import it again", pkg.Types.Path())
			_ = e.session.Reloaded(nil) // with nothing replaced, it cannot fail
		})
	}
	return failure
}

func get(e *Engine, ctx context.Context, query string, _ int) Result {
	plan, err := e.session.Library.Get(ctx, query)
	_, failure := e.load(ctx, plan, err, nil)
	return Result{Err: failure}
}

func reload(e *Engine, ctx context.Context, _ string, _ int) Result {
	plan, err := e.session.Library.Reload(ctx)
	change, failure := e.load(ctx, plan, err, nil)
	if failure == nil && change.Loaded == nil {
		fmt.Fprintln(os.Stderr, "no imported package has changed")
	}
	return Result{Err: failure}
}
