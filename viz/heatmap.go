package viz

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

// mostCells is the longest side of a heatmap, in values.
const mostCells = 320

// Heatmap colours the elements of a matrix, with row 0 at the top unless [Extent] gives it
// coordinates. The scale is white at zero if the values have both signs. NaN is magenta and Inf is yellow.
// In a large matrix, each block shows its element that is farthest from the mean.
//
// The matrix is a tensor, a slice of rows, or a table. A table's names label the columns. Its keys label the rows or, if it
// has none, a first column that is not floats. So the results of Pivot, Correlation and GroupBy can be drawn as they are.
func Heatmap(matrix any, options ...Option) *Figure {
	s := configure("Heatmap", options, axisOptions+"Labels RowLabels ColumnLabels ValueRange Extent")
	if s.extent != nil && (s.labels != nil || s.rowLabels != nil || s.columnLabels != nil) {
		raw.Failf("Heatmap", "Labels and Extent cannot both mark the axes")
	}
	if t, ok := matrix.(*dataio.Table); ok {
		matrix = s.matrixOf(t)
	}
	x := tensorOf("Heatmap", matrix)
	if x.Rank() != 1 && x.Rank() != 2 {
		raw.Failf("Heatmap", "needs a matrix, not shape %v; pick one with At, or use Show or Images", x.Shape())
	}
	c := chart.Chart{X: chart.Axis{Whole: true}, Y: chart.Axis{Whole: true, Reversed: true}}
	if x.Size() == 0 {
		return s.figure(c, defaultWidth, defaultHeight)
	}
	columns := x.Dim(-1)
	rows := x.Size() / columns
	if n := len(s.labels); n > 0 && n != rows && n != columns {
		raw.Failf("Heatmap", "%d labels fit neither axis of shape %v", n, x.Shape())
	}
	if len(s.labels) == rows {
		c.Y.Names = s.labels
	}
	if len(s.labels) == columns {
		c.X.Names = s.labels
	}
	if s.rowLabels != nil && len(s.rowLabels) != rows || s.columnLabels != nil && len(s.columnLabels) != columns {
		raw.Failf("Heatmap", "%d RowLabels and %d ColumnLabels do not fit shape %v", len(s.rowLabels), len(s.columnLabels), x.Shape())
	}
	c.X, c.Y = mergeAxes(chart.Axis{Names: s.columnLabels}, c.X), mergeAxes(chart.Axis{Names: s.rowLabels}, c.Y)
	stats := summary.Measure(x)
	values, down, across := pool(x, rows, columns, stats.Mean)
	if s.extent != nil {
		bands := slices.Collect(slices.Chunk(values, across))
		slices.Reverse(bands)
		values = slices.Concat(bands...)
	}
	scale := shade.Scale{Low: stats.Min, High: stats.Max}
	if s.low < s.high {
		scale = shade.Scale{Low: s.low, High: s.high, Diverging: s.low == -s.high}
	} else if stats.Min < 0 && stats.Max > 0 {
		scale = shade.AboutZero(stats.Min, stats.Max)
	}
	layer := raster(values, down, across, scale)
	layer.X, layer.Y, layer.Scale = []float64{-0.5, float64(columns) - 0.5}, []float64{-0.5, float64(rows) - 0.5}, &scale
	c.Layers, c.Note = []chart.Layer{layer}, oddColors(stats)
	if e := s.extent; e != nil {
		c.X, c.Y = chart.Axis{}, chart.Axis{}
		c.Layers[0].X, c.Layers[0].Y = []float64{e[0], e[1]}, []float64{e[3], e[2]}
		return s.figure(c, defaultWidth, 400)
	}
	const frame, letter = 130, 7 // the pixels beside the cells, and those of a character
	height := min(max(440*rows/columns, 110), 400)
	width := min(max(height*columns/rows+frame, 300), 720)
	if rows <= 12 && columns <= 12 {
		texts := cellLabels(values)
		c.Layers, width = append(c.Layers, cellTexts(texts, layer.Image)...), max(width, frame+columns*letter*longest(texts))
	}
	return s.figure(c, width+letter*max(longest(c.Y.Names)-4, 0), height+40+letter*max(longest(c.X.Names)-4, 0)*2/3)
}

// longest returns the most characters that any of some labels is drawn with.
func longest(texts []string) (n int) {
	for _, text := range texts {
		n = max(n, min(utf8.RuneCountInString(text), 28))
	}
	return n
}

