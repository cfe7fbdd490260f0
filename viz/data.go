package viz

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gonabla/gonabla/internal/base/isotime"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

const mostSeries = 100

// data is what a user gave for one axis of a plot, as positions along it.
type data struct {
	// columns is nil if the user gave nil. There is one for each series.
	columns [][]float64
	// names has the names of a table's columns.
	names []string
	// axis has the categories or the time zone that the positions stand for, and a lone column's name.
	axis  chart.Axis
	shape tensor.Shape
}

func isNil(v any) bool {
	x, isTensor := v.(*tensor.Tensor)
	return v == nil || isTensor && x == nil
}

// tensorOf returns a tensor, or makes one of a slice.
func tensorOf(op string, v any) *tensor.Tensor {
	x, isTensor := v.(*tensor.Tensor)
	if isTensor || v == nil {
		raw.Need(op, x)
	} else if _, isName := v.(string); isName {
		raw.Failf(op, "needs values, not the string %.40q; take a table's column with Column or Select", v)
	} else if err := tensor.Try(func() { x = tensor.Of(v) }); err != nil {
		raw.Failf(op, "cannot plot a %T as a tensor, a table or a slice: %w", v, err)
	}
	return x
}

// dataOf reads a tensor, a slice or a table. It must not be nil.
func dataOf(op string, v any) data {
	switch v := v.(type) {
	case []time.Time:
		return timeData(v)
	case *dataio.Table:
		return tableData(op, v)
	}
	x := tensorOf(op, v)
	if x.DType() == tensor.String && x.Rank() == 1 {
		return textData(x.Strings())
	}
	return data{columns: columnsOf(op, x), shape: x.Shape()}
}

func tableData(op string, t *dataio.Table) data {
	names := t.Names()
	if len(names) == 0 || len(names) > mostSeries {
		raw.Failf(op, "needs a table of 1 to %d columns, not %d; pick some with Select", mostSeries, len(names))
	}
	all := data{names: names, shape: tensor.Shape{t.Len(), len(names)}}
	for _, name := range names {
		var d data
		switch kind := t.Type(name); {
		case !isNumeric(t, name) && len(names) > 1:
			raw.Failf(op, "column %q holds %s, so it cannot share an axis with others; leave it out with Drop", name, kind)
		case kind == "date" || kind == "time":
			d = timeData(t.Times(name))
		default:
			d = dataOf(op, t.Column(name))
		}
		all.columns, all.axis = append(all.columns, d.columns[0]), d.axis
	}
	if len(names) == 1 {
		all.axis.Label = names[0]
	}
	return all
}

func isNumeric(t *dataio.Table, name string) bool {
	return !slices.Contains([]string{"string", "date", "time"}, t.Type(name))
}

// timeData lays times out as Unix seconds, to be marked in the zone of the first. The zero time is missing.
func timeData(times []time.Time) data {
	d := data{columns: [][]float64{make([]float64, len(times))}, shape: tensor.Shape{len(times)}}
	for i, t := range times {
		if d.columns[0][i] = math.NaN(); !t.IsZero() {
			d.columns[0][i], d.axis.Zone = float64(t.Unix())+float64(t.Nanosecond())/1e9, cmp.Or(d.axis.Zone, t.Location())
		}
	}
	return d
}

// textData reads times as a table's Column spells them. Other strings are categories, in the order in which they first come.
func textData(texts []string) data {
	times := make([]time.Time, 0, len(texts))
	for _, text := range texts {
		t, _, ok := isotime.Parse(text)
		if !ok && text != "" {
			break
		}
		times = append(times, t)
	}
	if d := timeData(times); len(times) == len(texts) && d.axis.Zone != nil {
		return d
	}
	return categoryData(texts)
}

func categoryData(texts []string) data {
	d, places := data{columns: [][]float64{make([]float64, len(texts))}, shape: tensor.Shape{len(texts)}}, map[string]float64{"": math.NaN()}
	for i, text := range texts {
		if _, known := places[text]; !known {
			places[text], d.axis.Names = float64(len(d.axis.Names)), append(d.axis.Names, text)
		}
		d.columns[0][i] = places[text]
	}
	return d
}

// textsOf spells each row of a table's column. A missing value is "".
func textsOf(t *dataio.Table, name string) []string {
	var rows []struct{ Text string }
	if err := t.Select(name).Rename(name, "Text").Scan(&rows); err != nil {
		panic(err)
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = row.Text
	}
	return texts
}

