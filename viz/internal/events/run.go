package events

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/gonabla/gonabla/runtime/status"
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

// A Run is what a series of events comes to. It is thinned as a watched run is.
type Run struct {
	// Title is the one that Watch was given.
	Title string

	scalars, histograms tracks
	// samples is set if Watch wrote the run, and tags name its parameters.
	samples *track
	tags    []string
	// plugins has the kind of each tag whose values are tensors. Only its first need say.
	plugins map[string]string
	// revision counts the changes that were not additions.
	revision int
	crowded  bool
	refusal  error
}

// A track is the history of one tag.
type track struct {
	*history.History
	last int
}

// tracks keeps tags in the order of their first values.
type tracks struct {
	names  []string
	byName map[string]*track
}

// at returns a tag's track, ready for a value at a step, or nil if there are too many.
func (r *Run) at(all *tracks, most int, tag string, step int) *track {
	t := all.byName[tag]
	if t == nil {
		if len(all.names) == most {
			r.crowded = true
			return nil
		}
		if t = (&track{History: history.New(nil)}); all.byName == nil {
			all.byName = map[string]*track{}
		}
		all.names, all.byName[tag] = append(all.names, tag), t
	}
	r.advance(t, step)
	return t
}

// advance voids a track's later values if its steps go back, as TensorBoard does.
func (r *Run) advance(t *track, step int) {
	if step < t.last {
		r.rewind(t, step)
	}
	t.last = step
}

func (r *Run) rewind(t *track, step int) {
	if t != nil && step <= t.last {
		t.Rewind(step)
		t.last, r.revision = step-1, r.revision+1
	}
}

func (r *Run) add(event message) {
	step := min(max(event.integer(eventStep), 0), 1<<53) // a browser counts no further
	if event.get(eventSession).integer(sessionStatus) == sessionStart {
		r.rewind(r.samples, step)
		for _, all := range []tracks{r.scalars, r.histograms} {
			for _, t := range all.byName {
				r.rewind(t, step)
			}
		}
	}
	summary := event.get(eventSummary)
	for value := range summary.all(summaryValue) {
		tag, tensor := string(value.get(valueTag)), value.get(valueTensor)
		switch kind := r.pluginOf(tag, value); {
		case kind == plugin && tag == runTag:
			r.describe(tensor.get(tensorStrings))
		case kind == plugin && tag == sampleTag:
			r.addSample(step, numbersOf(tensor), summary)
			return
		case value.get(valueNumber) != nil:
			r.addScalar(tag, step, value.numbers(valueNumber, 4))
		case kind == "scalars":
			r.addScalar(tag, step, numbersOf(tensor))
		case value.get(valueHistogram) != nil:
			r.addHistogram(tag, step, bucketsOf(value.get(valueHistogram)))
		case kind == "histograms":
			r.addHistogram(tag, step, numbersOf(tensor))
		}
	}
}

func (r *Run) pluginOf(tag string, value message) string {
	name := string(value.get(valueMetadata).get(metadataPlugin).get(pluginName))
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
	switch tensor.integer(tensorType) {
	case typeFloat:
		return append(tensor.numbers(tensorContent, 4), tensor.numbers(tensorFloats, 4)...)
	case typeDouble:
		return append(tensor.numbers(tensorContent, 8), tensor.numbers(tensorDoubles, 8)...)
	}
	return nil
}

func (r *Run) describe(text []byte) {
	var d description
	err := json.Unmarshal(text, &d)
	if d.Version > version {
		r.refusal = status.Errorf(status.Unimplemented, "", "the run is of version %d, and this gonabla reads up to version %d; open it with a newer one", d.Version, version)
	}
	if err != nil || r.refusal != nil {
		return
	}
	params := make([]history.Param, len(d.Params))
	for i, p := range d.Params {
		params[i] = history.Param{Name: p.Name, Size: max(p.Size, 0)}
	}
	if r.Title = d.Title; r.samples == nil || !slices.Equal(params, r.samples.Snapshot().Params) {
		r.samples, r.tags, r.revision = &track{History: history.New(params)}, histogramTags(params), r.revision+1
	}
}

