package interp

import (
	"context"
	"errors"
	"fmt"
	"go/format"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// mayFail marks a cell as the tag raises-exception would.
const mayFail = "// This may fail."

func exportTexts(texts []string) (string, error) {
	var cells []Cell
	for _, text := range texts {
		cells = append(cells, Cell{Text: text, MayFail: strings.Contains(text, mayFail)})
	}
	return Export(context.Background(), cells)
}

// refusedCases are the cases that redefine what no program can, each with the start of its refusal.
var refusedCases = map[string]string{
	"compile-sees-redefinitions":             "cell 4, line 2: this may call act, from cell 3, after cell 4 has changed offset",
	"method-added-after-printing":            "cell 3, line 1: point gets its method String after cell 2",
	"method-added-to-generic":                "cell 5, line 1: the generic method push is declared again",
	"redefine-constant-under-literal":        "cell 4, line 1: this may call a function literal, from cell 2, after cell 3 has changed rate",
	"redefine-generic-under-literal":         "cell 2, line 2: the generic method top is declared again",
	"redefine-methods-of-boxed-values":       "cell 2, line 1: unit gets its method String after cell 1",
	"redefine-methods-of-hidden-values":      "cell 2, line 1: timeout gets its method Is after cell 1",
	"redefine-pointed-to-reaches-older-code": "cell 2, line 2: this may call current, from cell 1, after cell 2 has changed rate",
	"redefine-methods-keep-type-identity":    "cell 2, line 1: unit gets its method String after cell 1",
	"redefine-methods-of-keys-in-a-clone":    "cell 2, line 1: unit gets its method String after cell 1",
	"redefine-methods-of-keys-in-a-closure":  "cell 2, line 1: unit gets its method String after cell 1",
	"redefine-model-other-type":              "cell 4, line 1: this may call predict, from cell 2, after cell 3 has changed model",
	"redefine-reaches-every-kind-of-code":    "cell 3, line 2: this may call direct, from cell 1, after cell 3 has changed scale",
	"rerun-embedded-type":                    "cell 3, line 1: this may print the name of the type base",
	"rerun-generic-reaches-functions":        "cell 3, line 1: this may call twice, from cell 1, after cell 2 has changed pick",
	"rerun-old-func-after-retype":            "cell 5, line 1: this may call twice, from cell 3, after cell 4 has changed n",
}

// onlyInCells are the cases that are exported, but whose programs are not run.
var onlyInCells = []string{
	"gradient-under-profiler-label", // a program cannot keep its tape through pprof.Do, and panics to say so
	"survive-printing-a-busy-map",   // a race on a map ends a program
	"memory-edited-model-type",      // it measures its own process
	"watch-first-nan",               // it looks for the line of a cell in a report
}

// printed returns what gonabla run prints for cells, unless one of them fails.
func printed(t *testing.T, cells []string) (stdout string, err *Error) {
	n := newNotebook(t)
	for _, text := range cells {
		o := n.try(text)
		if o.err != nil && !strings.Contains(text, mayFail) {
			return "", o.err
		}
		if stdout += o.stdout + o.value; o.value != "" && !strings.HasSuffix(o.value, "\n") {
			stdout += "\n"
		}
	}
	return stdout, nil
}

// TestExport compares the engine's output with that of the exported programs. To
// link only once, each program becomes a package of one binary. No package named
// main can be imported, so each gets another name, which is put back in what %T
// prints.
func TestExport(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(root, "kernel/interp/testdata/cases/*.txt"))
	own, _ := filepath.Glob(filepath.Join(root, "kernel/interp/testdata/export/*.txt"))
	folder := t.TempDir()
	write := func(name, text string) {
		name = filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(folder)
	t.Setenv("EXPORTED", "")
	wants, programs := map[string]string{}, map[string]string{}
	var imports, table string
	for i, path := range append(paths, own...) {
		name, cells := strings.TrimSuffix(filepath.Base(path), ".txt"), readCells(t, path)
		if contents, _ := os.ReadFile(path); strings.Contains(string(contents), "-- error --") {
			continue
		}
		for i := range cells { // TestCases has left files in this process's memory
			cells[i] = strings.ReplaceAll(cells[i], "mem://", "mem://exported-")
		}
		program, err := exportTexts(cells)
		if refusal, isRefused := refusedCases[name]; isRefused || err != nil {
			if !isRefused || err == nil || !strings.HasPrefix(err.Error(), refusal) {
				t.Errorf("%s: got the refusal %v, want %q", name, err, refusal)
			}
			continue
		}
		if testing.Short() || slices.Contains(onlyInCells, name) {
			continue
		}
		want, failure := printed(t, cells)
		if failure != nil {
			t.Errorf("%s: %v", name, failure)
			continue
		}
		if formatted, _ := format.Source([]byte(program)); string(formatted) != program {
			t.Errorf("%s is not formatted:\n%s", name, program)
		}
		for _, comment := range regexp.MustCompile(`// Keep .*`).FindAllString(strings.Join(cells, ""), -1) {
			if !strings.Contains(program, comment) {
				t.Errorf("%s lost the comment %s:\n%s", name, comment, program)
			}
		}
		wants[name], programs[name] = want, program
		write(fmt.Sprintf("p%d/main.go", i), strings.Replace(program, "package main", "package m4in", 1)+"\nvar Main_ = main\n")
		imports += fmt.Sprintf("import p%d \"exported/p%[1]d\"\n", i)
		table += fmt.Sprintf("%q: p%d.Main_,\n", name, i)
	}
	if testing.Short() {
		return // without building the programs
	}
	language := strings.TrimPrefix(version.Lang(runtime.Version()), "go") // as in cells
	write("main.go", "package main\nimport \"os\"\n"+imports+"func main() { map[string]func(){\n"+table+"}[os.Args[1]]() }\n")
	write("go.mod", "module exported\ngo "+language+"\n")
	write("go.work", fmt.Sprintf("go %s.0\nuse .\nuse %q\n", language, root))
	build := exec.Command("go", "build", "-mod=readonly", "-ldflags=-s", "-o", "all.exe", ".")
	build.Env = append(os.Environ(), "GOWORK="+filepath.Join(folder, "go.work"))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	varying := regexp.MustCompile(`(?m)^time: .*|^.* per run .*`)
	packageName := regexp.MustCompile(`m4in|exported/p\d+`)
	for name, want := range wants {
		output, err := exec.Command(filepath.Join(folder, "all.exe"), name).Output()
		got := packageName.ReplaceAllString(string(output), "main")
		if err != nil || varying.ReplaceAllString(got, "TIME") != varying.ReplaceAllString(want, "TIME") {
			t.Errorf("%s: %v\ngot:\n%s\nwant:\n%s\nfrom:\n%s", name, err, got, want, programs[name])
		}
	}
	t.Logf("compared %d programs", len(wants))
}

func TestExportedText(t *testing.T) {
	got, err := exportTexts([]string{
		"rate := 0.5\n\n// scale applies the rate.\nfunc scale(x float64) float64 { return x * rate }",
		"x := math.Sqrt(2) // a root\nscale(x)",
		`x := "two"`,
	})
	const want = `package main

import (
	"fmt"
	"math"
)

var rate float64

// scale applies the rate.
func scale(x float64) float64 { return x * rate }

func main() {
	// Cell 1.
	rate = 0.5

	// Cell 2.
	x := math.Sqrt(2) // a root
	fmt.Println(scale(x))

	// Cell 3.
	x2 := "two"
	_ = x2
}
`
	if got != want {
		t.Errorf("got %v:\n%s", err, got)
	}
}

func TestExportLosesNoErrorAndNoStep(t *testing.T) {
	got, err := exportTexts([]string{
		"text, err := os.ReadFile(\"a\") // a comment\nopt := optim.SGD(nil, 1)\nviz.Watch(opt, viz.LogDir(\"runs\"))",
		"func save() { checkpoint.Save(\"runs\", nil) }\nstring(text)",
	})
	for _, want := range []string{
		"// a comment\n\twarnOfError(err)\n", `warnOfError(checkpoint.Save("runs", nil))`,
		`viz.Show(closeAtEnd(viz.Watch(opt, viz.LogDir("runs"))))`, "\tcloseRuns()\n}", "// text2 returns",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q, with error %v, in:\n%s", want, err, got)
		}
	}
}

