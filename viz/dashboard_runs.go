package viz

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// These bound the size of a run's messages.
const (
	sentLayers     = 256
	sentHistograms = 32
	samplesAtOnce  = 32
)

var runCount atomic.Int64

// A windowReader reads some steps of a run from disk, both ends included.
type windowReader func(from, to int) (history.Record, error)

// publishRun has the dashboard follow a history. It keeps neither the run nor its
// model alive. The window is nil unless the run is on disk.
func publishRun(h *history.History, window windowReader) (key string) {
	number := int(runCount.Add(1))
	key = board.Add(board.Runs, board.KeptRuns, func() board.Reader {
		r, z := runReader{number: number}, zoom{window: window}
		return func(query board.Query) []board.Message { return r.read(z.refine(h.Snapshot(), query.Zoom)) }
	})
	h.OnChange(func() { board.Changed(key, board.Tensors) })
	return key
}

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

func (z *zoom) refine(record history.Record, steps board.Zoom) history.Record {
	if z.window == nil || steps.From >= steps.To {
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
	series   map[string][]history.Point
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

func (r *runReader) read(record history.Record) []board.Message {
	reset := record.Revision != r.revision
	if reset || r.series == nil {
		r.series, r.samples, r.revision = map[string][]history.Point{}, nil, record.Revision
	}
	var allLayers []layer
	if !record.Foreign {
		allLayers = layersOf(record.Params)
	}
	layers := evenly(allLayers, sentLayers)
	params := make([]int, len(record.Params))
	for i := range params {
		params[i] = i
	}
	params = evenly(params, sentHistograms)

	run := &board.Run{
		Number: r.number, Title: titleOf(record.Title, r.number), Step: record.Step, AllLayers: len(allLayers), AllParams: len(record.Params),
		Layers: []string{}, Params: []string{}, Marks: []string{}, Warning: warningOf(record), Reset: reset, Foreign: record.Foreign,
	}
	for _, l := range layers {
		run.Layers = append(run.Layers, clip(l.name))
	}
	for _, i := range params {
		run.Params = append(run.Params, clip(record.Params[i].Name))
	}
	run.Marks = append(run.Marks, layerMarks(layers, record.Params, record.Samples)...)

	messages := []board.Message{{Run: run}}
	for i, series := range record.Series {
		name := clip(series.Name)
		if name != series.Name {
			name += fmt.Sprint(" ", i) // two long names may start alike
		}
		if added := r.addedPoints(name, series.Points); added != nil {
			messages = append(messages, board.Message{Series: added})
		}
	}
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
