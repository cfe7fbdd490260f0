package viz

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

// Line joins the points (x, y). Each is a tensor, a Go slice or a *dataio.Table, of shape [n], or [n, k] for k lines,
// up to 100. A table's names label the axis or the lines. Times get a time axis, and strings are categories.
// If x is nil, it counts from 0. A point that is not finite breaks the line.
func Line(x, y any, options ...Option) *Figure {
	s := configure("Line", options, seriesOptions)
	return s.figure(s.series("Line", chart.Line, x, y), defaultWidth, defaultHeight)
}

// Scatter draws a dot at each point. It takes x and y as [Line] does.
func Scatter(x, y any, options ...Option) *Figure {
	s := configure("Scatter", options, seriesOptions)
	return s.figure(s.series("Scatter", chart.Points, x, y), defaultWidth, defaultHeight)
}

// Band shades the range from low to high at each x, such as a mean's error. It takes those as [Line] does.
// A figure's first band has the colour of its first line, and so on:
//
//	viz.Line(x, mean).Add(viz.Band(x, mean.Sub(std), mean.Add(std)))
func Band(x, low, high any, options ...Option) *Figure {
	s := configure("Band", options, seriesOptions)
	lows, c := s.series("Band", chart.Band, x, low), s.series("Band", chart.Band, x, high)
	if !slices.EqualFunc(lows.Layers, c.Layers, func(a, b chart.Layer) bool { return len(a.Y) == len(b.Y) }) {
		raw.Failf("Band", "low and high must have one shape")
	}
	for i := range c.Layers {
		if c.Layers[i].Base = lows.Layers[i].Y; s.labels == nil { // the legend has the lines
			c.Layers[i].Label, c.Layers[i].Column = "", ""
		}
	}
	c.Y.Label = ""
	return s.figure(c, defaultWidth, defaultHeight)
}

// Bar draws a bar of height y at each x, which it takes as [Line] does. Several series, from the columns of y or
// from [ColorBy], stand side by side, or with [Stacked] on each other. If x is nil, the bars stand at 0, 1, 2 and
// so on, and for one series [Labels] can name them.
func Bar(x, y any, options ...Option) *Figure {
	s := configure("Bar", options, axisOptions+"LogY Label Labels Color ColorBy Stacked")
	c := s.series("Bar", chart.Bars, x, y)
	if c.Y.Names != nil || c.Y.Zone != nil {
		raw.Failf("Bar", "the heights must be numbers; give the categories as x")
	}
	if option.Has[settings](options, "Labels") && len(c.Layers) == 1 && s.classes == nil {
		if !isNil(x) || len(s.labels) != len(c.Layers[0].X) {
			raw.Failf("Bar", "Labels needs a nil x and a name for each bar, but has %d names for %d bars", len(s.labels), len(c.Layers[0].X))
		}
		c.X.Names, c.Layers[0].Label = s.labels, ""
	}
	for _, bars := range c.Layers {
		if places := finite(bars.X); c.X.Names != nil && len(distinct(places)) < len(places) {
			raw.Failf("Bar", "a category comes more than once, so its bars would hide each other; sum them up with GroupBy, or tell them apart with ColorBy")
		}
	}
	if s.y.Log {
		c.Note = chart.NotDrawn(0, 0, countZeros(c.Layers))
	}
	for k := range c.Layers {
		c.Layers[k].Places, c.Layers[k].OnPrevious = c.Layers[k].X, s.stacked && k > 0
	}
	width := sideBySide(&c)
	tops := map[[2]float64]float64{} // by place and sign
	for k := range c.Layers {
		bars := &c.Layers[k]
		if bars.Width = width; !s.stacked {
			continue
		}
		bars.Y, bars.Base = slices.Clone(bars.Y), make([]float64, len(bars.Y))
		for i, height := range bars.Y {
			if stack := [2]float64{bars.X[i], math.Copysign(1, height)}; shade.Finite(height) {
				bars.Base[i], bars.Y[i] = tops[stack], tops[stack]+height
				tops[stack] = bars.Y[i]
			}
		}
	}
	return s.figure(c, defaultWidth, defaultHeight)
}