// matrixOf returns a table's numbers, and takes its labels unless the options give others.
func (s *settings) matrixOf(t *dataio.Table) *tensor.Tensor {
	names, keys := t.Names(), t.Keys()
	if keys == nil && len(names) > 0 && !strings.HasPrefix(t.Type(names[0]), "float") {
		keys = names[:1]
	}
	if len(keys) > 0 && len(keys) < len(names) {
		if names = names[len(keys):]; s.rowLabels == nil {
			s.rowLabels = textsOf(t, keys[0])
			for _, key := range keys[1:] {
				for i, text := range textsOf(t, key) {
					s.rowLabels[i] += ", " + text
				}
			}
		}
	}
	if s.columnLabels == nil {
		s.columnLabels = names
	}
	var values []float64
	for _, name := range names {
		if !isNumeric(t, name) {
			raw.Failf("Heatmap", "column %q holds %s, not numbers; leave it out with Drop", name, t.Type(name))
		}
		values = append(values, t.Column(name).Float64s()...)
	}
	return tensor.Of(values).Reshape(len(names), t.Len()).T()
}

func oddColors(s summary.Stats) string {
	note := ""
	if s.NaN > 0 {
		note = fmt.Sprint(s.NaN, " NaN in magenta")
	}
	if n := s.PosInf + s.NegInf; n > 0 {
		note = chart.Join(note, fmt.Sprint(n, " Inf in yellow"))
	}
	return note
}

// raster returns a layer of coloured values, which has yet to be placed.
func raster(values []float64, rows, columns int, scale shade.Scale) chart.Layer {
	layer := chart.Layer{Kind: chart.Raster, Image: scale.Image(values, rows, columns), Levels: make([]float64, len(values))}
	for i, v := range values {
		if layer.Levels[i] = v; shade.Finite(v) {
			layer.Levels[i] = shade.Fraction(v, scale.Low, scale.High)
		}
	}
	return layer
}

// pool shrinks a matrix to at most mostCells each way. It reads a band of rows at a time.
func pool(x *tensor.Tensor, rows, columns int, mean float64) (pooled []float64, down, across int) {
	down, across = min(rows, mostCells), min(columns, mostCells)
	pooled = slices.Repeat([]float64{mean}, down*across)
	for band := range down {
		summary.Quietly(func() {
			values := read("Heatmap", x.Reshape(rows, columns).Slice(0, band*rows/down, (band+1)*rows/down))
			for i, v := range values {
				if cell := &pooled[band*across+i%columns*across/columns]; math.IsNaN(v) || math.Abs(v-mean) > math.Abs(*cell-mean) {
					*cell = v
				}
			}
		})
	}
	return pooled, down, across
}

// cellLabels spells values with the fewest digits that tell them from each other, and from 1. It stops a little
// past the digits that their range needs, since among many values some two are always close.
func cellLabels(values []float64) []string {
	spell := func(values []float64, digits int) (texts []string) {
		for _, v := range values {
			text := strconv.FormatFloat(v, 'g', digits, 64)
			if size := math.Abs(v); size >= 10 && size < 1e5 && digits <= int(math.Log10(size))+1 {
				text = strconv.FormatFloat(v, 'f', 0, 64)
			}
			texts = append(texts, text)
		}
		return texts
	}
	most := 3
	if len(values) <= 36 {
		most = 5
	}
	if low, high := shade.Extent(values); low < high {
		most += int(max(math.Log10(max(-low, high)/(high-low)), 0))
	}
	withOne, best, told := append(slices.Clip(values), 1), 2, 0
	for digits := 2; digits <= min(most, 12); digits++ {
		if n := len(distinct(spell(withOne, digits))); n > told {
			best, told = digits, n
		}
	}
	return spell(values, best)
}

// cellTexts writes a text on each cell, in black or white.
func cellTexts(texts []string, img image.Image) []chart.Layer {
	layers := []chart.Layer{{Color: color.Black}, {Color: color.White}}
	for i, text := range texts {
		column, row := i%img.Bounds().Dx(), i/img.Bounds().Dx()
		l := &layers[0]
		if color.GrayModel.Convert(img.At(column, row)).(color.Gray).Y < 135 {
			l = &layers[1]
		}
		l.Kind, l.Width, l.Backdrop = chart.Texts, 110, true
		l.X, l.Y, l.Texts = append(l.X, float64(column)), append(l.Y, float64(row)), append(l.Texts, text)
	}
	return layers
}
