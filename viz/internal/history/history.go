// Package history holds what a training run has recorded, in bounded memory, and
// tells subscribers of what is added. All its numbers are on the host.
package history

import (
	"math"
	"slices"
	"sync"
)

// The bounds of a history. A series or the samples that reach theirs are thinned to half of it.
const (
	MostSeries  = 64
	MostPoints  = 2048
	MostSamples = 256
)

// Loss names the series of the optimiser's own loss.
const Loss = "loss"

// A Point is the value at a step, or in a long run the Count values up to it.
// Its mean is not finite if one of them was not.
type Point struct {
	Step, Count    int
	Mean, Min, Max float64
}

// At returns the point of one value.
func At(step int, value float64) Point { return Point{step, 1, value, value, value} }

// A Series is one named number over time.
type Series struct {
	Name   string
	Points []Point
}

// A Histogram counts values in equal bins from Min to Max. It has no bins if none was finite.
type Histogram struct {
	Min, Max float64
	Counts   []int
}

// A Reading is one parameter at one step.
type Reading struct {
	// Absent is set if the parameter had no gradient.
	Absent bool
	// These are root mean squares: of the gradient, of the value before the step, and of its change.
	Gradient, Weight, Update float64
	// The histograms are of a sample of a large parameter's elements.
	Gradients, Weights Histogram
}

// A Sample has a reading for each parameter.
type Sample struct {
	Step     int
	Rate     float64
	Readings []Reading
}

// A Param describes a parameter.
type Param struct {
	Name string
	Size int
}

// A Record is a run's data, or an addition to it. Its slices must not be modified.
type Record struct {
	// Step is the optimiser's latest.
	Step    int
	Params  []Param
	Series  []Series
	Samples []Sample
	// Diverged is the first step whose loss was not finite, or 0.
	Diverged int
	// Revision changes when the record does other than grow or be thinned.
	Revision int
	// Foreign is set if another program wrote the run. Its readings have only histograms of weights.
	Foreign bool
	// Warning says what is wrong with the run's files.
	Warning string
}

// A History is a Record that grows. Any goroutine may use it.
type History struct {
	mu          sync.Mutex
	record      Record
	subscribers []*func(Record)
}

// New returns the empty history of some parameters.
func New(params []Param) *History { return &History{record: Record{Params: params}} }

// Snapshot returns all that is recorded. Later additions do not change it.
func (h *History) Snapshot() Record {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.snapshot()
}

func (h *History) snapshot() Record {
	record := h.record
	record.Series = slices.Clone(record.Series)
	return record
}

// Subscribe returns all that is recorded, and calls f with each later addition,
// in order, until cancel is called. The history is locked during a call, so f
// must neither block nor use it.
func (h *History) Subscribe(f func(added Record)) (past Record, cancel func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.subscribers = append(h.subscribers, &f)
	return h.snapshot(), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.subscribers = slices.DeleteFunc(h.subscribers, func(other *func(Record)) bool { return other == &f })
	}
}

// Add appends points and samples. The caller keeps the number of names within MostSeries.
func (h *History) Add(step int, series []Series, samples []Sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := &h.record
	r.Step = max(r.Step, step)
	for _, added := range series {
		i := slices.IndexFunc(r.Series, func(s Series) bool { return s.Name == added.Name })
		if i < 0 {
			i, r.Series = len(r.Series), append(r.Series, Series{Name: added.Name})
		}
		r.Series[i].Points = thinPoints(append(r.Series[i].Points, added.Points...))
		bad := slices.IndexFunc(added.Points, func(p Point) bool { return math.IsNaN(p.Mean) || math.IsInf(p.Mean, 0) })
		if added.Name == Loss && r.Diverged == 0 && bad >= 0 {
			r.Diverged = added.Points[bad].Step
		}
	}
	r.Samples = thinSamples(append(r.Samples, samples...))
	h.notify(series, samples)
}

func (h *History) notify(series []Series, samples []Sample) {
	added := h.record
	added.Series, added.Samples = series, samples
	for _, f := range h.subscribers {
		(*f)(added)
	}
}

// Replace makes a record the whole history. Subscribers are told of an empty addition.
func (h *History) Replace(record Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.record = record
	h.notify(nil, nil)
}

// Warn sets the record's warning.
func (h *History) Warn(warning string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.record.Warning != warning {
		h.record.Warning = warning
		h.notify(nil, nil)
	}
}

// Rewind drops what was recorded from a step on. A merged point goes if its last value does.
func (h *History) Rewind(step int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := &h.record
	if r.Step < step {
		return
	}
	r.Step, r.Revision = max(step-1, 0), r.Revision+1
	if r.Diverged >= step {
		r.Diverged = 0
	}
	var kept []Series
	for _, s := range r.Series {
		if points := before(s.Points, step, func(p Point) int { return p.Step }); len(points) > 0 {
			kept = append(kept, Series{s.Name, points})
		}
	}
	r.Series, r.Samples = kept, before(r.Samples, step, func(s Sample) int { return s.Step })
	h.notify(nil, nil)
}

// before returns the items up to a step, clipped so that snapshots keep the rest.
func before[T any](items []T, step int, stepOf func(T) int) []T {
	n, _ := slices.BinarySearchFunc(items, step, func(item T, step int) int { return stepOf(item) - step })
	return items[:n:n]
}

// thinPoints merges neighbours into points of about equal counts, so that the
// run's start is kept as finely as its end. It leaves its argument alone.
func thinPoints(points []Point) []Point {
	if len(points) <= MostPoints {
		return points
	}
	total := 0
	for _, p := range points {
		total += p.Count
	}
	share := total/(MostPoints/2) + 1
	var merged []Point
	seen, group := 0, -1
	for _, p := range points {
		if seen/share != group {
			group, merged = seen/share, append(merged, p)
		} else {
			q := &merged[len(merged)-1]
			weight := float64(p.Count) / float64(p.Count+q.Count)
			*q = Point{p.Step, p.Count + q.Count, q.Mean*(1-weight) + p.Mean*weight, min(p.Min, q.Min), max(p.Max, q.Max)}
		}
		seen += p.Count
	}
	return merged
}

// thinSamples keeps the first sample of each equal stretch of steps, and the latest.
func thinSamples(samples []Sample) []Sample {
	if len(samples) <= MostSamples {
		return samples
	}
	last := len(samples) - 1
	stretch := max(samples[last].Step-samples[0].Step, 0)/(MostSamples/2) + 1
	kept := slices.CompactFunc(slices.Clone(samples[:last]), func(a, b Sample) bool { return a.Step/stretch == b.Step/stretch })
	return append(kept, samples[last])
}
