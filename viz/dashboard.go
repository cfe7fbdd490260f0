package viz

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"sync/atomic"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/internal/board"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/mpi"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/live"
)

// These bound what the dashboard keeps, and the size of its messages.
const (
	keptRuns       = 12
	keptFigures    = 24
	largestPicture = 4 << 20
	longestName    = 200
	sentLayers     = 256
	sentHistograms = 32
	samplesAtOnce  = 32
)

// Dashboard opens a page in which a browser follows every [Watch], the figures and
// the tape that are shown, and the watched parameters, and prints its link. What
// came before is there too. The address is as for [live.Listen]; "" is a free port on
// loopback. In a cell, %dashboard does the same and adds the cells' tensors.
func Dashboard(address string) (*live.Server, error) {
	if mpi.Rank() != 0 {
		address = "" // the port is rank 0's
	}
	server, err := live.Listen(address)
	if err == nil {
		display.Show("", board.Link(server.URL()))
	}
	return server, err
}

// clip shortens a user's name for display.
func clip(name string) string {
	if short := fmt.Sprintf("%.*s", longestName, name); short != name {
		return short + "…"
	}
	return name
}

func newPicture(title, svg, png string) *board.Picture {
	picture := &board.Picture{Title: clip(title)}
	if svg != "" && len(svg) <= largestPicture {
		picture.SVG = svg
	} else if len(png) <= largestPicture {
		picture.PNG = png
	}
	return picture
}

// publishTape gives the dashboard the picture of the tape that was displayed last.
// The SVG is shown as an image, on a light or a dark page.
func publishTape(title string, svg []byte) {
	board.Add("tape", 1, board.Fixed(board.Message{Tape: newPicture(title, string(svg), "")}))
}

// renderAndPublish is render, and gives the dashboard the figures and images among its results.
func renderAndPublish(value any) display.Bundle {
	bundle := render(value)
	if bundle[display.SVG] == "" && bundle[display.PNG] == "" {
		return bundle
	}
	title := ""
	switch v := value.(type) {
	case *Figure:
		sheet := v.content("Show")
		if title = sheet.Title; len(sheet.Charts) == 1 {
			title = cmp.Or(title, sheet.Charts[0].Title)
		}
	case *plot.Plot:
		title = v.Title.Text
	case image.Image:
		title = bundle[display.Text]
	default:
		return bundle
	}
	board.Add("figure", keptFigures, board.Fixed(board.Message{Figure: newPicture(title, bundle[display.SVG], bundle[display.PNG])}))
	return bundle
}

var runCount atomic.Int64

// publishRun has the dashboard follow a history. It keeps neither the run nor its model alive.
func publishRun(title string, h *history.History) (key string) {
	number := int(runCount.Add(1))
	title = titleOf(title, number)
	key = board.Add("run", keptRuns, func() board.Reader {
		r := runReader{number: number, title: title, series: map[string]sentPoints{}}
		return func(board.Query) []board.Message { return r.read(h.Snapshot()) }
	})
	h.Subscribe(func(history.Record) { board.Changed(key, board.Tensors) })
	return key
}

func titleOf(title string, number int) string { return clip(cmp.Or(title, fmt.Sprint("run ", number))) }

// A runReader remembers how much of a run one browser has. A history mostly grows, but
// is sometimes thinned, and then all of a series or of the samples is sent again.
type runReader struct {
	number int
	title  string
	series map[string]sentPoints
	// The browser has this many samples, up to lastStep.
	samples, lastStep int
	revision          int
}

// sentPoints counts points and the values in them. Thinning puts more values in as many points.
type sentPoints struct{ points, values int }

func tally(points []history.Point) sentPoints {
	sent := sentPoints{points: len(points)}
	for _, p := range points {
		sent.values += p.Count
	}
	return sent
}

func (r *runReader) read(record history.Record) []board.Message {
	reset := record.Revision != r.revision
	if reset {
		r.series, r.samples, r.revision = map[string]sentPoints{}, 0, record.Revision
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
		Number: r.number, Title: r.title, Step: record.Step, AllLayers: len(allLayers), AllParams: len(record.Params),
		Layers: []string{}, Params: []string{}, Marks: []string{}, Warning: warningOf(record), Reset: reset, Foreign: record.Foreign,
	}
	for _, l := range layers {
		run.Layers = append(run.Layers, clip(l.name))
	}
	for _, i := range params {
		run.Params = append(run.Params, clip(record.Params[i].Name))
	}
	samples := record.Samples
	if len(samples) > 0 {
		sizes := sampleMessage(record.Params, samples[len(samples)-1], layers, nil).Sizes
		_, largest := shade.Extent(sizes)
		for _, size := range sizes {
			mark, _ := judge(size, largest)
			run.Marks = append(run.Marks, mark)
		}
	}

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
	if r.samples > len(samples) || r.samples > 0 && samples[r.samples-1].Step != r.lastStep {
		r.samples = 0
	}
	for batch := range slices.Chunk(samples[r.samples:], samplesAtOnce) {
		added := &board.Samples{From: r.samples}
		for _, sample := range batch {
			added.Added = append(added.Added, sampleMessage(record.Params, sample, layers, params))
			r.samples, r.lastStep = r.samples+1, sample.Step
		}
		messages = append(messages, board.Message{Samples: added})
	}
	return messages
}

// addedPoints returns the points that the browser lacks, or nil.
func (r *runReader) addedPoints(name string, points []history.Point) *board.Series {
	sent := r.series[name]
	if sent.points > len(points) || tally(points[:sent.points]) != sent {
		sent.points = 0
	}
	if sent.points == len(points) {
		return nil
	}
	r.series[name] = tally(points)
	added := &board.Series{Name: name, From: sent.points}
	for _, p := range points[sent.points:] {
		added.Steps, added.Means = append(added.Steps, p.Step), append(added.Means, p.Mean)
		added.Lows, added.Highs = append(added.Lows, p.Min), append(added.Highs, p.Max)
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
