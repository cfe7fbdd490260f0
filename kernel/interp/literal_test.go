package interp

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// repeated joins count copies of an element, in each of which # is its index.
func repeated(element string, count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(element, "#", fmt.Sprint(i)) + ",")
	}
	return text.String()
}

const literalDeclarations = `
type point struct { X, y float32; Tags []string }
type label string
func (l label) String() string { return "<" + string(l) + ">" }
func (l label) area() int { return len(l) }
type shape interface{ area() int }
type tree struct { n int8; kids []tree; next *tree }
type padded struct { a, _ int }
type row []int
type flag bool
var calls []int
func note(n int) int { calls = append(calls, n); return n }
var nan, one = math.NaN(), 1
`

// literalShapes are literals, each as its type and an element to repeat. More may follow those.
var literalShapes = []struct{ kind, element, rest string }{
	{"[][]float64", "{#.1, -#.5, 1e-3, 4}", "{}, nil, {nan, -0.0, 1e-400}"},
	{"[...][2]uint64", "{#, 1<<64 - 1}", "200: {1: 7}, {8}"},
	{"[]float32", "#.3", "1 + 1.0/(1<<24) + 1.0/(1<<60), 'a'"},
	{"[]complex64", "# + 0.1i", "3"},
	{"[]string", `"row #\x00\xff"`, `"", "a" + "b"`},
	{"[]int", "-#", "math.MinInt64, 2.0, note(1), 300: note(2), 250: one << 3"},
	{"[]flag", "# > 4", "one > 0"},
	{"[]point", `{#, 2, []string{"t#"}}`, "{y: float32(note(3))}, {Tags: strings.Fields(`a b`), X: 1}"},
	{"[]padded", "{a: #}", "{1, note(4)}"},
	{"[]row", "{#}", "[]int{1}, make([]int, 2)"},
	{"[]tree", "{1, []tree{{n: 2, kids: []tree{{}}}}, nil}", ""},
	{"map[string]int", `"k#": #`, `fmt.Sprint("k", note(5)): note(6)`},
	{"map[[2]int][]byte", "{#, 1}: {#}", "{0, 2}: {9}"},
	{"map[any]any", `#: map[string]any{"a": []any{#, 1.5, 'x', "s", nil, true}}`, `label("l"): point{X: 1}, 1.5: note(7), nil: error(nil)`},
	{"[]shape", `label("#")`, "nil, label(fmt.Sprint(one))"},
	{"[]struct{ S shape; D time.Duration; C <-chan int }", `{label("#"), # * time.Second, nil}`, "{label(fmt.Sprint(one)), time.Duration(one), (chan int)(nil)}"},
	{"[]image.Rectangle", "{Max: image.Point{#, 2}}", "image.Rect(1, 2, 3, 4)"},
}

func TestLargeLiteralsPrintAsCompiled(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	source := `package main
import ("encoding/json"; "fmt"; "image"; "math"; "strings"; "time")` + literalDeclarations +
		"func generic[T any](x T) []struct{ N int; V T } { return []struct{ N int; V T }{" + repeated("{N: #}", 70) + "{V: x}} }\n" +
		"func numbers[T ~int, S ~[]T]() S { return S{" + repeated("#", 70) + "} }\n" +
		"func fresh() []*tree { return []*tree{" + repeated("{n: #, next: &tree{n: 1}}", 70) + "} }\n" +
		"var global = &[...]int{" + repeated("#", 70) + "one}\n" +
		"func main() {\n"
	for _, shape := range literalShapes {
		source += fmt.Sprintf("fmt.Printf(\"%%#v\\n%%[1]v\\n\", %s{%s%s})\n", shape.kind, repeated(shape.element, 70), shape.rest)
	}
	source += `fresh()[3].next.n++
	encoded, err := json.Marshal([]any{` + repeated("&point{X: #}", 70) + `})
	fmt.Println(fresh()[3].next.n, *global, generic("s"), numbers[int, row](), string(encoded), err)
	fmt.Println(append([]int{1}, ` + repeated("#", 70) + `note(8)), ` + repeated("#.5", 70) + `one)
	fmt.Println([]func() int{70: func() int { return len([]int{` + repeated("#", 70) + `}) }, 0: ` + repeated("nil", 70) + `}[70](), calls)
}`
	printsAsCompiled(t, "literals.go", source, exec.Command(compileProgram(t, source)))
}

// Lowered as statements, an element allocates over 20 KB.
func TestLargeLiteralsTakeLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles large cells")
	}
	const rows, mostForRow = 3000, 10_000
	texts := []string{"x := append([]float64{}, " + repeated("#.5, 1, 2, 3", rows) + ")"}
	for _, shape := range []struct{ kind, element string }{
		{"[][]float64", "{#.1, 3.5, 1.4, 0.2}"},
		{"[...][4]float32", "{#.1, 3.5, 1.4, 0.2}"},
		{"[]*point", `{#, 2, []string{"t#"}}`},
		{"[]string", `"a#", "b", "c", "d"`},
		{"map[string][]int", `"k#": {#, 2}`},
		{"[]any", `map[string]any{"n": #}`},
	} {
		texts = append(texts, "x := "+shape.kind+"{"+repeated(shape.element, rows)+"}")
	}
	texts = append(texts, "x := [][]float64{"+repeated("{#.1, 3.5, 1.4, 0.2}", rows)+"{nan, math.Inf(1)}}")
	n := newNotebook(t)
	n.run(literalDeclarations)
	for _, text := range texts {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		n.run(text)
		runtime.ReadMemStats(&after)
		if forRow := (after.TotalAlloc - before.TotalAlloc) / rows; forRow > mostForRow {
			t.Errorf("%.50s... allocated %d bytes for each row", text, forRow)
		}
		n.expect(fmt.Sprint("len(x) >= ", rows), "true")
	}
}

func TestPastedTableFitsInLittleMemory(t *testing.T) {
	if inSmallProcess(t) {
		n := newNotebook(t)
		n.expect("x := [][]float64{"+repeated("{#.1, 3.5, 1.4, 0.2}", 30_000)+"}; fmt.Sprint(len(x), x[29_999])", "30000 [29999.1 3.5 1.4 0.2]")
		t.Logf("the peak was %d MiB", residentMiB("VmHWM"))
	}
}
