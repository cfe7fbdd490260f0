package interp

import (
	"errors"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// printed returns what gonabla run prints for cells, unless one of them fails.
func printed(t *testing.T, cells []string) (stdout string, err *Error) {
	n := newNotebook(t)
	for _, text := range cells {
		o := n.try(text)
		if o.err != nil {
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
		want, failure := printed(t, cells)
		if failure != nil {
			t.Errorf("%s: %v", name, failure)
			continue
		}
		program, err := Export(cells)
		if err != nil {
			// Some cases are there to redefine what no program can.
			if slices.Contains(own, path) || !strings.Contains(err.Error(), "a program can") && !strings.Contains(err.Error(), "must rename") {
				t.Errorf("%s: %v", name, err)
			}
			t.Logf("%s is refused: %v", name, err)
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
	write("main.go", "package main\nimport \"os\"\n"+imports+"func main() { map[string]func(){\n"+table+"}[os.Args[1]]() }\n")
	write("go.mod", "module exported\ngo 1.26\n")
	write("go.work", fmt.Sprintf("go 1.26.0\nuse .\nuse %q\n", root))
	build := exec.Command("go", "build", "-o", "all.exe", ".")
	build.Env = append(os.Environ(), "GOWORK="+filepath.Join(folder, "go.work"), "GOFLAGS=")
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
	got, err := Export([]string{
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
	got, err := Export([]string{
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
	for want, cells := range map[string][]string{
		"cell 2, line 2: it does not compile: undefined: y":                                                                       {"x := 1", "x++\ny++"},
		"cell 1, line 1: the program would have to declare order apart from its value, but cannot name the type binary.bigEndian": {"order := binary.BigEndian", "func f() { _ = order }"},
		"cell 3, line 1: n is declared again, and f, from cell 2":                                                                 {"const n = 1", "func f() int { return n }", "const n = 2"},
		"cell 3, line 1: g is declared again, and f, from cell 2":                                                                 {"func g[T any]() {}", "func f() { g[int]() }", "func g[T any]() { println() }"},
		"cell 2, line 1: the method t.f is declared again with another":                                                           {"type t int\nfunc (t) f() {}", "func (t) f(int) {}"},
		"cell 2, line 1: the generic method f":                                                                                    {"type t[T any] int\nfunc (t[T]) f() {}", "func (t[T]) f() { println() }"},
		"cell 3, line 1: t gets its method String after cell 2":                                                                   {"type t int", "fmt.Println([]t{1})", `func (t) String() string { return "" }`},
		"cell 1, line 2: this prints the name of the type t":                                                                      {"type t int\nfmt.Printf(\"%T\", t(1))", "type t string"},
		"cell 2, line 1: f calls recover":                                                                                         {"type t int\nfunc (t) f() {}", "func (t) f() { recover() }"},
		"cell 1, line 1: a program cannot %load":                                                                                  {"%load a.go"},
		"cell 1, line 2: %reset can be exported only":                                                                             {"x := 1\n%reset"},
		"cell 1, line 1: there is no magic %what":                                                                                 {"%what"},
	} {
		if _, err := Export(cells); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", cells, err, want)
		}
	}
}

func TestExportRunsNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Export([]string{`var _ = os.Mkdir("a", 0o777)`, "!mkdir b", "%%writefile c\ntext", `%timeit os.Mkdir("d", 0o777)`})
	if made, _ := os.ReadDir("."); err != nil || len(made) > 0 {
		t.Error(made, err)
	}
}