func countZeros(layers []chart.Layer) (count int) {
	for _, layer := range layers {
		for _, y := range layer.Y {
			if y == 0 {
				count++
			}
		}
	}
	return count
}

func finite(values []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !shade.Finite(v) })
}

// sideBySide returns the width of a bar or a box. It moves apart the layers that share a place, unless they are stacked.
func sideBySide(c *chart.Chart) (width float64) {
	var all []float64
	for _, layer := range c.Layers {
		all = append(all, distinct(finite(layer.X))...)
	}
	places, gap := distinct(all), math.Inf(1)
	for i := 1; i < len(places); i++ {
		gap = min(gap, places[i]-places[i-1])
	}
	if math.IsInf(gap, 1) {
		gap = 1
	}
	c.X.Whole = !slices.ContainsFunc(places, func(v float64) bool { return v != math.Trunc(v) })
	if len(places) == len(all) {
		return 0.8 * gap
	}
	slots, count := make([]float64, len(c.Layers)), 0.0
	for k, layer := range c.Layers {
		if !layer.OnPrevious {
			count++
		}
		slots[k] = count - 1
	}
	width = 0.8 * gap / count
	for k := range c.Layers {
		shift := (slots[k] - (count-1)/2) * width
		c.Layers[k].X = lists.Map(c.Layers[k].X, func(x float64) float64 { return x + shift })
	}
	return width
}

// Hist counts the elements of a tensor or a slice in equal [Bins], which span [XRange] if it is given. By default,
// integers of a small range get a bar each. Each column of a table, or each class of [ColorBy], is a series.
func Hist(x any, options ...Option) *Figure {
	s := configure("Hist", options, axisOptions+"LogY Label Labels Color ColorBy Bins")
	if _, isTimes := x.([]time.Time); !isTimes && !isTable(x) {
		values := tensorOf("Hist", x)
		if x = values; values.Rank() != 1 {
			x = read("Hist", values)
		}
	}
	return s.figure(s.histogram(s.series("Hist", chart.Bars, nil, x)), defaultWidth, defaultHeight)
}

func isTable(v any) bool {
	_, is := v.(*dataio.Table)
	return is
}

// histogram counts the y of each of a chart's layers.
func (s *settings) histogram(of chart.Chart) chart.Chart {
	if of.Y.Names != nil {
		raw.Failf("Hist", "cannot plot string values; count them with a table's Counts, and draw a Bar")
	}
	var values []float64
	for _, layer := range of.Layers {
		values = append(values, layer.Y...)
	}
	stats := summary.Of(values)
	c := chart.Chart{Note: chart.NotDrawn(stats.NaN, stats.PosInf+stats.NegInf, 0), X: of.Y, Y: chart.Axis{Label: "count", Whole: true}}
	if stats.Finite == 0 {
		return c
	}
	low, high := stats.Min, stats.Max
	bins := cmp.Or(s.bins, min(max(int(2*math.Cbrt(float64(stats.Finite))), 10), 80))
	switch {
	case s.x.Min < s.x.Max:
		low, high = s.x.Min, s.x.Max
	case s.bins == 0 && high-low < 100 && !slices.ContainsFunc(values, func(v float64) bool { return shade.Finite(v) && v != math.Trunc(v) }):
		low, high, bins, c.X.Whole = low-0.5, high+0.5, int(high-low)+1, true
	case low == high:
		bins = 1
	}
	width := min(high/float64(bins)-low/float64(bins), math.MaxFloat64)
	for _, layer := range of.Layers {
		bars := chart.Layer{Kind: chart.Bars, Label: layer.Label, Color: layer.Color, Width: cmp.Or(width, math.Abs(low)/10, 1), Faint: len(of.Layers) > 1}
		bars.Samples, bars.Bins, bars.Column = layer.Y, s.bins, layer.Column
		for i, count := range summary.Count(layer.Y, low, high, bins) {
			t := (float64(i) + 0.5) / float64(bins)
			bars.X, bars.Y = append(bars.X, low*(1-t)+high*t), append(bars.Y, float64(count))
		}
		c.Layers = append(c.Layers, bars)
	}
	return c
}
