//go:build go1.27

package interp

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/display"
)

func TestGo127Cases(t *testing.T) { runCases(t, "testdata/go1.27") }

func TestGo127Programs(t *testing.T) {
	programs, _ := filepath.Glob("testdata/go1.27/*.go")
	for _, path := range append(programs, "internal/bindings/generic/testdata/every_go127.go") {
		t.Run(filepath.Base(path), func(t *testing.T) { compareWithCompiler(t, path) })
	}
}

func TestGo127Help(t *testing.T) {
	n := newNotebook(t)
	n.run(`
type inner struct{ depth, width int }
type far struct{ hidden int }
type outer struct {
	inner
	*far
	name string
}
// Convert makes an R.
func (o outer) Convert[R any](f func(outer) R) R { return f(o) }
var o outer
r := rand.New(rand.NewPCG(1, 2))`)
	for marked, want := range map[string]string{
		"outer{‸":                 "depth far inner name width",
		"outer{depth: 1, ‸}":      "far name width",
		"outer{inner: inner{}, ‸": "far name",
		"o.Con‸":                  "Convert",
		"r.N‸":                    "N NormFloat64",
		"uuid.NewV‸":              "NewV4 NewV7",
		"strings.CutL‸":           "CutLast",
		"jsontext.AppendQ‸":       "AppendQuote",
	} {
		var got []string
		for _, match := range n.Complete(atCursor(marked)).Matches {
			got = append(got, match.Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %.200v, want %s", marked, got, want)
		}
	}
	for marked, wants := range map[string][]string{
		"o.Convert‸":            {"Convert[R any](f func(outer) R) R", "Convert makes an R."},
		"outer‸":                {"Convert[R any]"},
		"outer{dep‸th: 1}":      {"field depth int"},
		"r.N(‸":                 {"N[Int ", "N returns a pseudo-random"},
		"uuid.NewV7‸":           {"func uuid.NewV7() uuid.UUID", "NewV7 returns"},
		"jsontext.AppendQuote‸": {"AppendQuote appends a double-quoted"},
	} {
		got := n.Inspect(atCursor(marked))[display.Text]
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%q: want %q in:\n%s", marked, want, got)
			}
		}
	}
}
