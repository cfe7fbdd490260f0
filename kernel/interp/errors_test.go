package interp

import (
	"strings"
	"testing"
)

func TestReports(t *testing.T) {
	for name, test := range map[string]struct {
		cells []string
		want  string
	}{
		"all compile errors, with carets": {[]string{"a := nope + 1\nfunc f() int {\n\treturn \"é\" + missing\n}\nvar b int8 = 200"}, `
cell 1, line 1: undefined: nope
    1 | a := nope + 1
      |      ^^^^
cell 1, line 3: undefined: missing
    3 |     return "é" + missing
      |                  ^^^^^^^
cell 1, line 5: cannot use 200 (untyped int constant) as int8 value in variable declaration (overflows)
    5 | var b int8 = 200
      |              ^^^`},

		"syntax": {[]string{"x := 1\nif x > 0 {"}, `
cell 1, line 2: syntax error: unexpected end of cell 1
    2 | if x > 0 {
      |           ^`},

		"traceback across cells": {[]string{
			"type grid[T any] struct{ cells []T }\nfunc (g *grid[T]) at(i int) T {\n\treturn g.cells[i]\n}",
			"func each(f func(int) int) {\n\tfor i := range slices.Values([]int{4}) {\n\t\tstrings.Map(func(rune) rune { return rune(f(i)) }, \"a\")\n\t}\n}",
			"g := new(grid[int])\n\neach(g.at)",
		}, `
Panic: runtime error: index out of range [4] with length 0
  at cell 1, line 3, in (*grid[int]).at
    3 | return g.cells[i]
  at cell 2, line 3, in each.func1
    3 | strings.Map(func(rune) rune { return rune(f(i)) }, "a")
  at cell 2, line 3, in each
    3 | strings.Map(func(rune) rune { return rune(f(i)) }, "a")
  at cell 2, line 2, in each
    2 | for i := range slices.Values([]int{4}) {
  at cell 3, line 3
    3 | each(g.at)`},

		"recursion is counted": {[]string{"func down(n int) int {\n\treturn 1/n + down(n-1)\n}\ndown(50)"}, `
Panic: runtime error: integer divide by zero
  at cell 1, line 2, in down (51 calls)
    2 | return 1/n + down(n-1)
  at cell 1, line 4
    4 | down(50)`},

		"a recovered panic leaves no trace": {[]string{"func bad() { panic(1) }\ntensor.Try(func() { defer func() { recover() }(); bad() })\nvar p *int\n*p = 1"}, `
Panic: runtime error: invalid memory address or nil pointer dereference
  at cell 1, line 4
    4 | *p = 1`},

		"goroutine": {[]string{"go func() {\n\tpanic(io.EOF)\n}()\nselect {}"}, `
Panic: EOF (in a goroutine)
  at cell 1, line 2, in func1
    2 | panic(io.EOF)`},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNotebook(t)
			var last outcome
			for _, text := range test.cells {
				last = n.try(text)
			}
			if want := test.want[1:]; last.report != want {
				t.Errorf("got\n%s\nwant\n%s", last.report, want)
			}
		})
	}
}

func TestShapeErrorIsAtTheCellsLine(t *testing.T) {
	report := newNotebook(t).try("a := tensor.Ones(2, 3)\na.MatMul(a)").report
	for _, want := range []string{"MatMul", "[2 3]", "at cell 1, line 2"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in\n%s", want, report)
		}
	}
}

func TestUnreadErrorIsAWarning(t *testing.T) {
	n := newNotebook(t)
	for text, warns := range map[string]bool{
		`n, err := strconv.Atoi("x")`:                                  true,
		`var _, problem = strconv.Atoi("x")`:                           true,
		`_, err := strconv.Atoi("1")`:                                  false,
		`_, err := strconv.Atoi("x"); if err != nil {}`:                false,
		`err := io.EOF; _, err = strconv.Atoi("1")`:                    false,
		`err := io.EOF; func check() error { return err }`:             false,
		`_, err := strconv.Atoi("x"); n, err := 1, error(nil)`:         true,
		`_, err := strconv.Atoi("x"); err = errors.Join(err); _ = err`: false,
		`var ErrClosed = errors.New("closed")`:                         false,
	} {
		if got := n.run(text).stderr; strings.Contains(got, "is never checked: strconv.Atoi") != warns || !warns && got != "" {
			t.Errorf("%s printed %q", text, got)
		}
	}
}

