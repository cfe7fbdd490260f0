package lower

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"weak"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/ssa/ssautil"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// These tests take one cell at a time, without package session. TestRules, in package
// interp, compares a whole program for each rule with the compiler's build of it.

// newCell checks source, whose statements are in func run. Its calls of
// report(values...) are appended to reported.
func newCell(t *testing.T, text string, reported *[]any) *Cell {
	t.Helper()
	source := &syntax.Source{Name: "cell", Text: "package main; func report(...any); " + text}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, source.Name, source.Text, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, _, err := ssautil.BuildPackage(new(types.Config), files, types.NewPackage(typemap.CellPackage, ""), []*ast.File{file}, ssa.InstantiateGenerics|ssa.GlobalDebug)
	if err != nil {
		t.Fatal(err)
	}
	variables := map[types.Object]*Variable{}
	cell := &Cell{
		Package: pkg,
		Build:   func() error { return nil },
		Entry:   pkg.Func("run").Object().(*types.Func),
		Variable: func(object types.Object) *Variable {
			if variables[object] == nil {
				variables[object] = new(Variable)
			}
			return variables[object]
		},
		Locate: func(position token.Pos) (*syntax.Source, int) {
			if !position.IsValid() {
				return nil, 0
			}
			return source, files.Position(position).Line
		},
		Intrinsics: map[string]any{"report": func(values ...any) { *reported = append(*reported, values...) }},
	}
	for _, member := range pkg.Members {
		if function, ok := member.Object().(*types.Func); ok && function != cell.Entry {
			cell.Declared = append(cell.Declared, function)
		}
	}
	return cell
}

func mustLower(t *testing.T, linker *Linker, cell *Cell) *Program {
	t.Helper()
	program, refusal := linker.Lower(cell)
	if refusal != nil {
		t.Fatal(refusal)
	}
	return program
}

func run(body func()) (failure *machine.Failure) {
	machine.Supervise(func(*machine.Failure) {})
	var cell sync.WaitGroup
	cell.Go(func() { machine.Run(body, func(f *machine.Failure) { failure = f }) })
	cell.Wait()
	return failure
}

func TestLoweredCodeComputes(t *testing.T) {
	for name, test := range map[string]struct {
		source string
		want   []any
	}{
		"variables swap at once in a loop": {
			`func run() { a, b := 0, 1; for range 10 { a, b = b, a+b }; report(a, b) }`, []any{55, 89}},
		"integers wrap, and constants round once": {
			`func run() { n := int8(127); n++; report(n, n>>9, float32(1+1.0/(1<<24)+1.0/(1<<60))) }`, []any{int8(-128), int8(-1), float32(1 + 1.0/(1<<23))}},
		"a statement reads variables after its calls": {
			`var n int; func bump() int { n++; return 0 }; func run() { report(n, bump()) }`, []any{1, 0}},
		"each turn of a loop has its own variable": {
			`func run() { var fs []func() int; for i := 0; i < 2; i++ { fs = append(fs, func() int { return i }) }; report(fs[0](), fs[1]()) }`, []any{0, 1}},
		"a deferred call recovers and sets a result": {
			`func f() (r any) { defer func() { r = recover() }(); panic("p") }; func run() { report(f()) }`, []any{"p"}},
		"a generic type's method is promoted into an interface": {
			`type box[T any] struct{ v T }; func (b box[T]) get() T { return b.v }; type outer struct{ box[string] }
			func run() { var x any = &outer{box[string]{"s"}}; _, ok := x.(error); report(x.(interface{ get() string }).get(), ok) }`, []any{"s", false}},
		"a goroutine fills a map through a channel": {
			`func run() { c, m := make(chan rune), map[rune]int{}; go func() { for _, r := range "éaé" { c <- r }; close(c) }(); for r := range c { m[r]++ }; report(m) }`,
			[]any{map[rune]int{'é': 2, 'a': 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []any
			if failure := run(mustLower(t, new(Linker), newCell(t, test.source, &got)).Commit()); failure != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %v and the failure %+v, want %v", got, failure, test.want)
			}
		})
	}
}

func TestPanicHasTheUsersLines(t *testing.T) {
	failure := run(mustLower(t, new(Linker), newCell(t, `
func at(xs []int, i int) int {
	i++
	return xs[i]
}
func run() {
	at([]int{1}, 0)
}`, nil)).Commit())
	if failure == nil || !strings.HasSuffix(failure.Message, "index out of range [1] with length 1") || len(failure.Trace) != 2 {
		t.Fatalf("got %+v", failure)
	}
	if inner, outer := failure.Trace[0], failure.Trace[1]; inner.Function != "at" || inner.Line != 4 || outer.Line != 7 {
		t.Errorf("got %+v", failure.Trace)
	}
}

func TestRedefinitionTakesEffectAtCommit(t *testing.T) {
	var linker Linker
	var got []any
	older := mustLower(t, &linker, newCell(t, `func f() int { return 1 }; func run() { report(f()) }`, &got)).Commit()
	newer := mustLower(t, &linker, newCell(t, `func f() int { return 2 }; func run() {}`, nil))
	run(older)
	newer.Commit()
	run(older)
	if !slices.Equal(got, []any{1, 2}) {
		t.Error("got", got)
	}
}

func TestRefusalHasAPositionAndAReason(t *testing.T) {
	cell := newCell(t, "func run() {\n\n report(new([1 << 40]int)) }", nil)
	_, refusal := new(Linker).Lower(cell)
	if refusal == nil {
		t.Fatal("it was lowered")
	}
	if _, line := cell.Locate(refusal.Position); line != 3 || !strings.Contains(refusal.Reason, "limit of 4 GiB") {
		t.Errorf("line %d: %v", line, refusal)
	}
}

// In a training loop, the dead value would be the last step's tensor.
func TestDeadValueIsFreedBeforeTheNextCall(t *testing.T) {
	cell := newCell(t, `func big() *[64]int; func use(*[64]int); func collect()
func run() { for range 3 { x := big(); use(x); collect() } }`, nil)
	var last weak.Pointer[[64]int]
	var alive []bool
	cell.Intrinsics["big"] = func() *[64]int { x := new([64]int); last = weak.Make(x); return x }
	cell.Intrinsics["use"] = func(x *[64]int) { alive = append(alive, last.Value() == x) }
	cell.Intrinsics["collect"] = func() { runtime.GC(); alive = append(alive, last.Value() != nil) }
	if run(mustLower(t, new(Linker), cell).Commit()); !slices.Equal(alive, slices.Repeat([]bool{true, false}, 3)) {
		t.Error("during use and during collect, it was alive:", alive)
	}
}
