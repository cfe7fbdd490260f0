package viz

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestTokensStayTextAndShowTheirScores(t *testing.T) {
	tokens := []string{"<s>", " a&b", "\n", "  ", " 日本"}
	figure := Tokens(tokens, vector(2, -1, 0, nan, 0.5), Title("why"))
	svg := string(figure.sheet.Picture().SVG())
	needSoundSVG(t, svg)
	for _, want := range []string{">&lt;s&gt;<", ">a&amp;b<", `>\n<`, ">··<", ">日本<", `fill="#b52430"`, "1 NaN in magenta"} {
		if !strings.Contains(svg, want) {
			t.Errorf("the picture lacks %s", want)
		}
	}
	if text := figure.String(); !strings.Contains(text, "<s> a&b \\n ··  日本\n2   -1  0  NaN 0.5") {
		t.Errorf("the text is\n%s", text)
	}
	long := Tokens(strings.SplitAfter(strings.Repeat("word ", 299), " "), tensor.Randn(1, 300))
	if svg := string(long.sheet.Picture().SVG()); strings.Count(svg, ">word<") != 299 {
		t.Error("a long text lost some of its tokens")
	}
	needSoundSVG(t, string(Tokens(nil, tensor.Zeros(0)).sheet.Picture().SVG()))
}

func TestAttentionLabelsItsQueriesWithTheLastTokens(t *testing.T) {
	figure := Attention(tensor.Randn(1, 3, 2, 4).Softmax(-1), []string{"a", " b", "\n", " d"})
	needSoundSVG(t, string(figure.sheet.Picture().SVG()))
	charts := figure.sheet.Charts
	if c := charts[2]; len(charts) != 3 || strings.Join(c.X.Names, ",") != `a,b,\n,d` || strings.Join(c.Y.Names, ",") != `\n,d` || *c.Layers[0].Scale != *charts[0].Layers[0].Scale {
		t.Errorf("the last of %d charts has the names %q and %q", len(charts), c.X.Names, c.Y.Names)
	}
	if tensor.Try(func() { Attention(tensor.Ones(2, 2), []string{"a"}) }) == nil {
		t.Error("one token was taken for two keys")
	}
}

func TestAttentionLabelsEveryTokenOfALongText(t *testing.T) {
	var tokens []string
	for i := range 150 {
		tokens = append(tokens, fmt.Sprint("w", i))
	}
	if svg := string(Attention(tensor.Rand(150, 150), tokens).sheet.Picture().SVG()); strings.Count(svg, ">w") != 300 {
		t.Errorf("there are %d labels for 150 rows and columns", strings.Count(svg, ">w"))
	}
}

func TestTokensThatCouldNotBeSeenAreEscaped(t *testing.T) {
	tokens := []string{"</text><script>", "\x00\x1b[31m", "\u202eabc", "\xe6", "\u00a0", "\u200d", "a\u200db"}
	for _, figure := range []*Figure{Tokens(tokens, tensor.Ones(7)), Attention(tensor.Ones(7, 7), tokens)} {
		svg := string(figure.sheet.Picture().SVG())
		needSoundSVG(t, svg)
		for _, want := range []string{"&lt;/text&gt;&lt;script&gt;", `\x00\x1b[31m`, `\u202eabc`, `\xe6`, `\u00a0`, `\u200d`, "a\u200db"} {
			if !strings.Contains(svg, ">"+want+"<") {
				t.Errorf("the picture lacks %q", want)
			}
		}
	}
}

func TestSaliencyColoursWhereItsMapIsStrong(t *testing.T) {
	image := tensor.RandInt(256, 8, 8, 3).As(tensor.Uint8)
	picture := Saliency(image, tensor.Of([][]float32{{5, 0}, {0, -5}})).sheet.Charts[0].Layers[0].Image
	warmth := func(x, y int) int { r, _, b, _ := picture.At(x, y).RGBA(); return (int(r) - int(b)) >> 8 }
	if warmth(0, 0) < 100 || warmth(7, 0) != 0 || warmth(7, 7) > -100 {
		t.Errorf("red less blue is %d, %d and %d in the corners", warmth(0, 0), warmth(7, 0), warmth(7, 7))
	}
	needSoundSVG(t, string(Saliency(tensor.Randn(2, 5, 6, 1), tensor.Zeros(2, 5, 6, 1)).sheet.Picture().SVG()))
}