func TestExportRefuses(t *testing.T) {
	const count, retype = "n := 1", `n := "two"`
	for _, test := range [][]string{ // the start of the refusal, and then the cells
		{"cell 2, line 2: it does not compile: undefined: y", "x := 1", "x++\ny++"},
		{"cell 1, line 1: the program would have to declare order apart from its value, but cannot name the type binary.bigEndian", "order := binary.BigEndian", "func f() { _ = order }"},
		{"cell 2, line 1: the method t.f is declared again with another", "type t int\nfunc (t) f() {}", "func (t) f(int) {}"},
		{"cell 2, line 1: the generic method f", "type t[T any] int\nfunc (t[T]) f() {}", "func (t[T]) f() { println() }"},
		{"cell 2, line 1: f calls recover", "type t int\nfunc (t) f() {}", "func (t) f() { recover() }"},
		{"cell 1, line 1: a program cannot %load", "%load a.go"},
		{"cell 1, line 2: %reset can be exported only", "x := 1\n%reset"},
		{"cell 1, line 1: there is no magic %what", "%what"},
		{"cell 2, line 1: n gets another type in a cell that may fail", count, retype + mayFail},

		// Older code would have to follow a redefinition.
		{"cell 4, line 1: this may call f, from cell 2, after cell 3 has changed n", "const n = 1", "func f() int { return n }", "const n = 2", "f()"},
		{"cell 3, line 2: this may call f, from cell 2, after cell 3 has changed g", "func g[T any]() {}", "func f() { g[int]() }", "func g[T any]() { println() }\nf()"},
		{"cell 3, line 3: this may call f, from cell 2", count, "func f() { println(n) }\nfunc g() { f() }", "g()\n" + retype + "\ng()"},
		{"cell 4, line 1: this may call f, from cell 2", "type t int", "func f() { var x t; println(x) }", "type t string", "f()"},
		{"cell 4, line 1: this may call f, from cell 2", "func g() {}", "func f() { g() }", "func g(...int) {}", "f()"},
		{"cell 3, line 1: this may call f, from cell 2", count, "func f() { println(n) }\nfs := []func(){f}", retype},
		{"cell 4, line 1: this may call t.f, from cell 2", count, "type t int\nfunc (t) f() { println(n) }\nvar x interface{ f() } = t(0)", retype, "x.f()"},
		{"cell 3, line 1: this may call t.String", count, "type t int\nfunc (t) String() string { return fmt.Sprint(n) }\nxs := []any{t(0)}", retype},
		{"cell 4, line 1: this may call a function literal, from cell 2", count, "f := func() { println(n) }", retype, "f()"},
		{"cell 3, line 1: this may call a function literal, from cell 2", count, "go func() { for { println(n) } }()", retype},
		{"cell 2, line 2: this may call a function literal, from cell 2", count, "defer func() { println(n) }()\n" + retype},
		{"cell 4, line 1: this may call a function literal, from cell 3", count, "func wrap(f func()) func() { return func() { f() } }", "g := wrap(func() { println(n) })", retype},
		{"cell 3, line 1: this may call a function literal, from cell 2", count, "gradients.Register(`Mine`, func(c *gradients.Call) []*tensor.Tensor { println(n); return nil })", retype},
		{"cell 3, line 1: this may call a function literal, from cell 2", count, "y := gradients.Custom((*tensor.Tensor).Exp, func(x, y, grad *tensor.Tensor) *tensor.Tensor { return grad.Mul(n) })(tensor.Ones())", retype},
		{"cell 4, line 1: this may call a function literal, from cell 2", "type t int", "f := func() t { return 1 }", "type t uint", "f()"},
		{"cell 3, line 1: b has changed with a name that it is computed from", "const a = 1\nconst b = 2 * a", "const a = 2", "b"},
		{"cell 4, line 1: this may call t.String, which cell 3 changed", "type t int", `func (t) String() string { return "" }`, "type t uint", "t(1)"},
		{"cell 2, line 2: this may call t.String, which cell 2 changed", "type t int\nfunc (t) String() string { return ``}", "type t int\nt(1)"},

		{"cell 4, line 1: this may call f, from cell 2", "type t int", "type t string\nfunc f() { var x t; println(x) }", "type t int", "f()"},

		// A type would show a later method, or another name.
		{"cell 3, line 1: t gets its method String after cell 2", "type t int", "fmt.Println([]t{1})", `func (t) String() string { return "" }`},
		{"cell 3, line 1: t gets its method String after cell 2", "type t int\nfunc show(x t) { fmt.Println(x) }", "show(1)", `func (t) String() string { return "" }`},
		{"cell 3, line 1: t gets its method String after cell 2", "type t int", "var x any = t(1)\nfmt.Println(x)", `func (t) String() string { return "" }`},
		{"cell 1, line 2: this may print the name of the type t", "type t int\nfmt.Printf(\"%T\", t(1))", "type t string"},
		{"cell 1, line 1: this may print the name of the type t", "func show(x any) { fmt.Printf(\"%T\", x) }", "type t int\nshow(t(1))", "type t string"},
		{"cell 2, line 2: this may print the name of the type t", "format := `%T`", "type t int\nfmt.Printf(format, t(1))", "type t string"},
		{"cell 1, line 2: this may print the name of the type t", "type t int\nfmt.Printf(`%#8v`, []t{1})", "type t string"},
		{"cell 1, line 2: this may print the name of the type t", "type t int\nreflect.TypeFor[t]().Name()", "type t string"},
	} {
		want, cells := test[0], test[1:]
		if _, err := exportTexts(cells); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", cells, err, want)
		}
	}
}

func TestExportRunsNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := exportTexts([]string{`var _ = os.Mkdir("a", 0o777)`, "!mkdir b", "%%writefile c\ntext", `%timeit os.Mkdir("d", 0o777)`})
	if made, _ := os.ReadDir("."); err != nil || len(made) > 0 {
		t.Error(made, err)
	}
}
