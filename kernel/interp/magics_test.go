package interp

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// prints runs a cell whose output must match a pattern in full.
func (n *notebook) prints(text, pattern string) {
	n.Helper()
	if got := n.run(text).stdout; !regexp.MustCompile(`^(?s:` + pattern + `)$`).MatchString(got) {
		n.Errorf("%s\nprinted %q, want %q", text, got, pattern)
	}
}

// refuses runs a cell that must fail with a report that contains want.
func (n *notebook) refuses(text, want string) {
	n.Helper()
	if got := n.try(text).report; !strings.Contains(got, want) {
		n.Errorf("%s\nreported %q, want %q", text, got, want)
	}
}

func TestMagicsAreDocumented(t *testing.T) {
	n := newNotebook(t)
	manual, err := os.ReadFile("../../docs/magics.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range magics() {
		if !strings.Contains(n.run("%help").stdout, m.usage()) || !strings.Contains(string(manual), "`"+m.usage()+"`") {
			t.Errorf("%%help or the manual lacks %s", m.usage())
		}
		n.prints("%doc "+m.name, regexp.QuoteMeta(m.usage())+".*"+m.summary+".*")
	}
}

func TestMisusedMagics(t *testing.T) {
	n := newNotebook(t)
	for text, want := range map[string]string{
		"%nope":              "there is no magic %nope",
		"%who me":            "%who takes no argument",
		"%type":              "usage: %type EXPRESSION",
		"!":                  "usage: !COMMAND",
		"%time":              "%time needs a statement",
		"%%time":             "must be the first line",
		"%timeit":            "usage: %timeit STATEMENT",
		"%%writefile a\nb c": "must be the first line",
	} {
		n.refuses("ran := true\n"+text, want)
	}
	n.refuses("%%writefile -a\ntext", "usage: %%writefile [-a] FILE")
	n.refuses("ran", "undefined: ran")
}

func TestWhatLooksLikeAMagic(t *testing.T) {
	n := newNotebook(t)
	n.expect("ok := true &&\n!false\n(\n!ok)", "false")
	n.expect("text := `\n%who\n!ls`\nlen(text) %\n5", "4")
}

