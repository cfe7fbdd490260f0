package summary

import (
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// These bound a tensor's heatmaps, and so the size of its display.
const (
	mostFacets = 16
	mostCells  = 40_000
	mostAcross = 640
)

// facets is the part of a tensor that is drawn: its first few matrices, thinned.
type facets struct {
	leading       []int // how many positions of each leading axis are drawn
	rows, columns int
	values        []float64
	omitted       []string
}

func readFacets(x *tensor.Tensor, most, cells, across, down int) facets {
	shape := x.Shape()
	counts, steps := x.Shape(), slices.Repeat([]int{1}, len(shape))
	split := max(len(shape)-2, 0)
	room := most
	for axis := split - 1; axis >= 0; axis-- {
		counts[axis] = min(counts[axis], room)
		room /= counts[axis]
	}
	f := facets{leading: counts[:split], rows: 1}
	if shown, all := counts[:split].Size(), shape[:split].Size(); shown < all {
		f.omitted = append(f.omitted, fmt.Sprintf("%d of %s slices", shown, Commas(all)))
	}
	last := len(shape) - 1
	thin := func(axis, limit int) {
		steps[axis] = (shape[axis]-1)/limit + 1
		counts[axis] = (shape[axis]-1)/steps[axis] + 1
	}
	thin(last, across)
	if last > 0 {
		thin(last-1, down)
		for counts.Size() > cells {
			axis := last
			if counts[last-1] > counts[last] {
				axis--
			}
			thin(axis, counts[axis]*7/8)
		}
		f.rows = counts[last-1]
	}
	f.columns = counts[last]
	for axis := split; axis <= last; axis++ {
		if steps[axis] > 1 {
			f.omitted = append(f.omitted, fmt.Sprintf("1 in %s along axis %d", Commas(steps[axis]), axis))
		}
	}
	f.values = pick(x, counts, steps)
	return f
}

// index returns how the i-th facet is indexed.
func (f facets) index(i int) string {
	text := ":, :]"
	for _, n := range slices.Backward(f.leading) {
		text, i = fmt.Sprintf("%d, %s", i%n, text), i/n
	}
	return "[" + text
}

func (f facets) caveat() string {
	if f.omitted == nil {
		return ""
	}
	return "showing " + strings.Join(f.omitted, ", ")
}

func imageTag(img *image.Paletted, across, down int) string {
	img = shade.Enlarge(img, across, down)
	return fmt.Sprintf(`<img alt="heatmap" width="%d" height="%d" style="vertical-align:middle;margin:0" src="%s">`,
		img.Rect.Dx(), img.Rect.Dy(), shade.DataURL(img))
}

// heatmaps returns the HTML of a tensor's last two axes, once for each position of the others.
func heatmaps(x *tensor.Tensor, s Stats) string {
	f := readFacets(x, mostFacets, mostCells, mostAcross, 320)
	scale := shade.AboutZero(s.Min, s.Max)
	if spread := s.Max - s.Min; spread > 0 && (s.Min > spread || s.Max < -spread) { // about zero, it would be nearly one colour
		scale = shade.Scale{Low: s.Min, High: s.Max}
	}
	low, high := spellEnds(scale.Low, scale.High)
	cells := f.rows * f.columns
	width, height := mostAcross, 320
	if len(f.values) > cells {
		width, height = 170, 112
	}
	zoom := min(max(min(width/f.columns, height/f.rows), 1), 14)
	const leastSide = 16
	across, down := max(zoom, leastSide/f.columns), max(zoom, leastSide/f.rows)
	if f.rows > 4*f.columns { // a batch of features, whose columns must be told apart
		across = max(across, min(112/f.columns, 24))
	}
	var out strings.Builder
	out.WriteString("<div>")
	for i := range len(f.values) / cells {
		out.WriteString(`<div style="display:inline-block;margin:4px 8px 4px 0;font-size:11px">`)
		if len(f.leading) > 0 {
			out.WriteString(tinted(shade.Ink, f.index(i)) + "<br>")
		}
		out.WriteString(imageTag(scale.Image(f.values[i*cells:][:cells], f.rows, f.columns), across, down) + "</div>")
	}
	key := []string{tinted(shade.Ink, low) + " " + imageTag(scale.Image(scale.Ramp(33), 1, 33), 3, 9) + " " + tinted(shade.Ink, high)}
	if s.NaN > 0 {
		key = append(key, tinted(shade.NaN, "■")+" NaN")
	}
	if s.PosInf+s.NegInf > 0 {
		key = append(key, tinted(shade.Inf, "■")+" Inf")
	}
	return out.String() + `</div><div style="font-size:11px">` + joinWords(append(key, tinted(shade.Ink, f.caveat()))...) + "</div>"
}

// textHeatmap shades a tensor's first matrix, for one whose values would fill the terminal.
func textHeatmap(x *tensor.Tensor, s Stats) string {
	f := readFacets(x, 1, mostCells, 76, 16)
	var out strings.Builder
	for row := range slices.Chunk(f.values, f.columns) {
		out.WriteRune('│')
		for _, v := range row {
			if shade.Finite(v) {
				v = shade.Fraction(v, s.Min, s.Max)
			}
			out.WriteString(strings.Repeat(string(shade.Block(v)), min(76/f.columns, 2)))
		}
		out.WriteString("│\n")
	}
	low, high := spellEnds(s.Min, s.Max)
	return out.String() + joinWords(low+"  ░▒▓█ "+high, f.caveat())
}

// spellEnds writes the ends of a scale, with more digits than Number's if they are close.
func spellEnds(low, high float64) (string, string) {
	if shared := math.Log10(max(-low, high) / (high - low)); shared > 2 && shared < 17 {
		return strconv.FormatFloat(low, 'g', int(shared)+3, 64), strconv.FormatFloat(high, 'g', int(shared)+3, 64)
	}
	return Number(low), Number(high)
}
