package viz

import (
	"cmp"
	"path"
	"reflect"
	"strings"
	"sync"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/chart"
)

const defaultWidth, defaultHeight = 600, 340

// A Figure is a plot, or a grid of them. It holds a copy of its data.
type Figure struct {
	mu    sync.Mutex
	sheet chart.Sheet // its slices are replaced, never modified
	// due is set while the figure waits to be displayed at the end of the cell.
	due bool
}

// figure returns a figure of one chart. What the options set overrides what the chart has.
func (s *settings) figure(c chart.Chart, width, height int) *Figure {
	c.Title = cmp.Or(s.title, c.Title)
	c.X, c.Y = mergeAxes(s.x, c.X), mergeAxes(s.y, c.Y)
	return newFigure(chart.Sheet{Charts: []chart.Chart{c}, Width: cmp.Or(s.width, width), Height: cmp.Or(s.height, height)})
}

func newFigure(sheet chart.Sheet) *Figure {
	f := &Figure{sheet: sheet}
	f.showLater()
	return f
}

// mergeAxes returns a, with b's settings where it has none.
func mergeAxes(a, b chart.Axis) chart.Axis {
	a.Label, a.Log = cmp.Or(a.Label, b.Label), a.Log || b.Log
	a.Whole, a.Reversed = a.Whole || b.Whole, a.Reversed || b.Reversed
	if a.Min == a.Max {
		a.Min, a.Max = b.Min, b.Max
	}
	if a.Names == nil {
		a.Names, a.Dense = b.Names, b.Dense
	}
	a.Zone = cmp.Or(a.Zone, b.Zone)
	return a
}

func (f *Figure) showLater() {
	f.mu.Lock()
	f.due = true
	f.mu.Unlock()
	display.AtCellEnd(func() {
		if _, due := f.take(); due {
			Show(f)
		}
	})
}

// take returns the figure's content, and cancels its display at the end of the cell.
func (f *Figure) take() (sheet chart.Sheet, wasDue bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasDue, f.due = f.due, false
	return f.sheet, wasDue
}

func (f *Figure) content(op string) chart.Sheet {
	if f == nil || f.sheet.Width == 0 {
		raw.Failf(op, "the figure is nil or zero; make one with a function such as viz.Line")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sheet
}

func (f *Figure) bundle() display.Bundle {
	sheet := f.content("Show")
	f.take()
	return pictureBundle(sheet.Picture(), sheet.Text())
}

// String returns the figure drawn in Unicode.
func (f *Figure) String() string { return f.content("String").Text() }

// Grid returns one figure with the given ones side by side, two to a row unless [Columns] says otherwise.
// They are a slice of *Figure, of gonum's *plot.Plot, or of both as []any. It also takes [Title] and [Size].
func Grid(figures any, options ...Option) *Figure {
	s, list := configure("Grid", options, frameOptions+"Columns"), reflect.ValueOf(figures)
	if figures == nil {
		list = reflect.ValueOf([]any{})
	} else if list.Kind() != reflect.Slice {
		raw.Failf("Grid", "needs a slice, such as []*viz.Figure{a, b}, not a %T", figures)
	}
	var (
		charts []chart.Chart
		taken  []*Figure
		legend []chart.Layer
	)
	for _, item := range list.Seq2() {
		if f, ok := item.Interface().(*Figure); ok {
			sheet := f.content("Grid")
			charts, taken, legend = append(charts, sheet.Charts...), append(taken, f), append(legend, sheet.Legend...)
		} else if p, _ := item.Interface().(*plot.Plot); p != nil {
			charts = append(charts, chart.Chart{Plot: new(*p)})
		} else {
			raw.Failf("Grid", "needs figures or gonum plots, but one is nil or a %T", item.Interface())
		}
	}
	for _, f := range taken {
		f.take()
	}
	sheet := s.grid(charts, 2, 260)
	sheet.Legend = legend
	return newFigure(sheet)
}

// grid lays charts out in rows of some height.
func (s *settings) grid(charts []chart.Chart, columns, rowHeight int) chart.Sheet {
	if len(charts) == 0 {
		charts = []chart.Chart{{}}
	}
	columns = min(cmp.Or(s.columns, columns), len(charts))
	height := (len(charts) + columns - 1) / columns * rowHeight
	if s.title != "" {
		height += chart.TitleHeight
	}
	return chart.Sheet{
		Title: s.title, Charts: charts, Columns: columns,
		Width: cmp.Or(s.width, min(400*columns, max(800, 220*columns))), Height: cmp.Or(s.height, height),
	}
}

// Save writes the figure as SVG, PNG or PDF, by the extension of the URI. A PNG
// has a white background and twice the figure's size in pixels.
func (f *Figure) Save(uri string) error {
	var (
		data []byte
		err  error
	)
	switch picture := f.content("Save").Picture(); strings.ToLower(path.Ext(uri)) {
	case ".svg":
		data = picture.SVG()
	case ".png":
		data, err = picture.PNG()
	case ".pdf":
		data, err = picture.PDF()
	default:
		return status.Errorf(status.InvalidArgument, "Save", "%s: the name must end in .svg, .png or .pdf", uri)
	}
	if err == nil {
		err = vfs.WriteFile(uri, data)
	}
	if err != nil {
		return status.Errorf(status.CodeOf(err), "Save", "%w", err)
	}
	return nil
}
