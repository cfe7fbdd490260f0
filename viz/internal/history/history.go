// Package history holds what a training run has recorded, in bounded memory, as plain Go numbers.
//
// A loss of 1,000 steps is kept whole. One of a million steps is downsampled into buckets of 512 steps,
// each of which keeps its first, last, lowest and highest value, so that no spike is lost. See [Series].
package history

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/base/lists"
)

// The bounds of a history. A series or the samples that reach theirs are downsampled to half of it.
const (
	MostSeries   = 64
	MostPoints   = 2048
	MostSamples  = 256
	MostSettings = 128
)

// Loss names the series of the optimiser's own loss.
const Loss = "loss"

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
	// Frozen is set if it was so when the watching began.
	Frozen bool
}

// SameParams reports whether two lists describe one model, whichever parts of it are frozen.
func SameParams(a, b []Param) bool {
	return slices.EqualFunc(a, b, func(a, b Param) bool { return a.Name == b.Name && a.Size == b.Size })
}

// A Setting is a hyperparameter. Its value is a finite float64, a string or a bool.
type Setting struct {
	Name  string
	Value any
}

// A Record is a run's data. Its slices must not be modified.
type Record struct {
	// Title may be empty.
	Title string
	// Settings are sorted by name.
	Settings []Setting
	// Step is the optimiser's latest.
	Step    int
	Params  []Param
	Series  []Series
	Samples []Sample
	// Revision changes at any edit other than an append, so that readers know to start again.
	Revision int
	// Foreign is set if another program wrote the run. Its readings have only histograms of weights.
	Foreign bool
	// Warning says what is wrong with the run's files.
	Warning string
	// Cause says which op made the first NaN, at the step CauseStep, if that is known.
	Cause     string
	CauseStep int
}

// Bytes estimates the record's memory.
func (r Record) Bytes() (n int) {
	const point, reading = 120, 620 // the latter with two histograms of 32 bins
	for _, s := range r.Series {
		n += point * len(s.Points)
	}
	return n + reading*len(r.Samples)*len(r.Params)
}

// WithoutFrozen returns the record without the frozen parameters that no sample has seen train.
func (r Record) WithoutFrozen() Record {
	var kept []int
	for i, p := range r.Params {
		if !p.Frozen || slices.ContainsFunc(r.Samples, func(s Sample) bool { return !s.Readings[i].Absent }) {
			kept = append(kept, i)
		}
	}
	if len(kept) < len(r.Params) {
		r.Params, r.Samples = pick(r.Params, kept), slices.Clone(r.Samples)
		for i := range r.Samples {
			r.Samples[i].Readings = pick(r.Samples[i].Readings, kept)
		}
	}
	return r
}

func pick[T any](all []T, indices []int) []T {
	return lists.Map(indices, func(i int) T { return all[i] })
}

// Diverged returns the first step whose loss was not finite, if there is one.
func (r Record) Diverged() (step int, found bool) {
	if i := r.find(Loss); i >= 0 {
		for _, p := range r.Series[i].Points {
			if p.NaN+p.Inf > 0 {
				return p.Bad.Step, true
			}
		}
	}
	return 0, false
}

func (r Record) find(name string) int {
	return slices.IndexFunc(r.Series, func(s Series) bool { return s.Name == name })
}

// Refined returns the record with a stretch of steps replaced by a finer record of
// them. The stretch begins at from, and ends where the finer record does.
func (r Record) Refined(finer Record, from int) Record {
	r.Series = slices.Clone(r.Series)
	for _, s := range finer.Series {
		if i := r.find(s.Name); i >= 0 && len(s.Points) > 0 {
			coarse, to := r.Series[i], s.Points[len(s.Points)-1].Last.Step
			r.Series[i].Points = slices.Concat(coarse.Within(0, from-1).Points, s.Points, coarse.Within(to+1, math.MaxInt).Points)
		}
	}
	if n := len(finer.Samples); n > 0 && SameParams(r.Params, finer.Params) {
		after := len(SamplesBefore(r.Samples, finer.Samples[n-1].Step+1))
		r.Samples = slices.Concat(SamplesBefore(r.Samples, from), finer.Samples, r.Samples[after:])
	}
	return r
}

// A History is a Record that grows. Any goroutine may use it.
type History struct {
	mu      sync.Mutex
	record  Record
	changed func()
}

// New returns a history that starts as a record.
func New(record Record) *History { return &History{record: record, changed: func() {}} }

// Snapshot returns all that is recorded. Later additions do not change it.
func (h *History) Snapshot() Record {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.record
}

// OnChange has f called after each change. The history is locked meanwhile, so f
// must neither block nor use it.
func (h *History) OnChange(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = f
}

// Edit lets f change the record. It may replace slices, but not modify them.
func (h *History) Edit(f func(*Record)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f(&h.record)
	h.changed()
}

// An Entry is a value of a named series.
type Entry struct {
	Name string
	Value
}

// Add adds values and samples. The caller keeps the number of names within MostSeries.
func (h *History) Add(step int, entries []Entry, samples []Sample) {
	h.Edit(func(r *Record) {
		r.Series = slices.Clone(r.Series)
		cloned := map[string]int{} // snapshots share the points
		for _, e := range entries {
			i, ok := cloned[e.Name]
			if !ok {
				if i = r.find(e.Name); i < 0 {
					i, r.Series = len(r.Series), append(r.Series, Series{Name: e.Name})
				}
				cloned[e.Name], r.Series[i] = i, r.Series[i].Clone()
			}
			if r.Series[i].Add(e.Value); e.Step < r.Step {
				r.Revision++
			}
		}
		for _, sample := range samples {
			r.Samples = AddSample(r.Samples, sample)
		}
		r.Step = max(r.Step, step)
	})
}

// Rewind drops what was recorded from a step on.
func (h *History) Rewind(step int) {
	h.Edit(func(r *Record) {
		if r.Step < step {
			return
		}
		r.Step, r.Revision = max(step-1, 0), r.Revision+1
		if r.CauseStep >= step {
			r.Cause, r.CauseStep = "", 0
		}
		var kept []Series
		for _, s := range r.Series {
			if s = s.Within(0, step-1); len(s.Points) > 0 {
				kept = append(kept, s)
			}
		}
		r.Series, r.Samples = kept, SamplesBefore(r.Samples, step)
	})
}

// SamplesBefore returns the samples up to a step, clipped so that snapshots keep the rest.
func SamplesBefore(samples []Sample, step int) []Sample {
	n, _ := slices.BinarySearchFunc(samples, step, func(s Sample, step int) int { return cmp.Compare(s.Step, step) })
	return samples[:n:n]
}

// AddSample appends a sample. If there are then too many, it keeps the first of each
// equal stretch of steps, and the latest. It leaves the earlier slice's elements alone.
func AddSample(samples []Sample, latest Sample) []Sample {
	if len(samples) >= MostSamples {
		stretch := max(latest.Step-samples[0].Step, 0)/(MostSamples/2) + 1
		samples = slices.CompactFunc(slices.Clone(samples), func(a, b Sample) bool { return a.Step/stretch == b.Step/stretch })
	}
	return append(samples, latest)
}
