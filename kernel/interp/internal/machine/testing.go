package machine

// Package testing ends the process when a test panics or its goroutine exits, as an interrupt
// makes it do. So every test is wrapped, to fail and no more. And its messages would name the
// interpreter's lines, so the methods that print are overridden.

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// Guarded returns a test, a benchmark or a fuzz test whose failures are only its own.
func Guarded[T testing.TB](test func(T)) func(T) {
	return func(t T) { guard(t, func() { test(t) }) }
}

// testPanic is the first panic of a test or an example since TakeTestPanic was called.
var testPanic atomic.Pointer[Failure]

// TakeTestPanic returns the first panic that was guarded against since its last call, or nil.
func TakeTestPanic() *Failure { return testPanic.Swap(nil) }

func reportInTest(output io.Writer, failure *Failure) {
	if failure.Kind == Panicked && len(failure.Trace) > 0 {
		testPanic.CompareAndSwap(nil, failure)
	}
	fmt.Fprintln(output, failure.describe())
}

func guard(t testing.TB, body func()) {
	returned := false
	defer func() {
		switch {
		case returned || t.Skipped():
		case scope.Current().Task.Cancelled():
			t.SkipNow()
		default:
			t.FailNow()
		}
	}()
	Run(body, func(failure *Failure) {
		if failure.Kind != Goexit {
			reportInTest(t.Output(), failure)
		}
	})
	returned = true
}

// GuardedExample returns an example that prints its failure, so that its output is wrong.
func GuardedExample(example func()) func() {
	return func() {
		done := make(chan struct{})
		go func() {
			defer close(done)
			Run(example, func(failure *Failure) { reportInTest(os.Stdout, failure) })
		}()
		<-done
	}
}

func (f *Failure) describe() string {
	var text strings.Builder
	if f.Kind == Panicked {
		text.WriteString("panic: ")
	}
	text.WriteString(f.Message)
	for _, at := range f.Trace {
		fmt.Fprintf(&text, "\n  at %s, line %d, in %s", at.Source.Name, at.Line, at.Function)
	}
	return text.String()
}

// logAtCaller is Log, with the line of the innermost function that is not a helper.
func logAtCaller(t *testing.T, message string) {
	where := ""
	for f := currentThread().top; f != nil; f = f.caller {
		if at, ok := f.location(); ok {
			if where = fmt.Sprintf("%s:%d: ", filepath.Base(at.Source.Name), at.Line); !f.code.isTestHelper.Load() {
				break
			}
		}
	}
	fmt.Fprintln(t.Output(), where+strings.ReplaceAll(strings.TrimSuffix(message, "\n"), "\n", "\n    "))
}

func testingOverrides() map[string]any {
	overrides := map[string]any{
		"(*testing.T).Run":      func(t *testing.T, name string, f func(*testing.T)) bool { return t.Run(name, Guarded(f)) },
		"(*testing.B).Run":      func(b *testing.B, name string, f func(*testing.B)) bool { return b.Run(name, Guarded(f)) },
		"testing/synctest.Test": func(t *testing.T, f func(*testing.T)) { synctest.Test(t, Guarded(f)) },
		"(*testing.F).Fuzz": func(f *testing.F, target any) {
			function := reflect.ValueOf(target)
			f.Fuzz(reflect.MakeFunc(function.Type(), func(arguments []reflect.Value) []reflect.Value {
				guard(arguments[0].Interface().(*testing.T), func() { function.Call(arguments) })
				return nil
			}).Interface())
		},
	}
	// A T, a B and an F all start with the part that has these methods, so each passes for a T.
	for _, receiver := range []string{"(*testing.common).", "(*testing.T).", "(*testing.B).", "(*testing.F)."} {
		for name, then := range map[string]func(*testing.T){"Log": func(*testing.T) {}, "Error": (*testing.T).Fail, "Fatal": (*testing.T).FailNow, "Skip": (*testing.T).SkipNow} {
			overrides[receiver+name] = func(t *testing.T, v ...any) {
				logAtCaller(t, sprintln(v...))
				then(t)
			}
			overrides[receiver+name+"f"] = func(t *testing.T, format string, v ...any) {
				logAtCaller(t, sprintf(format, v...))
				then(t)
			}
		}
		overrides[receiver+"Helper"] = func(*testing.T) { currentThread().top.code.isTestHelper.Store(true) }
	}
	return overrides
}

// NewTestMain is testing.MainStart.
func NewTestMain(tests []testing.InternalTest, benchmarks []testing.InternalBenchmark, fuzzTests []testing.InternalFuzzTarget, examples []testing.InternalExample) *testing.M {
	arguments := []reflect.Value{testDependencies(), reflect.ValueOf(tests), reflect.ValueOf(benchmarks), reflect.ValueOf(fuzzTests), reflect.ValueOf(examples)}
	return reflect.ValueOf(testing.MainStart).Call(arguments)[0].Interface().(*testing.M)
}

// testDependencies is MainStart's first argument. Its interface is private, and changes with
// Go's releases, so a type is made for it, whose methods do nothing but match names.
var testDependencies = sync.OnceValue(func() reflect.Value {
	iface := reflect.TypeOf(testing.MainStart).In(0)
	shell := rtype.Declare(rtype.Spec{Text: "machine.testDeps", PkgPath: "machine", Kind: reflect.Int, Layout: reflect.TypeFor[int](), PointerMethods: iface.NumMethod()})
	shell.Define(reflect.TypeFor[int]())
	var methods []rtype.Method
	for method := range iface.Methods() {
		in := slices.AppendSeq([]reflect.Type{reflect.TypeFor[unsafe.Pointer]()}, method.Type.Ins())
		out := slices.Collect(method.Type.Outs())
		body := reflect.MakeFunc(reflect.FuncOf(in, out, false), func(arguments []reflect.Value) []reflect.Value {
			if method.Name == "MatchString" {
				return reflect.ValueOf(regexp.MatchString).Call(arguments[1:])
			}
			return zeroes(out)
		})
		methods = append(methods, rtype.Method{Name: method.Name, Signature: method.Type, OnPointer: rtype.FuncPointer(body)})
	}
	if err := shell.SetMethods(methods); err != nil {
		panic(err)
	}
	return reflect.New(shell.Type())
})