func TestUnreadErrorExplainsThePanicAfterIt(t *testing.T) {
	o := newNotebook(t).try("text, err := os.ReadFile(\"absent\")\ntext[0]")
	if o.err == nil || !strings.Contains(o.stderr, "cell 1, line 1: err is never checked: open absent") {
		t.Errorf("got %q and %q", o.stderr, o.report)
	}
}

func TestDroppedErrorIsOneWarning(t *testing.T) {
	n := newNotebook(t)
	n.run(`const name = "absent.npy"` + "\nfunc load() { dataio.Load(name) }\nfunc generic[T any]() { dataio.Load(name) }")
	for _, test := range []struct {
		text     string
		warnings int
	}{
		{`for range 3 { checkpoint.Save("mem://dropped", checkpoint.State{"n": 1}) }`, 1},
		{`load()`, 1},
		{`generic[int]()`, 1},
		{`const name = "missing.npy"` + "\nload()", 1},
		{`for range 3 { dataio.Save("mem://dropped.npy", tensor.Ones(1)) }`, 0},
		{`_, _ = dataio.Load(name)`, 0},
		{`dataio.Load(name)`, 0}, // it is displayed
		{`tensor.Try(func() { tensor.Ones(-1) }); os.Remove(name); 1`, 0},
	} {
		if got := n.run(test.text).stderr; strings.Count(got, "warning: an error is never checked: ") != test.warnings || strings.Count(got, "\n") != test.warnings {
			t.Errorf("%s printed %q", test.text, got)
		}
	}
}

func TestFinalErrorStandsOut(t *testing.T) {
	for text, want := range map[string]string{`errors.New("a<b")`: "a&lt;b</pre>", `strconv.Atoi("")`: "invalid syntax</pre>", `strconv.Atoi("1")`: ""} {
		if got := New().Execute(t.Context(), 1, text).Value["text/html"]; !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q", text, got)
		}
	}
}

func TestExitCodes(t *testing.T) {
	for text, want := range map[string]int{"os.Exit(0)": 0, "os.Exit(3)": 3, "panic(1)": 2, "nope": 1} {
		if err := newNotebook(t).try(text).err; err == nil || err.ExitCode != want {
			t.Errorf("%s: got %+v, want exit code %d", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("(", 600) + "1" + strings.Repeat(")", 600): "deeper than the limit of 500",
		strings.Repeat("x++\n", 2<<20):                            "larger than the limit of 4 MiB",
	} {
		if report := newNotebook(t).try(text).report; !strings.Contains(report, want) {
			t.Errorf("got %.200q, want %q", report, want)
		}
	}
}

func TestCompleteness(t *testing.T) {
	for text, want := range map[string]Status{
		"": Complete, "x := 1": Complete, "%who": Complete, "!echo '{'": Complete, "func f() {}\nf()": Complete,
		"for {": Incomplete, "f(1,": Incomplete, "x := 1 +": Incomplete, "s := `a": Incomplete, "/* a": Incomplete,
		"x.": Incomplete, "type t struct {\n\ta int\n": Incomplete, "import (\n\t\"fmt\"": Incomplete, "%%time\nf()": Incomplete,
		"f(1,\n\t2": Incomplete, "if x {\n\tf()\n} else": Incomplete, "xs := []int{\n\t1,\n": Incomplete,
		"x := )": Invalid, "s := \"a": Invalid, "for { 1 2": Invalid, "}": Invalid,
	} {
		if got, _ := Completeness(text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	if _, indent := Completeness("for {\n\tif x {"); indent != "\t\t" {
		t.Errorf("indent %q", indent)
	}
}
