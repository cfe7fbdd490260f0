package viz

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

const mostPairs = 8

// Box draws a box plot of the values y for each value of x, or if x is nil for each column of y. It takes them as
// [Line] does, and up to 100 boxes. A box spans the quartiles, with a line at the median. The whiskers reach
// the last values within one and a half boxes of it, and those beyond are dots.
func Box(x, y any, options ...Option) *Figure {
	s := configure("Box", options, axisOptions+"LogY Label Labels Color ColorBy")
	c := s.series("Box", chart.Points, x, y)
	if c.Y.Names != nil {
		raw.Failf("Box", "the values must be numbers; give the categories as x")
	}
	for k := 0; k < len(c.Layers) && isNil(x); k++ {
		layer := &c.Layers[k]
		c.X.Names = append(c.X.Names, cmp.Or(layer.Label, c.Y.Label, strconv.Itoa(k)))
		layer.X, layer.Label = slices.Repeat([]float64{float64(k)}, len(layer.Y)), ""
	}
	width, series, colors := sideBySide(&c), c.Layers, c.Colors()
	var nan, inf, hidden, count int
	c.Layers = nil
	for k, layer := range series {
		groups := map[float64][]float64{}
		for i, v := range layer.Y {
			switch place := layer.X[i]; {
			case math.IsNaN(v) || math.IsNaN(place):
				nan++
			case !shade.Finite(v) || !shade.Finite(place):
				inf++
			default:
				if s.y.Log && v <= 0 { // it still counts in the quartiles
					hidden++
				}
				groups[place] = append(groups[place], v)
			}
		}
		if count += len(groups); count > mostSeries {
			raw.Failf("Box", "draws up to %d boxes, but x has more values than that; give the categories as x, and the numbers as y", mostSeries)
		}
		boxes := chart.Layer{Kind: chart.Bars, Color: colors[k], Width: 0.85 * width, Faint: true}
		lines := chart.Layer{Kind: chart.Line, Color: colors[k], Label: layer.Label, Noted: true}
		dots := chart.Layer{Kind: chart.Points, Color: colors[k]}
		for _, place := range slices.Sorted(maps.Keys(groups)) {
			addBox(&boxes, &lines, &dots, place, groups[place], s.y.Log)
		}
		c.Layers = append(c.Layers, boxes, lines, dots)
	}
	c.Note = chart.NotDrawn(nan, inf, hidden)
	return s.figure(c, defaultWidth, defaultHeight)
}

func addBox(boxes, lines, dots *chart.Layer, place float64, values []float64, isLog bool) {
	slices.Sort(values)
	quantile := func(q float64) float64 {
		rank, weight := math.Modf(q * float64(len(values)-1))
		below, above := values[int(rank)], values[min(int(rank)+1, len(values)-1)]
		return min(max(below*(1-weight)+above*weight, below), above)
	}
	first, median, third := quantile(0.25), quantile(0.5), quantile(0.75)
	boxes.X, boxes.Base, boxes.Y = append(boxes.X, place), append(boxes.Base, first), append(boxes.Y, third)
	low, high, reach := first, third, 1.5*(third-first)
	for _, v := range values {
		switch {
		case isLog && v <= 0:
		case v < first-reach || v > third+reach:
			dots.X, dots.Y = append(dots.X, place), append(dots.Y, v)
		default:
			low, high = min(low, v), max(high, v)
		}
	}
	half := boxes.Width / 2
	for _, stroke := range [][3]float64{{half, median, median}, {0, low, first}, {0, third, high}, {half / 3, low, low}, {half / 3, high, high}} {
		if !isLog || stroke[1] > 0 {
			lines.X, lines.Y = append(lines.X, place-stroke[0], place+stroke[0], place), append(lines.Y, stroke[1], stroke[2], math.NaN())
		}
	}
}

// Pairs draws a pair plot of up to 8 columns of a matrix or a table: a scatter plot of each against each
// other, and a histogram of each. Of a table it takes the columns of numbers. [Labels] names a matrix's columns.
//
//	viz.Pairs(penguins, viz.ColorBy(penguins.Column("species")))
func Pairs(columns any, options ...Option) *Figure {
	s := configure("Pairs", options, frameOptions+"Labels ColorBy Bins")
	if t, ok := columns.(*dataio.Table); ok {
		columns = t.Select(slices.DeleteFunc(t.Names(), func(name string) bool { return !isNumeric(t, name) || t.Type(name) == "bool" })...)
	}
	d := dataOf("Pairs", columns)
	n, names := len(d.columns), d.names
	if s.labels != nil {
		names, s.labels = s.labels, nil
	}
	if n > mostPairs || names != nil && len(names) != n {
		raw.Failf("Pairs", "needs up to %d columns, and with Labels a name for each, but has %d columns and %d names; pick some with Select", mostPairs, n, len(names))
	}
	var sheet chart.Sheet
	for row, y := range d.columns {
		for column, x := range d.columns {
			c := s.series("Pairs", chart.Points, x, y)
			if row == column {
				c = s.histogram(c) // whose note counts the column's NaN
			}
			for k := range c.Layers {
				if layer := &c.Layers[k]; row == 0 && column == 0 {
					sheet.Legend = append(sheet.Legend, chart.Layer{Label: layer.Label, Color: layer.Color})
				}
				c.Layers[k].Label, c.Layers[k].Noted, c.Layers[k].Width = "", true, cmp.Or(c.Layers[k].Width, 3.5)
			}
			if c.Y.Label = ""; column == 0 && names != nil {
				c.Y.Label = names[row]
			}
			if row == 0 && c.Y.Label != "" { // this chart's axis counts, unlike the others of its row
				c.Y.Label += " (count)"
			}
			if row == n-1 && names != nil {
				c.X.Label = names[column]
			}
			sheet.Charts = append(sheet.Charts, c)
		}
	}
	side := min(max(200*n, 400), 1100)
	sheet.Title, sheet.Columns, sheet.Width, sheet.Height = s.title, n, cmp.Or(s.width, side), cmp.Or(s.height, side*7/8)
	return newFigure(sheet)
}