func (r *Run) addScalar(tag string, step int, numbers []float64) {
	if len(numbers) != 1 {
		return
	}
	if t := r.at(&r.scalars, mostScalars, tag, step); t != nil {
		t.Add(step, []history.Series{{Name: tag, Points: []history.Point{history.At(step, numbers[0])}}}, nil)
	}
}

func (r *Run) addSample(step int, sizes []float64, summary message) {
	if r.samples == nil || len(sizes) != 1+3*len(r.tags) {
		return
	}
	histograms := map[string]history.Histogram{}
	for value := range summary.all(summaryValue) {
		encoded := value.get(valueHistogram)
		h := history.Histogram{Min: encoded.double(histogramMin), Max: encoded.double(histogramMax)}
		for _, count := range encoded.numbers(histogramBuckets, 8) {
			h.Counts = append(h.Counts, wholeCount(count))
		}
		if shade.Finite(h.Min) && shade.Finite(h.Max) {
			histograms[string(value.get(valueTag))] = h
		}
	}
	sample := history.Sample{Step: step, Rate: sizes[0]}
	for i, tag := range r.tags {
		of := sizes[1+3*i:]
		reading := history.Reading{Gradient: of[0], Weight: of[1], Update: of[2], Weights: histograms["weights/"+tag], Gradients: histograms["gradients/"+tag]}
		if reading.Gradient == absent {
			reading = history.Reading{Absent: true}
		}
		sample.Readings = append(sample.Readings, reading)
	}
	r.advance(r.samples, step)
	r.samples.Add(step, nil, []history.Sample{sample})
}

func wholeCount(count float64) int {
	if !(count > 0) {
		return 0
	}
	return int(math.Round(min(count, 1<<53)))
}

// bucketsOf returns the left edge, the right edge and the count of each bucket, as a histogram's tensor has them.
func bucketsOf(histogram message) (buckets []float64) {
	low, high := histogram.double(histogramMin), histogram.double(histogramMax)
	limits, counts := histogram.numbers(histogramLimits, 8), histogram.numbers(histogramBuckets, 8)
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

func (r *Run) addHistogram(tag string, step int, buckets []float64) {
	if t := r.at(&r.histograms, mostHistograms, tag, step); t != nil {
		t.Add(step, nil, []history.Sample{{Step: step, Readings: []history.Reading{{Absent: true, Weights: rebin(buckets)}}}})
		r.revision++ // it may belong to a sample that has been shown
	}
}

// Record returns all that has been read.
func (r *Run) Record() (record history.Record) {
	if r.samples != nil {
		record = r.samples.Snapshot()
	} else {
		record = r.foreignSamples()
	}
	for _, name := range r.scalars.names {
		one := r.scalars.byName[name].Snapshot()
		record.Series = append(record.Series, one.Series...)
		record.Step, record.Diverged = max(record.Step, one.Step), max(record.Diverged, one.Diverged)
	}
	record.Revision = r.revision
	return record
}

// foreignSamples presents another program's histograms as parameters with no gradients.
func (r *Run) foreignSamples() history.Record {
	record, byStep := history.Record{Foreign: true}, map[int][]history.Reading{}
	for i, name := range r.histograms.names {
		record.Params = append(record.Params, history.Param{Name: name})
		for _, sample := range r.histograms.byName[name].Snapshot().Samples {
			if byStep[sample.Step] == nil {
				byStep[sample.Step] = slices.Repeat([]history.Reading{{Absent: true}}, len(r.histograms.names))
			}
			byStep[sample.Step][i] = sample.Readings[0]
		}
	}
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		record.Step, record.Samples = step, append(record.Samples, history.Sample{Step: step, Readings: byStep[step]})
	}
	return record
}
