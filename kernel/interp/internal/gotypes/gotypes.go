// Package gotypes does what go/types and go/ssa have no API for. It is the only
// code that depends on how they work inside: it finds five private fields by name,
// and [Verify] tries each function out before the first cell runs.
package gotypes

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"sync"
	"time"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/internal/abi"
)

// Bind makes name mean obj in a scope, whatever obj's own name is. That is how a
// cell's Net can mean the type that was declared as Net·7.
func Bind(scope *types.Scope, name string, obj types.Object) {
	if obj == nil {
		return
	}
	if obj.Name() == name && obj.Parent() != nil {
		scope.Insert(obj)
		return
	}
	// Insert files an object under its name, so obj takes that name for a moment.
	switch obj := obj.(type) {
	case *types.Var:
		insertAs(scope, obj, types.NewVar(token.NoPos, nil, name, nil))
	case *types.Const:
		insertAs(scope, obj, types.NewConst(token.NoPos, nil, name, nil, nil))
	case *types.TypeName:
		insertAs(scope, obj, types.NewTypeName(token.NoPos, nil, name, nil))
	case *types.Func:
		insertAs(scope, obj, types.NewFunc(token.NoPos, nil, name, nil))
	default: // an import, which has the name already
		scope.Insert(obj)
	}
}

func insertAs[T any](scope *types.Scope, obj, renamed *T) {
	saved := *obj
	*obj = *renamed
	scope.Insert(any(obj).(types.Object))
	*obj = saved
}

// privateField panics if there is no such field, or it is not a T.
func privateField[T any](structure any, name string) *T {
	field := reflect.ValueOf(structure).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*T)
}

// ForgetErrors has the checker go on as if it had found nothing wrong. After any
// error, even an unused variable, it skips its test for generics that instantiate
// themselves for ever.
func ForgetErrors(checker *types.Checker) { *privateField[error](checker, "firstErr") = nil }

// ContextOf returns where a program records the generics that it instantiates.
func ContextOf(program *ssa.Program) *types.Context {
	return *privateField[*types.Context](program, "ctxt")
}

// LimitInstances runs work, which records its instances of generics in context, and
// reports whether they stayed within a count, and a size in bytes when written out.
//
// Neither go/types nor go/ssa can be cancelled. So a timer watches the context, and
// past a limit it removes a map that both write to. Their next instantiation then
// panics, and is recovered here.
func LimitInstances(context *types.Context, maxCount, maxBytes int, work func()) (within bool) {
	const period = 10 * time.Millisecond
	exceeds := func() bool {
		instances, bytes := reflect.ValueOf(context).Elem().FieldByName("typeMap"), 0
		for text := range instances.Seq() {
			bytes += text.Len()
		}
		return instances.Len() > maxCount || bytes > maxBytes
	}
	lock := privateField[sync.Mutex](context, "mu")
	origins := privateField[map[types.Type]int](context, "originIDs")
	stopped, ended := false, false
	var timer *time.Timer
	lock.Lock()
	timer = time.AfterFunc(period, func() {
		lock.Lock()
		defer lock.Unlock()
		if ended {
			return
		}
		if stopped = exceeds(); stopped {
			*origins = nil
		} else {
			timer.Reset(period)
		}
	})
	lock.Unlock()
	defer func() {
		lock.Lock()
		defer lock.Unlock()
		timer.Stop()
		if ended = true; stopped {
			_ = recover()
		}
		within = !exceeds()
	}()
	work()
	return
}

// Verify returns an *abi.UnknownGoError unless this package works with the go/types
// and go/ssa that it was built with.
func Verify() error {
	return abi.Check("type checker", func() bool {
		files := token.NewFileSet()
		// The variable is unused, and the function instantiates itself for ever.
		file, _ := parser.ParseFile(files, "", `package p; type box[T any] struct{}; var _ box[renamed]
			func grow[T any]() { unused := 0; grow[*T]() }`, parser.SkipObjectResolution)
		pkg, context := types.NewPackage("p", "p"), types.NewContext()
		Bind(pkg.Scope(), "renamed", types.NewTypeName(token.NoPos, pkg, "original", types.Typ[types.Int]))
		var checker *types.Checker
		var problems []error
		checker = types.NewChecker(&types.Config{Context: context, Error: func(err error) {
			problems = append(problems, err)
			ForgetErrors(checker)
		}}, files, pkg, nil)
		_ = checker.Files([]*ast.File{file}) // the errors are collected above
		first, _ := errors.AsType[types.Error](problems[0])

		noticesSize := !LimitInstances(context, 100, 1, func() {})
		*privateField[map[types.Type]int](context, "originIDs") = nil
		return first.Soft && len(problems) > 1 && noticesSize && ContextOf(ssa.NewProgram(files, 0)) != nil &&
			panics(func() {
				_, _ = types.Instantiate(context, pkg.Scope().Lookup("box").Type(), []types.Type{types.Typ[types.Bool]}, false)
			})
	})
}

func panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}
