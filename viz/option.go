package viz

import (
	"image/color"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// An Option adjusts a figure, a run or a progress bar. One that does not apply is an error.
type Option option.Setter[settings]

type settings struct {
	title, logDir                   string
	x, y                            chart.Axis
	width, height                   int
	labels, rowLabels, columnLabels []string
	stacked                         bool
	color                           color.Color
	low, high                       float64
	bins, columns, order, every     int
	path, classes                   *tensor.Tensor
	// extent is the left, right, bottom and top of a heatmap, or nil.
	extent []float64
	// hyperparameters are what Setting gave.
	hyperparameters []history.Setting
}

// The names of the options that many functions take.
const (
	frameOptions  = "Title Size "
	axisOptions   = frameOptions + "XLabel YLabel XRange YRange "
	seriesOptions = axisOptions + "LogX LogY Label Labels Color ColorBy "
)

// configure applies options, whose names must be among the words of allowed.
func configure(op string, options []Option, allowed string) settings {
	s := settings{order: 1}
	option.Apply(op, &s, options, strings.Fields(allowed)...)
	for _, axis := range []chart.Axis{s.x, s.y} {
		if axis.Log && axis.Min < axis.Max && axis.Min <= 0 {
			raw.Failf(op, "a log axis cannot start at %v", axis.Min)
		}
	}
	return s
}

// label returns the i-th label, if there is one.
func (s *settings) label(i int) string {
	if i < len(s.labels) {
		return s.labels[i]
	}
	return ""
}

// Title heads a figure, or names a run or a progress bar.
func Title(text string) Option { return option.New("Title", func(s *settings) { s.title = text }) }

// XLabel names the horizontal axis.
func XLabel(text string) Option { return option.New("XLabel", func(s *settings) { s.x.Label = text }) }

// YLabel names the vertical axis.
func YLabel(text string) Option { return option.New("YLabel", func(s *settings) { s.y.Label = text }) }

// Label names a series in the legend.
func Label(text string) Option {
	return option.New("Label", func(s *settings) { s.labels = []string{text} })
}

// Labels names several things in order: the series of a plot, the classes of [ColorBy], the bars
// of [Bar], the columns of [Pairs], the pictures of [Images], or the rows and columns of a [Heatmap].
func Labels(texts ...string) Option {
	texts = slices.Clone(texts)
	return option.New("Labels", func(s *settings) { s.labels = texts })
}

// RowLabels names the rows of a [Heatmap].
func RowLabels(texts ...string) Option {
	texts = slices.Clone(texts)
	return option.New("RowLabels", func(s *settings) { s.rowLabels = texts })
}

// ColumnLabels names the columns of a [Heatmap].
func ColumnLabels(texts ...string) Option {
	texts = slices.Clone(texts)
	return option.New("ColumnLabels", func(s *settings) { s.columnLabels = texts })
}

// Stacked puts the series of [Bar] on top of each other. Negative heights stack downwards.
func Stacked() Option { return option.New("Stacked", func(s *settings) { s.stacked = true }) }

// Color sets the colour of a series, which is otherwise the next in turn.
func Color(c color.Color) Option { return option.New("Color", func(s *settings) { s.color = c }) }

// ColorBy divides a plot's points into a series for each of up to 100 classes. Each point has a class, which is
// a string, a Bool, or an integer that [Labels] can name. They are a tensor, a slice, or a table of one column.
func ColorBy(classes any) Option {
	x := classesOf(classes)
	return option.New("ColorBy", func(s *settings) { s.classes = x })
}

// Extent lays a [Heatmap] over a rectangle, in place of the numbers of its rows and
// columns. Column 0 is then at the left, and row 0 at the bottom.
func Extent(left, right, bottom, top float64) Option {
	needRange("Extent", left, right)
	needRange("Extent", bottom, top)
	return option.New("Extent", func(s *settings) { s.extent = []float64{left, right, bottom, top} })
}

// LogX makes the horizontal axis logarithmic.
func LogX() Option { return option.New("LogX", func(s *settings) { s.x.Log = true }) }

// LogY makes the vertical axis logarithmic. For [Watch], that is the loss's.
func LogY() Option { return option.New("LogY", func(s *settings) { s.y.Log = true }) }

// XRange fixes the ends of the horizontal axis. On a time axis they are Unix seconds.
func XRange(from, to float64) Option {
	needRange("XRange", from, to)
	return option.New("XRange", func(s *settings) { s.x.Min, s.x.Max = from, to })
}

// YRange fixes the ends of the vertical axis.
func YRange(from, to float64) Option {
	needRange("YRange", from, to)
	return option.New("YRange", func(s *settings) { s.y.Min, s.y.Max = from, to })
}

// ValueRange fixes the values at the ends of the colours of [Heatmap] and [Images].
func ValueRange(from, to float64) Option {
	needRange("ValueRange", from, to)
	return option.New("ValueRange", func(s *settings) { s.low, s.high = from, to })
}

// Size sets a figure's size, from 100 to 4,000 pixels each way.
func Size(width, height int) Option {
	needWithin("Size", width, 100, 4000)
	needWithin("Size", height, 100, 4000)
	return option.New("Size", func(s *settings) { s.width, s.height = width, height })
}

// Bins sets the number of bars of [Hist], up to 10,000.
func Bins(n int) Option {
	needWithin("Bins", n, 1, 10_000)
	return option.New("Bins", func(s *settings) { s.bins = n })
}

// Columns sets how many pictures [Images] and [Grid] put in a row.
func Columns(n int) Option {
	needWithin("Columns", n, 1, mostImages)
	return option.New("Columns", func(s *settings) { s.columns = n })
}

// Order makes [Derivative] draw the first n derivatives, up to 6. The default is 1.
func Order(n int) Option {
	needWithin("Order", n, 0, 6)
	return option.New("Order", func(s *settings) { s.order = n })
}

// Path draws an optimiser's positions, of shape [n, 2], over a [Field].
func Path(points *tensor.Tensor) Option {
	if points == nil || points.Rank() != 2 || points.Dim(1) != 2 {
		raw.Failf("Path", "the points must have shape [n 2], but are %s; join them with tensor.Stack(0, ...)", Summary(points))
	}
	return option.New("Path", func(s *settings) { s.path = points })
}

// Every makes [Watch] measure gradients and weights on every n-th step. By
// default it does so often at first, and then on every 50th.
func Every(n int) Option {
	needWithin("Every", n, 1, 1<<30)
	return option.New("Every", func(s *settings) { s.every = n })
}

func needRange(op string, from, to float64) {
	if !(from < to) || !shade.Finite(from) || !shade.Finite(to) {
		raw.Failf(op, "the range must be finite and rising, not from %v to %v", from, to)
	}
}

func needWithin(op string, n, least, most int) {
	if n < least || n > most {
		raw.Failf(op, "%d is not between %d and %d", n, least, most)
	}
}
