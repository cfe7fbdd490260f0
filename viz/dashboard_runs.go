package viz

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// These bound the size of a run's messages.
const (
	sentLayers     = 256
	sentHistograms = 32
	samplesAtOnce  = 32
	// The curves of a chart share chartPoints in view, but each has fewestPoints.
	chartPoints  = 8 * history.MostPoints
	fewestPoints = 64
)

// A windowReader reads some steps of a run from disk, both ends included.
type windowReader func(from, to int) (history.Record, error)

// A runView is what one browser wants of one run.
type runView struct {
	// hidden is set if it wants no curves, and chosen if it wants the samples.
	hidden, chosen bool
	// steps are those in view, where a curve has at most so many points.
	steps  board.Zoom
	points int
}

// runViewOf returns what a query wants of one of so many runs.
func runViewOf(query board.Query, number, runs int) runView {
	view := runView{hidden: slices.Contains(query.Hidden, number), chosen: query.Chosen == number, steps: query.Zoom, points: history.MostPoints}
	if view.steps.From >= view.steps.To {
		view.steps = allSteps
	}
	for view.points > fewestPoints && view.points*(runs-len(query.Hidden)) > chartPoints {
		view.points /= 2
	}
	return view
}

var allSteps = board.Zoom{To: math.MaxInt}

func titleOf(title string, number int) string { return clip(cmp.Or(title, fmt.Sprint("run ", number))) }

// A zoom fills in, from disk, the steps that one browser has zoomed to.
type zoom struct {
	window windowReader
	// finer caches the given steps, as read at a revision. It is final if the run had already passed them.
	finer    history.Record
	steps    board.Zoom
	revision int
	final    bool
}

// isCoarse reports whether memory has too little of the steps in view, so that they are worth reading from disk.
func (v runView) isCoarse(record history.Record) bool {
	if v.steps == allSteps {
		return false
	}
	samples := len(history.SamplesBefore(record.Samples, v.steps.To)) - len(history.SamplesBefore(record.Samples, v.steps.From))
	if v.chosen && len(record.Samples) >= history.MostSamples/4 && samples < history.MostSamples/8 {
		return true
	}
	return !v.hidden && slices.ContainsFunc(record.Series, func(s history.Series) bool {
		first, end := s.Span(v.steps.From, v.steps.To)
		return s.Width > 0 && end > first && (end-first < v.points/8 || v.steps.To-v.steps.From < v.points)
	})
}

func (z *zoom) refine(record history.Record, view runView) history.Record {
	steps := view.steps
	if z.window == nil || !view.isCoarse(record) {
		*z = zoom{window: z.window}
		return record
	}
	if !z.final || z.steps != steps || z.revision != record.Revision {
		finer, err := z.window(steps.From, steps.To)
		if err != nil {
			record.Warning += " The steps in view cannot be read from disk: " + err.Error()
			return record
		}
		z.finer, z.steps, z.revision, z.final = finer, steps, record.Revision, record.Step > steps.To
	}
	return record.Refined(z.finer, steps.From)
}

// A runReader remembers what one browser has of a run, and sends it all from the first
// difference on. That is mostly the end alone, until the run is thinned or zoomed.
type runReader struct {
	number   int
	run      *board.Run
	series   map[string][]history.Point
	params   []history.Param
	samples  []history.Sample
	revision int
}

// commonPrefix returns how many items two slices have alike at their starts.
func commonPrefix[T any](a, b []T, alike func(T, T) bool) (n int) {
	for n < min(len(a), len(b)) && alike(a[n], b[n]) {
		n++
	}
	return n
}

func (r *runReader) read(record history.Record, view runView) (messages []board.Message) {
	reset := record.Revision != r.revision
	if reset || r.series == nil {
		r.series, r.samples, r.revision = map[string][]history.Point{}, nil, record.Revision
	}
	curves := curvesOf(record)
	run := &board.Run{
		Number: r.number, Title: titleOf(record.Title, r.number), Step: record.Step, Settings: map[string]any{}, Names: []string{},
		Layers: []string{}, Params: []string{}, Marks: []string{}, Warning: warningOf(record), Reset: reset, Foreign: record.Foreign,
	}
	for _, setting := range record.Settings {
		if text, isText := setting.Value.(string); isText {
			setting.Value = clip(text)
		}
		run.Settings[clip(setting.Name)] = setting.Value
	}
	for _, curve := range curves {
		run.Names, run.Last = append(run.Names, curve.Name), append(run.Last, curve.Points[len(curve.Points)-1].Last.Number)
		if view.hidden {
			continue
		}
		if added := r.addedPoints(curve.Name, curve.Thinned(view.steps.From, view.steps.To, view.points)); added != nil {
			messages = append(messages, board.Message{Series: added})
		}
	}
	if !view.chosen {
		record.Params, record.Samples = nil, nil // which has the browser drop them
	}
	messages = append(messages, r.addedSamples(record, run)...)
	if reset || !reflect.DeepEqual(run, r.run) {
		r.run, messages = run, slices.Insert(messages, 0, board.Message{Run: run})
	}
	return messages
}

