package interp

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/assist"
)

const definitions = `
type base struct {
	// id tells models apart.
	id int
	bias *tensor.Tensor
}
func (b *base) reset() { b.id = 0 }

// A model has weights.
type model struct {
	pad byte
	*base
	W *tensor.Tensor
}

// String is loud.
func (m model) String() string { fmt.Println("user code ran"); return "" }

// scale doubles <x>.
func scale(x float64) float64 {
	return 2 * x
}

// limit is the most.
const limit = 3

// weights are learned.
weights := tensor.Zeros(2, 3)
net := &model{base: &base{bias: tensor.Ones(7)}, W: weights}
var empty model
var builder strings.Builder
`

func prepared(t testing.TB) *notebook {
	n := newNotebook(t)
	n.run(definitions)
	return n
}

// atCursor splits off the ‸ that marks the cursor.
func atCursor(marked string) (text string, offset int) {
	return strings.Replace(marked, "‸", "", 1), strings.Index(marked, "‸")
}

func TestComplete(t *testing.T) {
	n := prepared(t)
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("data/deep", 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("data/digits.csv", nil, 0o666); err != nil {
		t.Fatal(err)
	}
	for marked, want := range map[string]string{
		"wei‸":                             "weights",
		"sca‸":                             "scale scanner",
		"appe‸":                            "append",
		"fallt‸":                           "fallthrough",
		"strco‸":                           "strconv",
		"strings.ToU‸":                     "ToUpper ToUpperSpecial",
		"strings.toupp‸":                   "ToUpper ToUpperSpecial",
		"slices.SortF‸":                    "SortFunc",
		"import s \"strings\"\ns.Repe‸":    "Repeat",
		"net.‸":                            "String W base bias id pad reset",
		"net.‸\nfmt.Println(1)":            "String W base bias id pad reset",
		"net.\n\tre‸":                      "reset",
		"base{}.‸":                         "bias id",
		"builder.‸":                        "Cap Grow Len Reset String Write WriteByte WriteRune WriteString",
		"net.W.Abs().DTy‸":                 "DType",
		"fmt.Println(scale(float64(net.i‸": "id",
		"unknown(net.i‸)":                  "id",
		"func f(zeta int) {\n\tfor zed := range 3 {\n\t\tze‸": "zed zeta",
		"func f() { ze‸; zeta := 1 }":                         "",
		"{ zeta := 1 }\nze‸":                                  "",
		"zeta := 1\nfunc f() { ze‸":                           "zeta",
		"x := (ze‸\nfunc zeta() {}":                           "zeta",
		"a := := 1\nzeta := base{}\nzeta.i‸":                  "id",
		"for zed := 0; zed < net.i‸":                          "id",
		"for _, m := range []model{{}} { if m.p‸":             "pad",
		"switch v := any(net).(type) {\ncase *base:\n\tv.r‸":  "reset",
		"switch {\ncase net.i‸":                               "id",
		"func (m model) f() { m.p‸":                           "pad",
		"func f[T fmt.Stringer](v T) { v.‸":                   "String",
		"go func(zeta base) { zeta.i‸":                        "id",
		"defer net.r‸":                                        "reset",
		"import zeta \"os\"\nze‸":                             "zeta",
		"func f(b strings.Bui‸":                               "Builder",
		"model{‸":                                             "W base pad",
		"model{W: nil, ‸}":                                    "base pad",
		"[]*base{{bia‸":                                       "bias",
		"model{W: wei‸":                                       "weights",
		"größe := 1\ngrö‸":                                    "größe",
		`import "encoding/cs‸`:                                "encoding/csv",
		"import (\n\t\"fmt\"\n\tj \"encoding/cs‸\"\n)":        "encoding/csv",
		"%ti‸":                 "%time %timeit",
		"%%w‸":                 "%%writefile",
		"%doc %wh‸":            "%who",
		"%timeit net.i‸":       "id",
		"%time net.i‸":         "id",
		"!echo it's (\nnet.i‸": "id",
		`os.Open("data/d‸")`:   "deep/ digits.csv",
		"%load data/di‸":       "digits.csv",
		"%cd data/‸":           "deep/",
		"!ls -l da‸":           "data/",
		"x := 1 // wei‸":       "",
		"/* net.‸ */":          "",
		"/* c */ wei‸":         "weights",
		`"wei‸`:                "",
		"1.‸":                  "",
		"%%writefile a\nwei‸":  "",
	} {
		text, offset := atCursor(marked)
		completion := n.Complete(text, offset)
		var got []string
		for _, match := range completion.Matches {
			got = append(got, match.Text)
			if !strings.HasPrefix(strings.ToLower(match.Text), strings.ToLower(text[completion.Start:completion.End])) {
				t.Errorf("%q: %s replaces %q", marked, match.Text, text[completion.Start:completion.End])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %.200v, want %s", marked, got, want)
		}
	}
	want := []Match{{Text: "scale", Kind: "function", Detail: "func(x float64) float64"}}
	if got := n.Complete("scal", 4).Matches; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInspect(t *testing.T) {
	n := prepared(t)
	for marked, wants := range map[string][]string{
		"sc‸ale":                        {"func scale(x float64) float64", "scale doubles <x>.", "cell 1", "return 2 * x"},
		"fmt.Println(scale(1 + ‸":       {"func scale("},
		"fmt.Println(scale(1), \"a‸":    {"func fmt.Println(a ...any) (n int, err error)"},
		"slices.Max[[]int](‸":           {"func slices.Max["},
		"weights‸":                      {"var weights *tensor.Tensor", "shape [2 3], float32, on CPU:0", "weights are learned."},
		"net.bias‸":                     {"net.bias: shape [7]"},
		"net‸":                          {"var net *model", "net.W: shape [2 3]", "net.base.bias: shape [7]"},
		"empty.bias‸":                   {"field bias *tensor.Tensor"},
		"empty.W‸":                      {"empty.W: nil"},
		"net.id‸":                       {"id tells models apart."},
		"net.String‸()":                 {"func (model) String() string", "String is loud."},
		"model‸{}":                      {"A model has weights.", "func (*base) reset()", "func (model) String()"},
		"limit‸":                        {"= 3", "limit is the most."},
		"tensor.Zeros(‸":                {"func tensor.Zeros(shape ...int) *tensor.Tensor\n\nZeros "},
		"tensor‸":                       {"package tensor", "Package tensor"},
		"import \"os‸\"":                {"package os"},
		"len(‸":                         {"func len("},
		"%time‸it x":                    {"%timeit STATEMENT"},
		"// f is new.\nfunc f() {}\nf‸": {"f is new."},
		"func f(n uint8) { g(n‸":        {"var n uint8"},
		"// scale‸":                     nil,
		"nothing‸":                      nil,
	} {
		var bundle display.Bundle
		stdout, _ := captured(t, func() { bundle = n.Inspect(atCursor(marked)) })
		if stdout != "" || (bundle[display.Markdown] == "") != (wants == nil) {
			t.Errorf("%q: got %q, and printed %q", marked, bundle, stdout)
		}
		for _, want := range wants {
			if !strings.Contains(bundle[display.Text], want) {
				t.Errorf("%q: want %q in:\n%s", marked, want, bundle[display.Text])
			}
		}
	}
	if got := n.Inspect("scale", 0)[display.Markdown]; !strings.Contains(got, `doubles \<x>`) {
		t.Errorf("a comment's text is not escaped in:\n%s", got)
	}
}

func TestHelpWhileACellRuns(t *testing.T) {
	n := prepared(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan Result)
	go func() { ended <- n.Execute(ctx, 2, "started := true\nfor {}") }()
	for len(n.Complete("starte", 6).Matches) == 0 {
		select {
		case result := <-ended:
			t.Fatal("the cell ended:", result.Err)
		default:
		}
	}
	if got := n.Inspect("weights", 0)[display.Text]; !strings.Contains(got, "[2 3]") {
		t.Error(got)
	}
	cancel()
	<-ended
}

// TestHelpWithMangledCells calls the assistant itself, so that a panic is seen.
func TestHelpWithMangledCells(t *testing.T) {
	n := prepared(t)
	before := n.run("%who").stdout
	paths, _ := filepath.Glob("testdata/cases/*.txt")
	pieces := strings.Fields("( ) { } [ ] . , ; : := \" ` ' /* // func type for case import % ! \xff é net. model")
	random := rand.New(rand.NewPCG(1, 2))
	count := 600
	if testing.Short() {
		count = 60
	}
	for range count {
		text := strings.Join(readCells(t, paths[random.IntN(len(paths))]), "")
		for range random.IntN(5) {
			start := random.IntN(len(text) + 1)
			text = text[:start] + pieces[random.IntN(len(pieces))] + text[min(start+random.IntN(12), len(text)):]
		}
		offset := random.IntN(len(text) + 1)
		if random.IntN(2) == 0 {
			text = text[:offset]
		}
		err := n.assist(text, func(a assist.Assistant) {
			start, matches := a.Complete(text, offset)
			if all := fmt.Sprint(matches, a.Inspect(text, offset)); start < 0 || start > offset || strings.Contains(all, "·") {
				t.Errorf("at %d of %q: start %d, and %s", offset, text, start, all)
			}
		})
		if err != nil {
			t.Errorf("at %d of %q: %v", offset, text, err)
		}
	}
	for _, offset := range []int{-1, 99} {
		n.Complete("net.", offset)
		n.Inspect("net.", offset)
	}
	if after := n.run("%who").stdout; after != before {
		t.Errorf("the session changed from\n%sto\n%s", before, after)
	}
}

func readCells(t testing.TB, path string) (cells []string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, section := range archive.Files {
		if section.Name == "cell" {
			cells = append(cells, string(section.Data))
		}
	}
	return cells
}

func BenchmarkComplete(b *testing.B) {
	n := prepared(b)
	for b.Loop() {
		n.Complete(atCursor("for range 3 {\n\tfmt.Println(net.W.‸"))
	}
}

func BenchmarkInspect(b *testing.B) {
	n := prepared(b)
	for b.Loop() {
		n.Inspect(atCursor("for range 3 {\n\tnet.W.Reshape(2, ‸"))
	}
}
