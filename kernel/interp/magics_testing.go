package interp

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/doc"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A suite is what one %test or %bench runs.
type suite struct {
	tests      []testing.InternalTest
	benchmarks []testing.InternalBenchmark
	fuzzTests  []testing.InternalFuzzTarget
	examples   []testing.InternalExample
	main       func(*testing.M)
	malformed  []string

	// onlyBenchmarks is set for %bench, and mayBeEmpty for one package of several.
	onlyBenchmarks, mayBeEmpty bool
}

// isTestName applies the go command's rule: TestX and Test_x are tests, and Testify is not.
func isTestName(name string) bool {
	return slices.ContainsFunc([]string{"Test", "Benchmark", "Fuzz"}, func(prefix string) bool {
		rest, ok := strings.CutPrefix(name, prefix)
		first, _ := utf8.DecodeRuneInString(rest)
		return ok && !unicode.IsLower(first)
	})
}

// add takes a function that has a test's name, if it has the signature too. One that neither
// takes nor gives any data of its own is a test with a slip in it, and any other is a helper.
func (s *suite) add(name string, function any) {
	switch f := function.(type) {
	case func(*testing.T):
		s.tests = append(s.tests, testing.InternalTest{Name: name, F: machine.Guarded(f)})
	case func(*testing.B):
		s.benchmarks = append(s.benchmarks, testing.InternalBenchmark{Name: name, F: machine.Guarded(f)})
	case func(*testing.F):
		s.fuzzTests = append(s.fuzzTests, testing.InternalFuzzTarget{Name: name, Fn: machine.Guarded(f)})
	case func(*testing.M):
		s.main = f
	default:
		t := reflect.TypeOf(f)
		if t.NumIn()+t.NumOut() == 0 || t.NumIn() == 1 && strings.Contains(t.In(0).String(), "testing.") {
			s.malformed = append(s.malformed, name)
		}
	}
}

func runTests(e *Engine, ctx context.Context, cell *syntax.Source, argument string) Result {
	return e.test(ctx, cell, strings.Fields(argument), false)
}

func runBenchmarks(e *Engine, ctx context.Context, cell *syntax.Source, argument string) Result {
	return e.test(ctx, cell, append([]string{"-run=^$", "-bench=."}, strings.Fields(argument)...), true)
}

// test runs the tests of the packages that the arguments name, or else those of cells.
func (e *Engine) test(ctx context.Context, cell *syntax.Source, arguments []string, onlyBenchmarks bool) Result {
	// Package testing reads its flags from flag.CommandLine, where tests may define more.
	defer func(users *flag.FlagSet) { flag.CommandLine = users }(flag.CommandLine)
	patterns, err := useTestFlags(arguments)
	if err != nil {
		return magicResult(err)
	}
	s := suite{onlyBenchmarks: onlyBenchmarks}
	if len(patterns) == 0 {
		failure := e.findCellTests(ctx, cell, &s)
		if failure == nil {
			failure = e.runSuite(ctx, &s)
		}
		return Result{Err: failure}
	}

	// Cells are to run the code that the tests have seen.
	plan, err := e.session.Library.Reload(ctx)
	if _, failure := e.load(ctx, plan, err, nil); failure != nil {
		return Result{Err: failure}
	}
	paths, err := e.session.Library.WithTests(ctx, patterns)
	if err != nil {
		return Result{Err: loadError(ctx, err, nil)}
	}
	if len(paths) == 1 {
		return Result{Err: e.testPackage(ctx, paths[0], s)}
	}

	// As under go test, each package has a line, and one that fails does not stop the others.
	var failed []string
	s.mayBeEmpty = true
	for _, path := range paths {
		_, _ = useTestFlags(arguments) // they were right above; this drops the flags that the last package defined
		switch failure := e.testPackage(ctx, path, s); {
		case failure == nil:
			fmt.Println("ok  ", path)
		case failure.Interrupted:
			return Result{Err: failure}
		default:
			if failure.Name != testFailedName {
				fmt.Println(strings.Join(failure.Traceback(false), "\n"))
			}
			fmt.Println("FAIL", path)
			failed = append(failed, path)
		}
	}
	if failed != nil {
		return Result{Err: newError(testFailedName, "the tests of "+strings.Join(failed, ", ")+" have failed")}
	}
	return Result{}
}

func (e *Engine) runSuite(ctx context.Context, s *suite) *Error {
	switch {
	case s.malformed != nil:
		return newError(magicErrorName, "wrong signature for "+strings.Join(s.malformed, ", ")+"; a test is func TestName(t *testing.T), and a benchmark is func BenchmarkName(b *testing.B)")
	case s.mayBeEmpty:
	case s.onlyBenchmarks && s.benchmarks == nil:
		return newError(magicErrorName, "there is no benchmark; declare one as func BenchmarkName(b *testing.B)")
	case len(s.tests)+len(s.benchmarks)+len(s.fuzzTests)+len(s.examples) == 0:
		return newError(magicErrorName, "there is no test; declare one as func TestName(t *testing.T)")
	}
	status := 0
	failure := e.newExecution().run(ctx, func() {
		if m := machine.NewTestMain(s.tests, s.benchmarks, s.fuzzTests, s.examples); s.main == nil {
			status = m.Run()
		} else {
			s.main(m)
			status = int(reflect.ValueOf(m).Elem().FieldByName("exitCode").Int()) // as go test reads it
		}
	})
	if panicked := machine.TakeTestPanic(); panicked != nil && e.lastPanic == nil {
		e.lastPanic = failureError(panicked)
	}
	if failure != nil && failure.Name == exitName && s.main != nil {
		failure, status = nil, failure.ExitCode
	}
	if failure == nil && status != 0 {
		failure = newError(testFailedName, "a test has failed")
	}
	return failure
}