// curvesOf returns a run's series under distinct names, and then its learning rate.
func curvesOf(record history.Record) []history.Series {
	rate := history.Series{Name: events.RateTag}
	if !record.Foreign {
		for _, sample := range record.Samples {
			rate.Add(history.Value{Step: sample.Step, Number: sample.Rate})
		}
	}
	curves := slices.Clone(record.Series)
	for i, series := range curves {
		if name := clip(series.Name); name != series.Name {
			curves[i].Name = fmt.Sprint(name, " ", i) // two long names may start alike
		} else if name == rate.Name && !record.Foreign {
			curves[i].Name += events.LoggedSuffix
		}
	}
	return slices.DeleteFunc(append(curves, rate), func(s history.Series) bool { return len(s.Points) == 0 })
}

// addedSamples returns the samples that the browser lacks, and names their layers and parameters in the run.
func (r *runReader) addedSamples(record history.Record, run *board.Run) (messages []board.Message) {
	if record = record.WithoutFrozen(); !slices.Equal(record.Params, r.params) && len(record.Samples) > 0 {
		r.params, r.samples = record.Params, nil // a part has been thawed, so each sample has more in it
	}
	var allLayers []layer
	if !record.Foreign {
		allLayers = layersOf(record.Params)
	}
	layers := evenly(allLayers, sentLayers)
	params := evenly(lists.Span(0, len(record.Params)), sentHistograms)

	run.AllLayers, run.AllParams = len(allLayers), len(record.Params)
	for _, l := range layers {
		run.Layers = append(run.Layers, clip(l.name))
	}
	for _, i := range params {
		run.Params = append(run.Params, clip(record.Params[i].Name))
	}
	run.Marks = append(run.Marks, layerMarks(layers, record.Params, record.Samples)...)

	from := commonPrefix(r.samples, record.Samples, func(a, b history.Sample) bool { return a.Step == b.Step })
	if from < len(r.samples) && from == len(record.Samples) {
		messages = append(messages, board.Message{Samples: &board.Samples{From: from, Added: []board.Sample{}}})
	}
	for batch := range slices.Chunk(record.Samples[from:], samplesAtOnce) {
		added := &board.Samples{From: from}
		for _, sample := range batch {
			added.Added = append(added.Added, sampleMessage(record.Params, sample, layers, params))
		}
		messages, from = append(messages, board.Message{Samples: added}), from+len(batch)
	}
	r.samples = record.Samples
	return messages
}

// addedPoints returns the points that the browser lacks, or nil.
func (r *runReader) addedPoints(name string, points []history.Point) *board.Series {
	sent := r.series[name]
	from := commonPrefix(sent, points, func(a, b history.Point) bool {
		return a.First.Step == b.First.Step && a.Last.Step == b.Last.Step && a.Count() == b.Count()
	})
	if from == len(sent) && from == len(points) {
		return nil
	}
	r.series[name] = points
	added := &board.Series{Name: name, From: from, Counts: []int{}, Steps: []int{}}
	for _, p := range points[:from] {
		added.ValuesFrom += len(p.Values())
	}
	for _, p := range points[from:] {
		added.Centers, added.Means, added.Counts = append(added.Centers, p.Center), append(added.Means, p.Mean), append(added.Counts, p.Finite)
		for _, v := range p.Values() {
			added.Steps, added.Values = append(added.Steps, v.Step), append(added.Values, v.Number)
		}
	}
	return added
}

func sampleMessage(all []history.Param, sample history.Sample, layers []layer, params []int) board.Sample {
	message := board.Sample{Step: sample.Step}
	for _, l := range layers {
		size, ratio := l.measure(all, sample)
		message.Sizes, message.Ratios = append(message.Sizes, size), append(message.Ratios, ratio)
	}
	for _, i := range params {
		weights, gradients := sample.Readings[i].Weights, sample.Readings[i].Gradients
		message.Weights = append(message.Weights, board.Histogram{Low: weights.Min, High: weights.Max, Counts: weights.Counts})
		message.Gradients = append(message.Gradients, board.Histogram{Low: gradients.Min, High: gradients.Max, Counts: gradients.Counts})
	}
	return message
}
