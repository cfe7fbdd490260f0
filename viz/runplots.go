package viz

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const (
	mostLayers     = 8
	mostHistograms = 12
	// smoothing is the share of a step by which its window reaches each way. It is the dashboard's default too.
	smoothing = 0.05
	// nanAdvice follows the news that a loss is not finite.
	nanAdvice = "gradients.FindNaN(true) finds the op that is at fault"
)

// runSheet lays out a run: its loss, its logged values, and its layers' gradients and updates.
func (s settings) runSheet(r history.Record) chart.Sheet {
	s.title = r.Title
	steps := chart.Axis{Label: "step", Whole: true}
	loss := chart.Chart{Title: history.Loss, X: steps, Y: s.y}
	var (
		losses []history.Series
		logged []chart.Chart
	)
	for _, series := range r.Series {
		words := strings.FieldsFunc(strings.ToLower(series.Name), func(c rune) bool { return strings.ContainsRune(" _/.-", c) })
		if len(words) > 0 && words[len(words)-1] == history.Loss {
			losses = append(losses, series)
			continue
		}
		c := chart.Chart{X: steps}
		addCurve(&c, series)
		logged = append(logged, c)
	}
	if i := slices.IndexFunc(losses, func(s history.Series) bool { return s.Name == history.Loss }); i > 0 {
		losses[0], losses[i] = losses[i], losses[0]
	}
	for _, series := range losses {
		addCurve(&loss, series)
	}
	var charts []chart.Chart
	if loss.Layers != nil {
		charts = append(charts, loss)
	}
	if !r.Foreign {
		gradients, updates := layerCharts(r)
		gradients.X, updates.X = steps, steps
		charts = append(charts, gradients, updates)
	}
	if charts = append(charts, logged[:min(len(logged), history.MostSeries)]...); len(charts) == 0 {
		charts = append(charts, loss)
	}
	columns := 2
	if len(charts) == 3 {
		columns = 3
	}
	height := 230
	if len(layersOf(r.Params)) > mostLayers/2 && !r.Foreign {
		height += 3 * chart.NoteHeight // for the rows of their legend
	}
	sheet := s.grid(charts, columns, height)
	sheet.Warning = warningOf(r)
	return sheet
}

func warningOf(r history.Record) string {
	news := ""
	if step, diverged := r.Diverged(); diverged && (r.Cause == "" || step < r.CauseStep) {
		news = fmt.Sprintf("The loss was not finite at step %s: %s.", summary.Commas(step), nanAdvice)
	} else if r.Cause != "" {
		news = fmt.Sprintf("At step %s, %s.", summary.Commas(r.CauseStep), r.Cause)
	}
	return strings.TrimSpace(news + " " + r.Warning)
}

// addCurve draws a series, smoothed over a faint trace of its values, and heads the
// chart with its latest value if it is the first.
func addCurve(c *chart.Chart, series history.Series) {
	points := series.Points
	curves := 0
	for _, l := range c.Layers {
		if !l.Backdrop {
			curves++
		}
	}
	colour := shade.Series(curves)
	curve := chart.Layer{Color: colour, Y: history.Smooth(points, smoothing), Noted: true}
	trace := chart.Layer{Color: shade.Fade(colour, 0.3), Width: 1, Backdrop: true}
	var nan, inf int
	for _, p := range points {
		curve.X, nan, inf = append(curve.X, p.Center), nan+p.NaN, inf+p.Inf
	}
	for _, v := range series.Values() {
		if shade.Finite(v.Number) {
			trace.X, trace.Y = append(trace.X, float64(v.Step)), append(trace.Y, v.Number)
		}
	}
	c.Note = chart.Join(c.Note, chart.NotDrawn(nan, inf, 0))
	if latest := series.Name + ": " + summary.Number(points[len(points)-1].Last.Number); curves == 0 {
		c.Title = latest
	} else {
		curve.Label = latest
	}
	c.Layers = append(c.Layers, trace, curve)
	if len(points) <= 30 {
		c.Layers = append(c.Layers, chart.Layer{Kind: chart.Points, Color: colour, Backdrop: true, X: curve.X, Y: curve.Y})
	}
}

// A layer is the neighbouring parameters whose names differ only after the last dot.
type layer struct {
	name     string
	from, to int
}

func layersOf(params []history.Param) []layer {
	var layers []layer
	for i, param := range params {
		name := param.Name
		if dot := strings.LastIndex(name, "."); dot > 0 {
			if name = name[:dot]; strings.Trim(name, "0123456789") == "" {
				name = "layer " + name
			}
		}
		if n := len(layers); n > 0 && layers[n-1].name == name {
			layers[n-1].to++
		} else {
			layers = append(layers, layer{name, i, i + 1})
		}
	}
	return layers
}

// measure returns the root mean square of the layer's gradient, and the ratio of its update to its weights.
func (l layer) measure(params []history.Param, sample history.Sample) (gradient, ratio float64) {
	var size, weight, update float64
	for i := l.from; i < l.to; i++ {
		if reading := sample.Readings[i]; !reading.Absent {
			root := math.Sqrt(float64(params[i].Size))
			size, gradient = math.Hypot(size, root), math.Hypot(gradient, reading.Gradient*root)
			weight, update = math.Hypot(weight, reading.Weight*root), math.Hypot(update, reading.Update*root)
		}
	}
	if weight != 0 {
		ratio = update / weight
	}
	return gradient / max(size, 1), ratio
}