// testingFlags are those of package testing, which can define them only once.
var testingFlags = sync.OnceValue(func() *flag.FlagSet {
	defer func(users *flag.FlagSet) { flag.CommandLine = users }(flag.CommandLine)
	if flag.Lookup("test.run") != nil {
		return flag.CommandLine
	}
	flag.CommandLine = flag.NewFlagSet("", flag.ContinueOnError)
	testing.Init()
	return flag.CommandLine
})

// useTestFlags makes a flag.CommandLine from the arguments, and returns those that are not flags.
func useTestFlags(arguments []string) (rest []string, err error) {
	allowed, parsed := flag.NewFlagSet("", flag.ContinueOnError), flag.NewFlagSet("test", flag.ContinueOnError)
	allowed.SetOutput(io.Discard)
	names := []string{"run", "skip", "v", "short", "count", "bench", "benchtime", "benchmem"}
	testingFlags().VisitAll(func(f *flag.Flag) {
		name, ok := strings.CutPrefix(f.Name, "test.")
		if ok {
			parsed.Var(f.Value, f.Name, f.Usage)
		}
		if ok && slices.Contains(names, name) {
			err = errors.Join(err, f.Value.Set(f.DefValue))
			allowed.Var(f.Value, name, f.Usage)
			allowed.Var(f.Value, f.Name, f.Usage) // GoNB's spelling
		}
	})
	for i, argument := range arguments {
		arguments[i] = strings.NewReplacer(`"`, "", "'", "").Replace(argument) // a habit from the shell
	}
	for len(arguments) > 0 {
		if err := allowed.Parse(arguments); err != nil {
			return nil, fmt.Errorf("%w; the flags are -%s", err, strings.Join(names, ", -"))
		}
		if arguments = allowed.Args(); len(arguments) > 0 {
			rest, arguments = append(rest, arguments[0]), arguments[1:]
		}
	}
	flag.CommandLine = parsed
	return rest, errors.Join(err, parsed.Parse(nil))
}

// findCellTests takes those that a cell declares or, if it has none, all that cells have.
func (e *Engine) findCellTests(ctx context.Context, cell *syntax.Source, s *suite) *Error {
	var names []string
	withTypes(func() {
		for _, cellName := range []string{cell.Name, ""} {
			if names = slices.DeleteFunc(e.session.Functions(cellName), func(name string) bool { return !isTestName(name) }); len(names) > 0 {
				break
			}
		}
	})
	run := e.newExecution()
	run.capture = func(functions any) {
		for i, function := range functions.([]any) {
			s.add(names[i], function)
		}
	}
	body, failure := e.compile(&syntax.Source{Name: "%test", Text: "[]any{" + strings.Join(names, ", ") + "}"}, run)
	if failure != nil {
		return failure
	}
	return run.run(ctx, body)
}

// testPackage loads a package with its tests, adds those to a suite, and runs that in the package's folder.
func (e *Engine) testPackage(ctx context.Context, path string, s suite) *Error {
	folder, err := os.Getwd()
	if err != nil {
		return newError(magicErrorName, err.Error())
	}
	defer func() { _ = os.Chdir(folder) }() // if it is gone, the package's will do
	plan, err := e.session.Library.Tests(ctx, path)
	if err == nil {
		err = os.Chdir(plan.TestFolder())
	}
	change, failure := e.load(ctx, plan, err, nil)
	if failure != nil {
		return failure
	}
	withTypes(func() {
		for _, pkg := range change.Tests {
			for _, file := range pkg.Files {
				if strings.HasSuffix(source.Fset.File(file.FileStart).Name(), "_test.go") {
					e.addFile(&s, pkg, file)
				}
			}
		}
	})
	return e.runSuite(ctx, &s)
}

var testSignatures = map[string]reflect.Type{
	"*testing.T": reflect.TypeFor[func(*testing.T)](), "*testing.B": reflect.TypeFor[func(*testing.B)](),
	"*testing.F": reflect.TypeFor[func(*testing.F)](), "*testing.M": reflect.TypeFor[func(*testing.M)](),
}

func (e *Engine) addFile(s *suite, pkg *source.Package, file *ast.File) {
	value := func(name string, t reflect.Type) any {
		return rtype.FuncAt(t, rtype.FuncPointer(e.session.Function(pkg.Types.Scope().Lookup(name).(*types.Func)))).Interface()
	}
	for _, declaration := range file.Decls {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok || function.Recv != nil || function.Type.TypeParams != nil || !isTestName(function.Name.Name) {
			continue
		}
		var t reflect.Type
		if signature := pkg.Info.Defs[function.Name].(*types.Func).Signature(); signature.Params().Len() == 1 && signature.Results().Len() == 0 {
			t = testSignatures[types.Unalias(signature.Params().At(0).Type()).String()]
		}
		if t == nil {
			s.malformed = append(s.malformed, function.Name.Name)
		} else {
			s.add(function.Name.Name, value(function.Name.Name, t))
		}
	}
	examples := doc.Examples(file)
	slices.SortFunc(examples, func(a, b *doc.Example) int { return a.Order - b.Order })
	for _, example := range examples {
		if name := "Example" + example.Name; example.Output != "" || example.EmptyOutput {
			body := machine.GuardedExample(value(name, reflect.TypeFor[func()]()).(func()))
			s.examples = append(s.examples, testing.InternalExample{Name: name, F: body, Output: example.Output, Unordered: example.Unordered})
		}
	}
}
