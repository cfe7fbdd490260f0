package summary

import (
	"fmt"
	"html"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

const (
	// A tensor of up to fewValues elements shows them, and one of up to tiny needs no statistics.
	fewValues = 100
	tiny      = 6

	monospace = "font-family:Menlo,Consolas,monospace;font-size:13px;line-height:1.5"
)

// A Headline is a tensor in one line.
type Headline struct {
	// Spec is the dtype and shape, and Place the device and what kind of tensor it is.
	Spec, Place string
	// Figures is the range, mean and deviation, or the values if they are very few.
	Figures   string
	Sparkline string
	// Flags warns of NaN, Inf and all zeros.
	Flags string
	Stats Stats
}

// Describe returns a tensor's headline. Only the sparkline is drawn from a sample.
func Describe(x *tensor.Tensor) Headline {
	if isParallel(x) {
		return describeParallel(x)
	}
	h := Headline{Spec: specOf(x), Place: placeOf(x)}
	if x.Size() == 0 {
		h.Flags = "empty"
		return h
	}
	if x.Size() <= tiny {
		h.Figures = strings.Join(strings.Fields(x.String()), " ")
	}
	if x.DType() == tensor.String {
		return h
	}
	s := Measure(x)
	h.Stats = s
	var flags []string
	for i, n := range []int{s.NaN, s.PosInf, s.NegInf} {
		if n > 0 {
			flags = append(flags, Commas(n)+[]string{" NaN", " +Inf", " -Inf"}[i])
		}
	}
	h.Flags = strings.Join(flags, ", ")
	switch {
	case x.Size() == 1:
		h.Flags = ""
	case s.Finite == x.Size() && s.Min == 0 && s.Max == 0:
		h.Flags = "all zeros"
	case x.Size() <= tiny || s.Finite == 0:
	case x.DType() == tensor.Bool:
		h.Figures = Commas(int(math.Round(s.Mean*float64(s.Finite)))) + " of " + Commas(s.Finite) + " true"
	default:
		h.Figures = fmt.Sprintf("[%s, %s] μ=%s σ=%s", Number(s.Min), Number(s.Max), Number(s.Mean), Number(s.Std))
		if x.DType().Is(backend.Complexes) {
			h.Figures = "|x| " + h.Figures
		}
		if s.Min < s.Max {
			h.Sparkline = sparkline(Count(sample(x, 1<<15), s.Min, s.Max, 10))
		}
	}
	return h
}

func sparkline(counts []int) string {
	most, line := max(slices.Max(counts), 1), make([]rune, len(counts))
	for i, n := range counts {
		line[i] = '▁' + rune((7*n+most/2)/most)
	}
	return string(line)
}

// Number writes v to four significant digits, or in full if it is a modest integer.
func Number(v float64) string {
	if v == math.Trunc(v) && math.Abs(v) < 1e9 {
		return strconv.Itoa(int(v))
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}

// Commas writes a count with its thousands marked.
func Commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Commas(n/1000), n%1000)
}

func joinWords(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "  ")
}

// String returns the headline as text.
func (h Headline) String() string { return joinWords(h.Spec, h.Place, h.Figures, h.Sparkline, h.Flags) }

func (h Headline) html() string {
	return joinWords("<b>"+h.Spec+"</b>", tinted(shade.Ink, h.Place), html.EscapeString(h.Figures),
		tinted(shade.Blue, h.Sparkline), tinted(shade.Red, h.Flags))
}

func tinted(c color.Color, text string) string {
	if text == "" {
		return ""
	}
	return `<span style="color:` + shade.Hex(c) + `">` + html.EscapeString(text) + "</span>"
}

// Block wraps HTML in the type that all summaries use. Its colour is the page's own.
func Block(content string) string {
	return `<div style="` + monospace + `;white-space:pre-wrap">` + content + "</div>"
}

// Tensor returns the forms of a tensor: its headline, and its values or their heatmaps.
func Tensor(x *tensor.Tensor) display.Bundle {
	if isParallel(x) {
		return components(x)
	}
	h := Describe(x)
	if x.Size() == 0 {
		return display.Bundle{display.Text: h.String(), display.HTML: Block(h.html())}
	}
	values := x.String()
	if x.Rank() == 0 {
		text := values + "  " + x.DType().String() + " " + h.Place
		return display.Bundle{display.Text: text, display.HTML: Block(html.EscapeString(values) + tinted(shade.Ink, text[len(values):]))}
	}
	if x.Size() <= tiny {
		h.Figures = ""
	}
	listing := `<div style="white-space:pre">` + html.EscapeString(values) + "</div>"
	if x.Size() <= fewValues || x.DType() == tensor.String {
		return display.Bundle{display.Text: h.String() + "\n" + values, display.HTML: Block(h.html() + listing)}
	}
	if strings.Count(values, "\n") > 20 {
		values = textHeatmap(x, h.Stats)
	}
	return display.Bundle{
		display.Text: h.String() + "\n" + values,
		display.HTML: Block(h.html() + heatmaps(x, h.Stats) + "<details><summary>" + tinted(shade.Ink, "values") + "</summary>" + listing + "</details>"),
	}
}