// evenly returns up to n of the items, the first and the last among them.
func evenly[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	picked := make([]T, n)
	for i := range picked {
		picked[i] = items[i*(len(items)-1)/(n-1)]
	}
	return picked
}

func layerCharts(r history.Record) (gradients, updates chart.Chart) {
	gradients = chart.Chart{Title: "gradient size", Y: chart.Axis{Log: true}}
	updates = chart.Chart{Title: "update ÷ weight", Y: chart.Axis{Log: true}}
	layers := layersOf(r.Params)
	for _, l := range evenly(layers, mostLayers) {
		g, u := chart.Layer{Label: l.name, Width: 1.5}, chart.Layer{Label: l.name, Width: 1.5}
		for _, sample := range r.Samples {
			gradient, ratio := l.measure(r.Params, sample)
			if gradient != 0 {
				g.X, g.Y = append(g.X, float64(sample.Step)), append(g.Y, gradient)
			}
			if ratio != 0 {
				u.X, u.Y = append(u.X, float64(sample.Step)), append(u.Y, ratio)
			}
		}
		gradients.Layers, updates.Layers = append(gradients.Layers, g), append(updates.Layers, u)
	}
	gradients.Note = troubles(layers, layerMarks(layers, r.Params, r.Samples))
	return gradients, updates
}

// layerMarks judges each layer's latest gradient, as GradientFlow would. When all are
// small, the run's past tells a model that has converged from one that is stuck.
func layerMarks(layers []layer, params []history.Param, samples []history.Sample) (marks []string) {
	if len(samples) == 0 {
		return nil
	}
	sizes, peaks := make([]float64, len(layers)), make([]float64, len(layers))
	for i, l := range layers {
		for _, sample := range samples {
			if sizes[i], _ = l.measure(params, sample); shade.Finite(sizes[i]) {
				peaks[i] = max(peaks[i], sizes[i])
			}
		}
	}
	_, largest := shade.Extent(sizes)
	_, largestPeak := shade.Extent(peaks)
	for i, size := range sizes {
		mark, _ := judge(size, largest)
		if largest < settledBelow && mark != exploding {
			// Only a layer that never had a useful gradient is at fault.
			if mark, _ = judge(peaks[i], largestPeak); mark == exploding {
				mark = ""
			}
		}
		marks = append(marks, mark)
	}
	return marks
}

// troubles names the layers that are marked.
func troubles(layers []layer, marks []string) string {
	marked := map[string][]string{}
	for i, mark := range marks {
		marked[mark] = append(marked[mark], layers[i].name)
	}
	note := ""
	for _, mark := range []string{exploding, vanishing, absent} {
		if names := marked[mark]; len(names) == 1 {
			note = chart.Join(note, mark+": "+names[0])
		} else if len(names) > 1 {
			note = chart.Join(note, fmt.Sprintf("%s: %s and %d more", mark, names[0], len(names)-1))
		}
	}
	return note
}

func histogramCharts(r history.Record) []chart.Chart {
	var charts []chart.Chart
	for _, i := range evenly(lists.Span(0, len(r.Params)), mostHistograms) {
		charts = append(charts, overTime(r.Params[i].Name, r.Samples, func(s history.Sample) history.Histogram { return s.Readings[i].Weights }))
		if !r.Foreign {
			charts = append(charts, overTime(r.Params[i].Name+" gradient", r.Samples, func(s history.Sample) history.Histogram { return s.Readings[i].Gradients }))
		}
	}
	if len(charts) == 0 {
		return []chart.Chart{{Title: "no histograms"}}
	}
	return charts
}

// overTime draws histograms side by side: steps run across, values up, and more is darker.
func overTime(title string, samples []history.Sample, of func(history.Sample) history.Histogram) chart.Chart {
	const rows, columns = 48, 120
	c := chart.Chart{Title: title, X: chart.Axis{Whole: true}}
	var ends []float64
	for _, sample := range samples {
		if h := of(sample); h.Counts != nil {
			ends = append(ends, h.Min, h.Max)
		}
	}
	if ends == nil {
		return c
	}
	low, high := shade.Extent(ends)
	if low == high {
		pad := max(math.Abs(low)/10, 1e-6)
		low, high = low-pad, high+pad
	}
	first, last := float64(samples[0].Step), float64(samples[len(samples)-1].Step+1)
	density, next := make([]float64, rows*columns), 0
	for column := range columns {
		for next+1 < len(samples) && float64(samples[next+1].Step) <= first+(last-first)*(float64(column)+0.5)/columns {
			next++
		}
		h := of(samples[next])
		var counts [rows]float64
		const parts = 8 // a bin is spread over the rows that it covers
		for part := range len(h.Counts) * parts {
			t := (float64(part) + 0.5) / float64(len(h.Counts)*parts)
			row := int(shade.Fraction(h.Min*(1-t)+h.Max*t, high, low) * rows)
			counts[min(max(row, 0), rows-1)] += float64(h.Counts[part/parts])
		}
		peak := max(slices.Max(counts[:]), 1)
		for row, count := range counts {
			density[row*columns+column] = math.Sqrt(count / peak)
		}
	}
	layer := raster(density, rows, columns, shade.Scale{High: 1})
	layer.X, layer.Y = []float64{first, last}, []float64{high, low}
	c.Layers = []chart.Layer{layer}
	return c
}