func TestWho(t *testing.T) {
	n := newNotebook(t)
	n.prints("%who", "nothing is defined\n")
	got := n.run("import \"os\"\nconst n = 2\ntype point struct{}\nfunc f(point) {}\nw := tensor.Ones(2, 3)\n%who\nlater := 1").stdout
	const want = `Name   Kind      Type
f      function  func(point)
n      constant  untyped int     = 2
point  type      struct
w      variable  *tensor.Tensor  shape [2 3], float32, on CPU:0
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTypeAndDoc(t *testing.T) {
	n := newNotebook(t)
	n.run("type id int\n// loud prints.\nfunc loud() (id, error) { fmt.Println(); return 0, nil }\nfunc quiet() {}")
	for expression, want := range map[string]string{
		"loud()": "(id, error)", "quiet()": "no value", "1.5": "float64", "[]id{}": "[]id", "id": "type int",
		"nil": "untyped nil", "1 << 70": "untyped int", "strings.Repeat": "func(s string, count int) string",
	} {
		n.prints("%type "+expression, regexp.QuoteMeta(want)+"\n")
	}
	n.prints("x := 'a'\n%type x", "rune\n")
	n.refuses("%type y", "undefined: y")
	n.refuses("%type y := 1", "is not an expression")
	n.refuses("%type len", "must be called")

	n.prints("%doc loud", `func loud\(\) \(id, error\)\n\nloud prints\..*`)
	n.prints("%doc tensor.Tensor.Shape", `func \(\*tensor.Tensor\) Shape.*\n\nShape .*`)
	n.prints("%doc tensor", "package tensor .*Package tensor.*Members:.* Randn,.*")
	n.prints("%doc encoding/json", "package json .*")
	n.refuses("%doc nothing", "nothing is called nothing")
}

func TestTime(t *testing.T) {
	n := newNotebook(t)
	const elapsed = `time: [\d.]+ [nµm]?s\n`
	n.prints("%time x := 2\nfmt.Println(x)", elapsed+"2\n")
	n.prints("%time for i := 0; i < 2; i++ {\n\tfmt.Println(i)\n}\nfmt.Println(x)", "0\n1\n"+elapsed+"2\n")
	n.prints("%%time\nfmt.Println(x)\n%time x++", "2\n"+elapsed+elapsed)
	n.expect("%time x + 1", "4")
	n.expect("%%time\nx + 2", "5")
	n.refuses("%%time\nx++\ny++", "line 3")
}

func TestTimeit(t *testing.T) {
	if testing.Short() {
		t.Skip("each timing takes most of a second")
	}
	n := newNotebook(t)
	n.prints("count := 0\n%timeit count++\nfmt.Println(count > 1)", `\S+ \S+ per run \(median of \d batches of \d+; .*\)\ntrue\n`)
	n.prints("%timeit len([]int{count}) // a value", ".* per run .*")
	n.prints("%timeit return", ".* per run .*")
	n.refuses("%timeit break", "break not in")
	n.refuses("%timeit missing()", "undefined: missing")
	n.refuses(`%timeit panic("oh")`, "oh")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if o := n.tryWith(ctx, "%timeit time.Sleep(time.Hour)"); o.err == nil || !o.err.Interrupted {
		t.Error(o)
	}
}

func TestReset(t *testing.T) {
	n := newNotebook(t)
	n.run("a, b := 1, 2\nfunc f() int { return a }")
	n.refuses("%reset b c", "c is not defined")
	n.expect("%reset a\nf() + b", "3")
	n.refuses("a", "undefined: a")
	n.prints("c := 3\n%reset\n%who", "nothing is defined\n")
	n.expect("func f() int { return 7 }\nf()", "7")
}

func TestEnv(t *testing.T) {
	n := newNotebook(t)
	t.Setenv("CELL_COLOUR", "")
	t.Setenv("CELL_TOKEN", "abc")
	for _, setting := range []string{"CELL_COLOUR=a = b", "CELL_COLOUR = a = b", "CELL_COLOUR a = b"} {
		n.prints("%env CELL_COLOUR=\n%env "+setting+"\n%env CELL_COLOUR", "a = b\n")
	}
	n.prints("%env CELL_TOKEN", "abc\n")
	n.refuses("%env CELL_UNSET", "CELL_UNSET is not set")
}

func TestFileMagics(t *testing.T) {
	n, home := newNotebook(t), t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	n.prints("_ = os.Mkdir(\"a b\", 0o777)\n%cd \"a b\"", ".*a b\n")
	n.refuses("%cd missing", "missing")
	n.refuses("%%writefile missing/a\n", "missing")

	n.prints("\n// a comment\n%%writefile lib.go\npackage lib\n\nfunc main() { panic(0) }", "wrote 38 bytes to lib.go\n")
	n.prints("%%writefile -a lib.go\n\nfunc half(x int) int { return 6 / x }\n", "appended 39 bytes to lib.go\n")
	const want = "package lib\n\nfunc main() { panic(0) }\n\nfunc half(x int) int { return 6 / x }\n"
	if got, err := os.ReadFile(filepath.Join(home, "a b", "lib.go")); string(got) != want {
		t.Errorf("wrote %q, %v", got, err)
	}
	n.expect("%cd\n%load ~/a b/lib.go\nhalf(2)", "3")
	n.refuses("half(0)", "lib.go, line 5")
	n.refuses("%load missing.go", "missing.go")
	n.run("%%writefile self\n%load self")
	n.refuses("%load self", "load each other")
}

func TestShell(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are those of sh")
	}
	n := newNotebook(t)
	n.prints("fmt.Println(1)\n!echo \"it's\" 2 | tr 2 3\nfmt.Println(4)", "1\nit's 3\n4\n")
	if o := n.run("!echo oh >&2; exit 3\n5"); o.value != "5" || !strings.HasPrefix(o.stderr, "oh\n") || !strings.Contains(o.stderr, "exit status 3") {
		t.Error(o)
	}
	// The output's pipe closes only once the shell's child has ended too.
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if o := n.tryWith(ctx, "!sleep 20 | cat; echo late\nfmt.Println(1)"); o.err == nil || !o.err.Interrupted || o.stdout != "" {
		t.Error(o)
	}
}
