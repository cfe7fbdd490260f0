package endurance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A script is cells that are sent in a row.
type script struct {
	name  string
	cells []cell
	// heavy marks one that takes a second or so, and is sent seldom.
	heavy bool
}

// A cell must give a reply or an output that contains want. One that wants to be
// interrupted is, soon after it starts.
type cell struct{ code, want string }

const interrupted = "Interrupted"

// mangledSuffix keeps the types of mangled cells apart from those of valid ones.
const mangledSuffix = "M"

// text returns the code with a suffix for each §, which ends the names of types.
func (c cell) text(suffix string) string { return strings.ReplaceAll(c.code, "§", suffix) }

// readScripts reads a file in which "== name" starts a script and "=> want" ends a cell.
func readScripts(t *testing.T, name string) (scripts []script) {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	code := ""
	for line := range strings.Lines(string(data)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "== "); ok {
			scripts, code = append(scripts, script{name: name, heavy: strings.HasSuffix(name, "(heavy)")}), ""
		} else if want, ok := strings.CutPrefix(line, "=>"); ok {
			last := &scripts[len(scripts)-1]
			last.cells, code = append(last.cells, cell{code, strings.TrimSpace(want)}), ""
		} else {
			code += line
		}
	}
	return scripts
}

// ladder returns first, and then a line for each step in which @ is its number
// and # the one before.
func ladder(first, step string, steps int) string {
	var text strings.Builder
	text.WriteString(first + "\n")
	for i := 1; i <= steps; i++ {
		text.WriteString(strings.NewReplacer("@", fmt.Sprint(i), "#", fmt.Sprint(i-1)).Replace(step) + "\n")
	}
	return text.String()
}

// outsized returns the scripts that are too long to write out: cells that are large
// or deep, and short ones that expand. Some are within the limits, and must run.
func outsized() (scripts []script) {
	add := func(heavy bool, want string, parts ...string) {
		code := strings.Join(parts, "")
		scripts = append(scripts, script{fmt.Sprintf("%.50q, %d bytes", code, len(code)), []cell{{code, want}}, heavy})
	}
	const light, heavy = false, true
	repeat := strings.Repeat
	nest := func(open, middle, closing string, depth int) string {
		return repeat(open, depth) + middle + repeat(closing, depth)
	}

	add(heavy, "limit of 4 MiB", repeat("x++\n", 2<<20))
	add(heavy, "and 19999 more", ladder("", "missing@++", 20_000))
	add(heavy, "there is no magic", repeat("%nothing\n", 100_000))
	add(heavy, "syntax error", repeat(") ? ", 100_000))
	add(heavy, "5000", ladder("tally := 0", "tally++", 5000), "tally")
	add(heavy, "20001", "len([]int{", repeat("1, ", 20_001), "})")
	for _, brackets := range [][3]string{{"(", "1", ")"}, {"{", "", "}"}, {"[]any{", "1", "}"}, {"func() {", "", "}()"}, {"if true {", "", "}"}} {
		add(light, "limit of 500", nest(brackets[0], brackets[1], brackets[2], 2000))
		add(heavy, "ok", nest(brackets[0], brackets[1], brackets[2], 490))
	}
	for _, chain := range [][3]string{
		{"one := 1\n", "- ", "one"},
		{"yes := true\n_ = ", "!", "yes"},
		{"one := 1\none", " + one", ""},
		{"yes := true\nyes", " && yes", ""},
		{"one := 1\n", "if one == 0 {} else ", "{}"},
		{"type ring struct{ next *ring }\nround := &ring{}\nround.next = round\nround", ".next", " == round"},
		{"type again func() again\nvar call again\ncall = func() again { return call }\ncall", "()", ";"},
		{"row := []int{1}\nrow", "[:]", ""},
	} {
		add(light, "limit of 2500", chain[0], repeat(chain[1], 3000), chain[2])
		add(heavy, "limit of 2500", chain[0], repeat(chain[1], 120_000), chain[2])
		add(heavy, "ok", chain[0], repeat(chain[1], 2400), chain[2])
	}
	for _, constructor := range []string{"[]", "*", "[1]", "map[int]", "chan ", "func() "} {
		add(light, "limit of 200", "var deep ", repeat(constructor, 500), "int")
		add(light, "ok", "var deep ", repeat(constructor, 190), "int\nany(deep) != nil")
	}

	const parts, instances = "limit of 1000000", "limit of 10000 instances"
	add(light, "limit of 16 MiB", ladder(`const text0 = "ab"`, "const text@ = text# + text#", 60), "len(text60)")
	add(light, "limit of 16 MiB", ladder(`const text0 = ""`, "const text@ = text# + text#", 60), `text60 == "a"`)
	add(light, "overflow", ladder("const big0 = 1 << 100", "const big@ = big# * big#", 60))
	add(light, "CompileError", ladder("const big0 = 1e100", "const big@ = big# * big#", 60))
	add(light, "1548008755920", ladder("const fib0, next0 = 0, 1", "const fib@, next@ = next#, fib# + next#", 60), "fib60")
	add(light, parts, ladder("type wide0 struct{}", "type wide@ struct{ a, b wide# }", 60))
	add(light, parts, ladder("type wide0 = int", "type wide@ = func(wide#) wide#", 60), "var broad wide60")
	add(light, parts, ladder("type wide0 interface{}", "type wide@ interface{ wide#; wide# }", 60))
	add(light, parts, ladder("type wide0[T any] struct{ a, b T }", "type wide@[T any] struct{ a wide#[wide#[T]] }", 60))
	add(light, parts, "var broad ", nest("struct{ a, b ", "int", "}", 60))
	const twice = "type couple[A, B any] struct{ a A; b B }\nfunc twice[T any](x T) *couple[T, T] { return nil }\n"
	add(heavy, instances, twice, nest("twice(", "1", ")", 60))
	add(heavy, instances, twice, "var broad = ", nest("twice(", "1", ")", 60))
	add(heavy, instances, "func both[T any](x T) (s struct{ a, b T }) { return }\n", nest("both(", "1", ")", 60))
	add(heavy, instances, ladder("func fork0[T any]() {}", "func fork@[T any]() { fork#[[]T](); fork#[*T]() }", 60), "fork60[int]()")
	add(heavy, instances, ladder("func fork0[T any]() {}", "func fork@[T any]() { fork#[func(T) T]() }", 60), "fork60[int]()")
	branches := ladder("type branch0[T any] struct{}", "type branch@[T any] struct{ a *branch#[[]T]; b *branch#[*T] }", 60)
	add(heavy, "limit of 5000", branches, "var broad branch60[int]")
	add(heavy, "limit of 5000", branches, "branch60[int]{}")
	add(heavy, "limit of 1 MiB", ladder("type branch0[T any] struct{}", "type branch@[T any] struct{ a *branch#[func(T) T] }", 60), "branch60[int]{}")
	return scripts
}
