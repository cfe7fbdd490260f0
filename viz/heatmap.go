package viz

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/raw"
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
func Heatmap(x *tensor.Tensor, options ...Option) *Figure {
	s := configure("Heatmap", options, axisOptions+"Labels ValueRange Extent")
	raw.Need("Heatmap", x)
	if x.Rank() != 1 && x.Rank() != 2 {
		raw.Failf("Heatmap", "needs a matrix, not shape %v; pick one with At, or use Show or Images", x.Shape())
	}
	c := chart.Chart{X: chart.Axis{Whole: true}, Y: chart.Axis{Whole: true, Reversed: true}}
	if x.Size() == 0 {
		return s.figure(c, defaultWidth, defaultHeight)
	}
	columns := x.Dim(-1)
	rows := x.Size() / columns
	if s.extent != nil && s.labels != nil {
		raw.Failf("Heatmap", "Labels and Extent cannot both mark the axes")
	}
	if n := len(s.labels); n > 0 && n != rows && n != columns {
		raw.Failf("Heatmap", "%d labels fit neither axis of shape %v", n, x.Shape())
	}
	if len(s.labels) == rows {
		c.Y.Names = s.labels
	}
	if len(s.labels) == columns {
		c.X.Names = s.labels
	}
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
	if rows <= 12 && columns <= 12 {
		c.Layers = append(c.Layers, cellTexts(values, layer.Image)...)
	}
	height := min(max(440*rows/columns, 110), 400)
	return s.figure(c, min(max(height*columns/rows+130, 300), 720), height+40)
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

// cellTexts writes each value on its cell, in black or white.
func cellTexts(values []float64, img image.Image) []chart.Layer {
	layers := []chart.Layer{{Color: color.Black}, {Color: color.White}}
	for i, v := range values {
		column, row := i%img.Bounds().Dx(), i/img.Bounds().Dx()
		l := &layers[0]
		if color.GrayModel.Convert(img.At(column, row)).(color.Gray).Y < 135 {
			l = &layers[1]
		}
		text := strconv.FormatFloat(v, 'g', 2, 64)
		if size := math.Abs(v); size >= 10 && size < 1e5 {
			text = strconv.FormatFloat(v, 'f', 0, 64)
		}
		l.Kind, l.Width, l.Backdrop = chart.Texts, 50, true
		l.X, l.Y, l.Texts = append(l.X, float64(column)), append(l.Y, float64(row)), append(l.Texts, text)
	}
	return layers
}
