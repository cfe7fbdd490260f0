package session

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"sync"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/internal/abi"
)

// go/types and go/ssa have no way to do these things, so this file, and no other,
// reaches into their fields. It finds them by name, and Verify tries each out.

// privateField panics if there is no such field, or it is not a T.
func privateField[T any](structure any, name string) *T {
	field := reflect.ValueOf(structure).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*T)
}

// bind makes name mean obj in a scope, whatever obj's own name is.
func bind(scope *types.Scope, name string, obj types.Object) {
	elements := privateField[map[string]types.Object](scope, "elems")
	if *elements == nil {
		*elements = map[string]types.Object{}
	}
	(*elements)[name] = obj
}

// forgetErrors has the checker go on as if it had found nothing wrong. After an
// error it skips its test for generics that instantiate themselves for ever.
func forgetErrors(checker *types.Checker) { *privateField[error](checker, "firstErr") = nil }

// contextOf returns where a program records the generics that it instantiates.
func contextOf(program *ssa.Program) *types.Context {
	return *privateField[*types.Context](program, "ctxt")
}

// lockOf returns the lock to hold for instancesIn and stopInstantiating.
func lockOf(context *types.Context) *sync.Mutex { return privateField[sync.Mutex](context, "mu") }

// instancesIn counts the instances of generics, and the bytes of their descriptions.
func instancesIn(context *types.Context) (count, bytes int) {
	byText := reflect.ValueOf(context).Elem().FieldByName("typeMap")
	for text := range byText.Seq() {
		bytes += text.Len()
	}
	return byText.Len(), bytes
}

// stopInstantiating makes the next instantiation panic, since neither go/types nor
// go/ssa can be cancelled. Both number each generic in the map that this removes.
func stopInstantiating(context *types.Context) {
	*privateField[map[types.Type]int](context, "originIDs") = nil
}

// Verify returns an *abi.UnknownGoError unless the private fields of the type
// checker do what this package needs of them.
func Verify() error {
	return abi.Check("type checker", func() bool {
		files := token.NewFileSet()
		// The variable is unused, and the function instantiates itself for ever.
		file, _ := parser.ParseFile(files, "", `package p; type box[T any] struct{}; var _ box[renamed]
			func grow[T any]() { unused := 0; grow[*T]() }`, parser.SkipObjectResolution)
		pkg, context := types.NewPackage("p", "p"), types.NewContext()
		bind(pkg.Scope(), "renamed", types.NewTypeName(token.NoPos, pkg, "original", types.Typ[types.Int]))
		var checker *types.Checker
		var problems []error
		checker = types.NewChecker(&types.Config{Context: context, Error: func(err error) {
			problems = append(problems, err)
			forgetErrors(checker)
		}}, files, pkg, nil)
		_ = checker.Files([]*ast.File{file}) // the errors are collected above
		first, _ := errors.AsType[types.Error](problems[0])

		lockOf(context).Lock()
		count, bytes := instancesIn(context)
		stopInstantiating(context)
		lockOf(context).Unlock()
		return first.Soft && len(problems) > 1 && count > 0 && bytes > 0 && contextOf(ssa.NewProgram(files, 0)) != nil &&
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
