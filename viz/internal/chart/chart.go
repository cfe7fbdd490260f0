// Package chart draws numbers that are on the host: as SVG, PNG and PDF through
// gonum/plot, and as Unicode text. It knows nothing of tensors, and no data makes it fail.
package chart

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"strings"
	"time"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/internal/base/texts"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// A Sheet is charts in rows.
type Sheet struct {
	Title string
	// Warning is drawn prominently, above the charts.
	Warning string
	Charts  []Chart
	// Legend has the labels and colours of the series that all the charts share.
	Legend  []Layer
	Columns int
	// Width and Height are in CSS pixels.
	Width, Height int
}

// A Chart is layers over one pair of axes.
type Chart struct {
	Title  string
	X, Y   Axis
	Layers []Layer
	// Note is a remark on the data, such as what was left out.
	Note string
	// Bare hides the axes.
	Bare bool
	// Plot, if set, is drawn in place of the rest.
	Plot *plot.Plot
}

// An Axis says how values are laid along one side.
type Axis struct {
	Label string
	Log   bool
	// Min and Max are the ends, unless they are equal: then the data decides.
	Min, Max float64
	// Names label the positions 0, 1, 2 and so on.
	Names []string
	// Dense packs the names as closely as they can be read, since none can be guessed from its neighbours.
	Dense bool
	// Zone is set if the values are Unix seconds, which are then marked as times in it.
	Zone *time.Location
	// Whole allows ticks only at integers, and Reversed turns the axis round.
	Whole, Reversed bool
}

// A Kind is a way to draw a layer.
type Kind int

// The kinds of layer.
const (
	Line   Kind = iota // joins the points, and breaks where one is not finite
	Points             // a dot at each point
	Bars               // from the x axis, or from Base, to each point
	Band               // shades from Base to each point
	Rows               // bars from the y axis to each point, with its text after
	Arrows             // from each even point to the next
	Texts              // text centred at each point
	Raster             // an image from the first point, its top left, to the second
	Words              // Texts that flow as a paragraph, each with its value in Levels and its colour in Image
)

// A Layer is one series. X and Y have the same length.
type Layer struct {
	Kind Kind
	// Label names the layer in the legend.
	Label string
	// Column names the table's column that it shows, if any.
	Column string
	// Color is nil for the next one in turn.
	Color color.Color
	X, Y  []float64
	// Base, if set, has the y at which each bar or each part of a band starts.
	Base []float64
	// Faint makes bars more transparent, so that what lies under and over them shows.
	Faint bool
	// Width is that of a bar, in the data's units, or of a line or a dot, in pixels.
	Width float64
	Texts []string
	// Backdrop marks a helper layer, such as a faint trace. Its gaps are not reported, and the text form omits it.
	Backdrop bool
	// Noted marks a layer whose NaN and Inf the chart's note has counted.
	Noted bool

	// These let bars be laid out again with another figure's. Places has X as it was before any move to stand beside
	// other series. Samples has what a histogram counted, in Bins if those were given.
	Places, Samples []float64
	Bins            int
	// OnPrevious marks bars that are stacked on the layer before.
	OnPrevious bool

	Image image.Image
	// Levels has a number for each pixel, from 0 to 1, for the text form.
	Levels []float64
	// Scale, if set, is explained by a colour bar.
	Scale *shade.Scale
}

// Colors returns the colour of each layer. Bands take theirs in a turn of their own, to match the lines.
func (c *Chart) Colors() []color.Color {
	colors, next := make([]color.Color, len(c.Layers)), map[bool]int{}
	for i, layer := range c.Layers {
		if colors[i] = layer.Color; layer.Color == nil && layer.Kind != Raster {
			colors[i] = shade.Series(next[layer.Kind == Band])
			next[layer.Kind == Band]++
		}
	}
	return colors
}

// remark returns the chart's note, and says which points cannot be drawn.
func (c *Chart) remark() string {
	var total, nan, inf, negative int
	for _, layer := range c.Layers {
		total += len(layer.X)
		if layer.Backdrop || layer.Kind == Rows {
			continue
		}
		for i, x := range layer.X {
			y := layer.Y[i]
			if layer.Kind == Band && (!shade.Finite(layer.Base[i]) || layer.Base[i] < y) {
				y = layer.Base[i]
			}
			switch {
			case layer.Noted && !(shade.Finite(x) && shade.Finite(y)):
			case math.IsNaN(x) || math.IsNaN(y):
				nan++
			case math.IsInf(x, 0) || math.IsInf(y, 0):
				inf++
			case c.X.Log && x <= 0 || c.Y.Log && (y < 0 || y == 0 && layer.Kind != Bars):
				negative++
			}
		}
	}
	if total == 0 && c.Note == "" {
		return "no data"
	}
	return Join(c.Note, NotDrawn(nan, inf, negative))
}

// NotDrawn describes the values that a chart leaves out, if there are any.
func NotDrawn(nan, inf, notPositive int) string {
	var parts []string
	for i, n := range []int{nan, inf, notPositive} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, []string{" NaN", " Inf", " ≤ 0"}[i]))
		}
	}
	if parts == nil {
		return ""
	}
	return strings.Join(parts, ", ") + " not drawn"
}

// Join makes one note of two, either of which may be empty.
func Join(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "; " + b
}

// shorten makes a user's text one line of at most n characters.
func shorten(text string, n int) string { return texts.Shorten(shade.Printable(text), n) }
