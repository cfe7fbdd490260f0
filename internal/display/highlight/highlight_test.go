package highlight

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestHTML(t *testing.T) {
	short := strings.NewReplacer(`<span class="`, "[", `">`, " ", "</span>", "]")
	for source, want := range map[string]string{
		`if n := len(x); f(1) {} // <b>`: `[keyword if] n := [builtin len](x); [function f]([number 1]) {} [comment // &lt;b&gt;]`,
		"!echo `a\nx := 1":               "[magic !echo `a]\nx := [number 1]",
		"x := a &&\n!b\n%time f()":       "x := a &amp;&amp;\n!b\n[magic %time f()]",
		"s := `a\r\n%b` + t":             "s := [string `a\r\n%b`] + t",
		"%%writefile a\nif 1":            "[magic %%writefile a]\nif 1",
	} {
		if got := short.Replace(HTML(source)); got != want {
			t.Errorf("%q gave %q, want %q", source, got, want)
		}
	}
}

func TestPiecesAddUpToTheSource(t *testing.T) {
	parts := []string{"x", "if", "`", `"`, "'", "/*", "*/", "//", "\n", "\r", "%", "!", "(", "}", " ", "1.", "∇", "\xff", "\x00", "\ufeff"}
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOf(rapid.SampledFrom(parts)).Draw(t, "parts"), "")
		joined := ""
		split(source, func(_ class, piece string) { joined += piece })
		if joined != source {
			t.Fatalf("got %q", joined)
		}
	})
}
