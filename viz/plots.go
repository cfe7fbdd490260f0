package viz

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const mostSeries = 100

// Line joins the points (x, y). Each has shape [n], or [n, k] for k lines, up to
// 100. If x is nil, it counts from 0. A point that is not finite breaks the line.
func Line(x, y *tensor.Tensor, options ...Option) *Figure {
	s := configure("Line", options, seriesOptions)
	return s.figure(chart.Chart{Layers: s.series("Line", chart.Line, x, y)}, defaultWidth, defaultHeight)
}

// Scatter draws a dot at each point. It takes x and y as [Line] does, and [ColorBy] too.
func Scatter(x, y *tensor.Tensor, options ...Option) *Figure {
	s := configure("Scatter", options, seriesOptions+"ColorBy")
	layers := s.series("Scatter", chart.Points, x, y)
	if s.classes != nil {
		if len(layers) != 1 || s.classes.Size() != len(layers[0].X) || s.color != nil {
			raw.Failf("Scatter", "ColorBy needs one series, with no Color and a class for each point, but y has shape %v and the classes %v", y.Shape(), s.classes.Shape())
		}
		layers = s.byClass(layers[0])
	}
	return s.figure(chart.Chart{Layers: layers}, defaultWidth, defaultHeight)
}

// byClass divides points into a series for each class.
func (s *settings) byClass(points chart.Layer) []chart.Layer {
	switch s.classes.DType() {
	case tensor.String:
		if s.labels != nil {
			raw.Failf("Scatter", "classes that are strings need no Labels")
		}
		return divide(points, s.classes.Strings(), func(class string) string { return class })
	case tensor.Bool:
		if s.labels == nil {
			s.labels = []string{"false", "true"}
		}
	}
	classes := s.classes.Ints()
	layers := divide(points, classes, func(class int) string {
		if s.labels == nil {
			return strconv.Itoa(class)
		}
		if class < 0 || class >= len(s.labels) {
			raw.Failf("Scatter", "the class %d has no name among the %d Labels", class, len(s.labels))
		}
		return s.labels[class]
	})
	// A class keeps its colour in a plot that lacks some others.
	if present := distinct(classes); len(present) > 0 && present[0] >= 0 && present[len(present)-1] < max(len(s.labels), shade.SeriesCount) {
		for i, class := range present {
			layers[i].Color = shade.Series(class)
		}
	}
	return layers
}

func distinct[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func divide[T cmp.Ordered](points chart.Layer, classes []T, name func(T) string) []chart.Layer {
	present := distinct(classes)
	if len(present) > mostSeries {
		raw.Failf("Scatter", "ColorBy takes up to %d classes, not %d", mostSeries, len(present))
	}
	layers := make([]chart.Layer, len(present))
	for i, class := range present {
		layers[i] = chart.Layer{Kind: points.Kind, Label: name(class)}
	}
	for i, class := range classes {
		at, _ := slices.BinarySearch(present, class)
		layers[at].X, layers[at].Y = append(layers[at].X, points.X[i]), append(layers[at].Y, points.Y[i])
	}
	return layers
}

// Bar draws a bar of height y at each x, both of shape [n]. If x is nil, the bars
// stand at 0, 1, 2 and so on, and [Labels] can name them.
func Bar(x, y *tensor.Tensor, options ...Option) *Figure {
	s := configure("Bar", options, axisOptions+"LogY Label Labels Color")
	var c chart.Chart
	c.Layers, c.X.Whole = s.series("Bar", chart.Bars, x, y), x == nil
	if len(c.Layers) != 1 {
		raw.Failf("Bar", "the heights must have shape [n], not %v", y.Shape())
	}
	bars := &c.Layers[0]
	if option.Has[settings](options, "Labels") {
		if x != nil || len(s.labels) != len(bars.X) {
			raw.Failf("Bar", "Labels needs a nil x and a name for each bar, but has %d names for %d bars", len(s.labels), len(bars.X))
		}
		c.X.Names, bars.Label = s.labels, ""
	}
	gap := math.Inf(1)
	places := distinct(bars.X)
	for i := 1; i < len(places); i++ {
		if d := places[i] - places[i-1]; d < gap {
			gap = d
		}
	}
	if math.IsInf(gap, 1) {
		gap = 1
	}
	bars.Width = 0.8 * gap
	return s.figure(c, defaultWidth, defaultHeight)
}

// read returns a tensor's elements. Its errors bear the name of op.
func read(op string, x *tensor.Tensor) []float64 {
	raw.Need(op, x)
	switch dtype := x.DType(); dtype {
	case tensor.String:
		raw.Failf(op, "cannot plot %v values", dtype)
	case tensor.Complex64, tensor.Complex128:
		raw.Failf(op, "cannot plot %v values; take Real, Imag or Abs", dtype)
	}
	return x.Float64s()
}

// columnsOf returns the columns of a matrix, or a vector or a scalar as the only one.
func columnsOf(op string, x *tensor.Tensor) [][]float64 {
	raw.Need(op, x)
	if x.Rank() > 2 || x.Rank() == 2 && x.Dim(1) > mostSeries {
		raw.Failf(op, "needs shape [n], or [n k] for up to %d series, not %v", mostSeries, x.Shape())
	}
	values := read(op, x)
	if x.Rank() < 2 || x.Dim(1) <= 1 {
		return [][]float64{values}
	}
	columns := make([][]float64, x.Dim(1))
	for i, v := range values {
		columns[i%len(columns)] = append(columns[i%len(columns)], v)
	}
	return columns
}

func (s *settings) series(op string, kind chart.Kind, x, y *tensor.Tensor) []chart.Layer {
	ys := columnsOf(op, y)
	xs := [][]float64{make([]float64, len(ys[0]))}
	for i := range xs[0] {
		xs[0][i] = float64(i)
	}
	if x != nil {
		xs = columnsOf(op, x)
	}
	if len(xs[0]) != len(ys[0]) || len(xs) != 1 && len(xs) != len(ys) {
		raw.Failf(op, "x has shape %v and y has shape %v, but each y needs one x", x.Shape(), y.Shape())
	}
	layers := make([]chart.Layer, len(ys))
	for i := range layers {
		layers[i] = chart.Layer{Kind: kind, Label: s.label(i), Color: s.color, X: xs[i%len(xs)], Y: ys[i]}
	}
	return layers
}

// Hist counts the elements of x in equal [Bins], which span [XRange] if it is
// given. By default, integers of a small range get a bar each.
func Hist(x *tensor.Tensor, options ...Option) *Figure {
	s := configure("Hist", options, axisOptions+"LogY Label Color Bins")
	values := read("Hist", x)
	stats := summary.Of(values)
	c := chart.Chart{Note: chart.NotDrawn(stats.NaN, stats.PosInf+stats.NegInf, 0), Y: chart.Axis{Label: "count", Whole: true}}
	if stats.Finite == 0 {
		return s.figure(c, defaultWidth, defaultHeight)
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
	bars := chart.Layer{Kind: chart.Bars, Label: s.label(0), Color: s.color, Width: cmp.Or(width, math.Abs(low)/10, 1)}
	for i, count := range summary.Count(values, low, high, bins) {
		t := (float64(i) + 0.5) / float64(bins)
		bars.X, bars.Y = append(bars.X, low*(1-t)+high*t), append(bars.Y, float64(count))
	}
	c.Layers = []chart.Layer{bars}
	return s.figure(c, defaultWidth, defaultHeight)
}