// read returns a tensor's elements. Its errors bear the name of op.
func read(op string, x *tensor.Tensor) []float64 {
	raw.Need(op, x)
	switch dtype := x.DType(); dtype {
	case tensor.String:
		raw.Failf(op, "cannot plot %v values of shape %v", dtype, x.Shape())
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

// seriesName returns the legend's name for a column.
func (s *settings) seriesName(d data, i int) string {
	if s.labels == nil && len(d.names) > 1 {
		return d.names[i]
	}
	return s.label(i)
}

// series returns a chart with a layer for each column of y, or for each class of ColorBy. A nil x counts from 0.
func (s *settings) series(op string, kind chart.Kind, x, y any) chart.Chart {
	ys := dataOf(op, y)
	xs := data{columns: [][]float64{make([]float64, len(ys.columns[0]))}}
	for i := range xs.columns[0] {
		xs.columns[0][i] = float64(i)
	}
	if !isNil(x) {
		xs = dataOf(op, x)
	}
	if len(xs.columns[0]) != len(ys.columns[0]) || len(xs.columns) != 1 && len(xs.columns) != len(ys.columns) {
		raw.Failf(op, "x has shape %v and y has shape %v, but each y needs one x", xs.shape, ys.shape)
	}
	c := chart.Chart{X: xs.axis, Y: ys.axis}
	for i, column := range ys.columns {
		c.Layers = append(c.Layers, chart.Layer{Kind: kind, Label: s.seriesName(ys, i), Color: s.color, X: xs.columns[i%len(xs.columns)], Y: column})
		if ys.names != nil {
			c.Layers[i].Column = ys.names[i]
		}
	}
	if s.classes != nil {
		if len(c.Layers) != 1 || s.classes.Size() != len(c.Layers[0].X) || s.color != nil {
			raw.Failf(op, "ColorBy needs one series, with no Color and a class for each point, but the values have shape %v and the classes %v", ys.shape, s.classes.Shape())
		}
		c.Layers = s.byClass(op, c.Layers[0])
	}
	return c
}

// classesOf returns ColorBy's classes as integers, Bools or strings.
func classesOf(classes any) *tensor.Tensor {
	if t, ok := classes.(*dataio.Table); ok {
		if len(t.Names()) != 1 {
			raw.Failf("ColorBy", "needs a table of one column, not %d; pick it with Select", len(t.Names()))
		}
		if classes = t.Column(t.Names()[0]); classes.(*tensor.Tensor).DType().Is(backend.Floats) { // as integers with gaps are
			classes = textsOf(t, t.Names()[0])
		}
	}
	x := tensorOf("ColorBy", classes)
	if dtype := x.DType(); dtype != tensor.String && !dtype.Is(backend.Integers|backend.Bools) {
		raw.Failf("ColorBy", "the classes must be integers, Bools or strings, not %v; convert with As", dtype)
	}
	return x
}

// byClass divides points into a series for each class.
func (s *settings) byClass(op string, points chart.Layer) []chart.Layer {
	labels := s.labels
	switch s.classes.DType() {
	case tensor.String:
		if labels != nil {
			raw.Failf(op, "classes that are strings need no Labels")
		}
		return divide(op, points, s.classes.Strings(), func(class string) string { return cmp.Or(class, "missing") })
	case tensor.Bool:
		if labels == nil {
			labels = []string{"false", "true"}
		}
	}
	classes := s.classes.Ints()
	layers := divide(op, points, classes, func(class int) string {
		if labels == nil {
			return strconv.Itoa(class)
		}
		if class < 0 || class >= len(labels) {
			raw.Failf(op, "the class %d has no name among the %d Labels", class, len(labels))
		}
		return labels[class]
	})
	// A class keeps its colour in a plot that lacks some others.
	if present := distinct(classes); len(present) > 0 && present[0] >= 0 && present[len(present)-1] < max(len(labels), shade.SeriesCount) {
		for i, class := range present {
			layers[i].Color = shade.Series(class)
		}
	}
	return layers
}

func distinct[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func divide[T cmp.Ordered](op string, points chart.Layer, classes []T, name func(T) string) []chart.Layer {
	present := distinct(classes)
	if len(present) > mostSeries {
		raw.Failf(op, "ColorBy takes up to %d classes, not %d", mostSeries, len(present))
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
