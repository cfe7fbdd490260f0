package events

import (
	"maps"
	"math"
	"slices"

	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// These bound the memory of a run that is read.
const (
	mostScalars    = 256
	mostHistograms = 64
	mostPluginTags = 1 << 16
	bins           = 32
)

// A run is what a series of events comes to. It is thinned as a watched run is.
type run struct {
	// title is the one that Watch was given.
	title    string
	settings []history.Setting

	scalars, histograms tracks
	// samples is set if Watch wrote the run, and tags name its parameters.
	samples *track
	params  []history.Param
	tags    []string
	// plugins has the kind of each tag whose values are tensors. Only its first need say.
	plugins map[string]string
	// revision counts the changes that were not additions, and rewinds those that voided values.
	revision, rewinds int
	crowded           bool

	// blocks say where the events are.
	blocks []block
	// window, if set, has the only steps whose values are kept.
	window *span
}

// A track is the history of one tag, which has either values or samples.
type track struct {
	series  history.Series
	samples []history.Sample
	last    int
}

// tracks keeps tags in the order of their first values.
type tracks struct {
	names  []string
	byName map[string]*track
}

// at returns a tag's track, or nil if there are too many.
func (r *run) at(all *tracks, most int, tag string) *track {
	t := all.byName[tag]
	if t == nil {
		if len(all.names) == most {
			r.crowded = true
			return nil
		}
		if t = (&track{series: history.Series{Name: tag}}); all.byName == nil {
			all.byName = map[string]*track{}
		}
		all.names, all.byName[tag] = append(all.names, tag), t
	}
	return t
}

// advance readies a track for a value at a step, and reports whether that is to be kept.
// If another program's steps go back, it voids the track's later values, as TensorBoard
// does. Watch says so itself when steps are undone, and may log at an earlier one.
func (r *run) advance(t *track, step int) bool {
	if t == nil {
		return false
	}
	if step < t.last && (r.samples == nil || t.samples != nil) {
		r.rewind(t, step)
	} else if step < t.last {
		r.revision++
	}
	t.last = max(t.last, step)
	return r.window == nil || r.window.has(step)
}

func (r *run) rewind(t *track, step int) {
	if t != nil && step <= t.last {
		t.series, t.samples = t.series.Within(0, step-1), history.SamplesBefore(t.samples, step)
		t.last, r.revision, r.rewinds = step-1, r.revision+1, r.rewinds+1
	}
}

// stepOf keeps a step within what a browser can count.
func stepOf(event message) int { return min(max(event.Int(eventStep), 0), 1<<53) }

func isRestart(event message) bool {
	return event.Get(eventSession).Int(sessionStatus) == sessionStart
}

func (r *run) add(event message) {
	step := stepOf(event)
	if isRestart(event) {
		r.rewind(r.samples, step)
		for _, all := range []tracks{r.scalars, r.histograms} {
			for _, t := range all.byName {
				r.rewind(t, step)
			}
		}
	}
	summary := event.Get(eventSummary)
	for value := range summary.All(summaryValue) {
		tag, tensor := string(value.Get(valueTag)), value.Get(valueTensor)
		switch kind := r.pluginOf(tag, value); {
		case kind == plugin && tag == sampleTag:
			r.addSample(step, numbersOf(tensor), summary)
			return
		case kind == hparamsPlugin && tag == hparamsTag:
			r.settings = decodeSettings(value)
		case value.Get(valueExact) != nil:
			r.addScalar(tag, step, value.Doubles(valueExact))
		case value.Get(valueNumber) != nil:
			r.addScalar(tag, step, value.Floats(valueNumber))
		case kind == "scalars":
			r.addScalar(tag, step, numbersOf(tensor))
		case value.Get(valueHistogram) != nil:
			r.addHistogram(tag, step, bucketsOf(value.Get(valueHistogram)))
		case kind == "histograms":
			r.addHistogram(tag, step, numbersOf(tensor))
		}
	}
}

func (r *run) pluginOf(tag string, value message) string {
	name := string(value.Get(valueMetadata).Get(metadataPlugin).Get(pluginName))
	if name == "" {
		return r.plugins[tag]
	}
	if r.plugins == nil {
		r.plugins = map[string]string{}
	}
	if len(r.plugins) < mostPluginTags {
		r.plugins[tag] = name
	}
	return name
}

// numbersOf returns the elements of a tensor of floats.
func numbersOf(tensor message) []float64 {
	switch tensor.Int(tensorType) {
	case typeFloat:
		return append(tensor.Floats(tensorContent), tensor.Floats(tensorFloats)...)
	case typeDouble:
		return append(tensor.Doubles(tensorContent), tensor.Doubles(tensorDoubles)...)
	}
	return nil
}

func (r *run) describe(d *description) {
	params := make([]history.Param, len(d.Params))
	for i, p := range d.Params {
		params[i] = history.Param{Name: p.Name, Size: max(p.Size, 0), Frozen: p.Frozen}
	}
	if r.title, r.settings = d.Title, d.settings; r.samples == nil || !history.SameParams(params, r.params) {
		r.samples, r.params, r.tags, r.revision = &track{}, params, histogramTags(params), r.revision+1
	}
}

func (r *run) addScalar(tag string, step int, numbers []float64) {
	if len(numbers) != 1 {
		return
	}
	if t := r.at(&r.scalars, mostScalars, nameOf(tag)); r.advance(t, step) {
		t.series.Add(history.Value{Step: step, Number: numbers[0]})
	}
}

func (r *run) addSample(step int, sizes []float64, summary message) {
	if len(sizes) != 1+3*len(r.tags) || !r.advance(r.samples, step) {
		return
	}
	histograms := map[string]history.Histogram{}
	for value := range summary.All(summaryValue) {
		encoded := value.Get(valueHistogram)
		h := history.Histogram{Min: encoded.Double(histogramMin), Max: encoded.Double(histogramMax)}
		for _, count := range encoded.Doubles(histogramBuckets) {
			h.Counts = append(h.Counts, wholeCount(count))
		}
		if shade.Finite(h.Min) && shade.Finite(h.Max) {
			histograms[string(value.Get(valueTag))] = h
		}
	}
	sample := history.Sample{Step: step, Rate: sizes[0]}
	for i, tag := range r.tags {
		of := sizes[1+3*i:]
		reading := history.Reading{Gradient: of[0], Weight: of[1], Update: of[2], Weights: histograms[weightTags+tag], Gradients: histograms[gradientTags+tag]}
		if reading.Gradient == absent {
			reading = history.Reading{Absent: true}
		}
		sample.Readings = append(sample.Readings, reading)
	}
	r.samples.samples = history.AddSample(r.samples.samples, sample)
}

func wholeCount(count float64) int {
	if !(count > 0) {
		return 0
	}
	return int(math.Round(min(count, 1<<53)))
}

// bucketsOf returns the left edge, the right edge and the count of each bucket, as a histogram's tensor has them.
func bucketsOf(histogram message) (buckets []float64) {
	low, high := histogram.Double(histogramMin), histogram.Double(histogramMax)
	limits, counts := histogram.Doubles(histogramLimits), histogram.Doubles(histogramBuckets)
	left := low
	for i := range min(len(limits), len(counts)) {
		right := min(max(limits[i], low), high)
		buckets, left = append(buckets, left, right, counts[i]), right
	}
	return buckets
}

// rebin spreads buckets of any widths over equal bins.
func rebin(buckets []float64) history.Histogram {
	var filled [][]float64
	low, high := math.Inf(1), math.Inf(-1)
	for b := range slices.Chunk(buckets, 3) {
		if len(b) == 3 && shade.Finite(b[0]) && shade.Finite(b[1]) && b[0] <= b[1] && b[2] > 0 {
			filled, low, high = append(filled, b), min(low, b[0]), max(high, b[1])
		}
	}
	if filled == nil {
		return history.Histogram{}
	}
	place := func(x float64) float64 {
		if high/2-low/2 == 0 {
			return bins / 2
		}
		return (x/2 - low/2) / (high/2 - low/2) * bins
	}
	var shares [bins]float64
	for _, b := range filled {
		from, to := place(b[0]), place(b[1])
		if from == to {
			shares[min(int(from), bins-1)] += b[2]
			continue
		}
		for bin := int(from); bin < bins && float64(bin) < to; bin++ {
			shares[bin] += b[2] * (min(to, float64(bin+1)) - max(from, float64(bin))) / (to - from)
		}
	}
	h := history.Histogram{Min: low, Max: high}
	total, counted := 0.0, 0
	for _, share := range shares { // rounding the running total keeps the sum
		total += share
		count := max(wholeCount(total)-counted, 0)
		h.Counts, counted = append(h.Counts, count), counted+count
	}
	return h
}

func (r *run) addHistogram(tag string, step int, buckets []float64) {
	if t := r.at(&r.histograms, mostHistograms, tag); r.advance(t, step) {
		t.samples = history.AddSample(t.samples, history.Sample{Step: step, Readings: []history.Reading{{Absent: true, Weights: rebin(buckets)}}})
		r.revision++ // it may belong to a sample that has been shown
	}
}

// record returns all that has been read.
func (r *run) record() (record history.Record) {
	if r.samples != nil {
		record = history.Record{Params: r.params, Samples: slices.Clip(r.samples.samples)}
	} else {
		record = r.foreignSamples()
	}
	if n := len(record.Samples); n > 0 {
		record.Step = record.Samples[n-1].Step
	}
	for _, name := range r.scalars.names {
		if s := r.scalars.byName[name].series; len(s.Points) > 0 {
			record.Series, record.Step = append(record.Series, s.Clone()), max(record.Step, s.Points[len(s.Points)-1].Last.Step)
		}
	}
	record.Title, record.Settings, record.Revision = r.title, r.settings, r.revision
	return record
}

// foreignSamples presents another program's histograms as parameters with no gradients.
func (r *run) foreignSamples() history.Record {
	record, byStep := history.Record{Foreign: true}, map[int][]history.Reading{}
	for i, name := range r.histograms.names {
		record.Params = append(record.Params, history.Param{Name: name})
		for _, sample := range r.histograms.byName[name].samples {
			if byStep[sample.Step] == nil {
				byStep[sample.Step] = slices.Repeat([]history.Reading{{Absent: true}}, len(r.histograms.names))
			}
			byStep[sample.Step][i] = sample.Readings[0]
		}
	}
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		record.Samples = append(record.Samples, history.Sample{Step: step, Readings: byStep[step]})
	}
	return record
}
