package viz

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/mpi"
	"github.com/gonabla/gonabla/internal/observe"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const (
	// collectInterval is how often values are read from their device.
	collectInterval = 250 * time.Millisecond
	// By default, the steps between two samples grow to longestGap.
	longestGap = 50
)

// A Run is the record of an optimiser's training. Its memory is bounded: a long
// run's points are merged, with their means and extremes kept.
type Run struct {
	settings settings
	history  *history.History
	output   liveOutput
	detach   func()
	// steps counts the optimiser's updates. It is nil in a run that OpenRuns read.
	steps func() int
	// disk is nil without LogDir.
	disk *events.Writer

	collecting sync.Mutex // keeps the history in order

	mu sync.Mutex
	// step is the optimiser's latest, or -1 at first, and nextSample the next to be measured.
	step, nextSample int
	names            []string
	// What is queued is still on its device. The timer is set while anything is.
	queued  []stretch
	probing *probe // between the two halves of a step
	timer   *time.Timer
	failure error
}

// A stretch is what is queued between two returns to an earlier step.
type stretch struct {
	// restart is the first step that it voids, or 0.
	restart int
	// step is the optimiser's at its end.
	step   int
	values []queuedValue
	probes []*probe
}

// A queuedValue is a point of a series. Its tensor is a Float64 scalar, which is read into number.
type queuedValue struct {
	name   string
	step   int
	time   time.Time
	tensor *tensor.Tensor
	number float64
}

// watched maps each optimiser to its latest run, and keeps neither alive.
var watched sync.Map

// Watch plots an optimiser's training as it happens, in the cell that trains: the
// loss, each layer's gradient size and its ratio of update to weight, and whatever
// is given to [Run.Log]. It takes [Title], [Size], [LogY], [Every] and [LogDir].
//
// The training goroutine only queues work; another reads the results and draws
// them. To watch an optimiser again closes its earlier run. If the optimiser goes
// back, as when a checkpoint is loaded, the run drops the steps that were undone.
func Watch(opt *optim.Optimizer, options ...Option) *Run {
	if opt == nil {
		failf("Watch", "the optimiser is nil")
	}
	var params []history.Param
	for i, param := range opt.Params() {
		params = append(params, history.Param{Name: paramName(param, i), Size: param.Size()})
	}
	r := newRun(configure("Watch", options, frameOptions+"LogY Every LogDir"), params)
	key := weak.Make(opt)
	if earlier, ok := watched.Swap(key, weak.Make(r)); !ok {
		runtime.AddCleanup(opt, func(key weak.Pointer[optim.Optimizer]) { watched.Delete(key) }, key)
	} else if run := earlier.(weak.Pointer[Run]).Value(); run != nil {
		_ = run.Close() // its own plots show its failure
	}
	if r.settings.logDir != "" && mpi.Writes() {
		if err := r.continueOnDisk(params); err != nil {
			panic(status.Errorf(status.CodeOf(err), "Watch", "%w", err))
		}
	}
	publishParams(titleOf(r.settings.title, int(runCount.Load())+1), opt.Params())
	publishRun(r.settings.title, r.history)
	r.steps = func() int { return observe.Steps(opt) }
	r.detach = observe.Of(opt).Add(observe.Observer{Before: r.before, After: r.after})
	return r
}

func newRun(s settings, params []history.Param) *Run {
	r := &Run{settings: s, history: history.New(params), names: []string{history.Loss}, step: -1, detach: func() {}}
	r.output = liveOutput{interval: collectInterval, render: r.bundle}
	return r
}

func (r *Run) before(step observe.Step) {
	r.mu.Lock()
	due := step.Number >= r.nextSample || step.Number <= r.step
	if due {
		r.nextSample = step.Number + cmp.Or(r.settings.every, min(max(step.Number/2, 1), longestGap))
	}
	r.mu.Unlock()
	if due {
		p := startProbe(step)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.probing = p
	}
}

func (r *Run) after(step observe.Step) {
	var loss *tensor.Tensor
	if step.Loss != nil {
		loss = keep(step.Loss)
	}
	r.mu.Lock()
	p := r.probing
	r.probing = nil
	r.mu.Unlock()
	if p != nil {
		p.finish(step)
	}
	r.enqueue(func() {
		s := r.reach(step.Number-1, step.Number)
		if loss != nil {
			s.values = append(s.values, queuedValue{name: history.Loss, step: r.step, time: time.Now(), tensor: loss})
		}
		if p != nil {
			s.probes = append(s.probes, p)
		}
	})
}

// reach notes that the optimiser went from one step to another, and returns the stretch
// to add to. The first starts afresh too, since a run on disk may have gone further.
func (r *Run) reach(from, to int) *stretch {
	if r.step < 0 || from < r.step {
		r.queued = append(r.queued, stretch{restart: from + 1})
		r.nextSample = min(r.nextSample, to+cmp.Or(r.settings.every, longestGap))
	} else if len(r.queued) == 0 {
		r.queued = append(r.queued, stretch{})
	}
	s := &r.queued[len(r.queued)-1]
	r.step, s.step = to, to
	return s
}

// keep returns a copy of a tensor's one element, which nothing else will change or free.
// Of a parallel tensor, it is the mean of the components.
func keep(x *tensor.Tensor) *tensor.Tensor {
	return raw.Scratch(func() *tensor.Tensor { return raw.MeanOfComponents(x.As(tensor.Float64).Sum()) })
}

// Log records a number, such as an accuracy, at the optimiser's present step. The
// value is a Go number or a tensor of one element, which Log does not wait for.
// A name whose last word is "loss" is drawn with the loss, and others get a plot
// each. A run takes 63 names.
func (r *Run) Log(name string, value tensor.Operand) {
	if x, _ := value.(*tensor.Tensor); x != nil { // a compiled function logs on each call
		eager.Effect("Log", func(values []*eager.Tensor) { r.log(name, raw.Public(values[0])) }, raw.Inner(x))
	} else {
		eager.Effect("Log", func([]*eager.Tensor) { r.log(name, value) })
	}
}

func (r *Run) log(name string, value tensor.Operand) {
	if r.steps == nil {
		failf("Log", "this run was read from disk; to continue it, give Watch its folder with viz.LogDir")
	}
	v := queuedValue{name: name, time: time.Now()}
	eager.Unhandled(func() {
		x, isTensor := value.(*tensor.Tensor)
		if !isTensor && tensor.Try(func() { x = tensor.Of(value) }) != nil {
			failf("Log", "%q must be a number or a tensor, not a %T", name, value)
		}
		raw.Need("Log", x)
		if x.Size() != 1 || x.DType() == tensor.String || x.DType().Is(backend.Complexes) {
			failf("Log", "%q must be one real number, not %v; reduce it with Mean or Sum", name, raw.Inner(x).Spec())
		}
		v.tensor = keep(x)
	})
	r.enqueue(func() {
		if !slices.Contains(r.names, name) {
			if len(r.names) == history.MostSeries {
				failf("Log", "%q is one name too many: a run takes %d", name, history.MostSeries-1)
			}
			r.names = append(r.names, name)
		}
		// Another goroutine may log between an update and the news of it.
		if v.step = r.steps(); v.step == r.step+1 && r.step >= 0 {
			v.step = r.step
		}
		s := r.reach(v.step, v.step)
		s.values = append(s.values, v)
	})
}

// enqueue calls add with the run locked, and has what it queues collected and drawn.
func (r *Run) enqueue(add func()) {
	func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		add()
		if r.timer == nil {
			r.timer = time.AfterFunc(collectInterval, r.collect)
		}
	}()
	r.output.changed()
}

// collect moves what is queued into the history.
func (r *Run) collect() {
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{}) // no tape, and no interrupt that would lose what is taken
	r.collecting.Lock()
	defer r.collecting.Unlock()
	r.mu.Lock()
	queued := r.queued
	if r.timer != nil {
		r.timer.Stop()
	}
	r.queued, r.timer = nil, nil
	r.mu.Unlock()
	for _, s := range queued {
		if err := tensor.Try(func() { r.collectStretch(s) }); err != nil {
			r.mu.Lock()
			r.failure = err
			r.mu.Unlock()
		}
	}
}

func (r *Run) collectStretch(s stretch) {
	if s.restart > 0 {
		if r.history.Rewind(s.restart); r.disk != nil {
			r.disk.Restart(s.restart)
		}
	}
	var samples []history.Sample
	for _, p := range s.probes {
		samples = append(samples, p.read())
	}
	series := readSeries(s.values)
	if r.disk != nil {
		r.write(s.values, s.probes, samples)
		r.noteDisk()
	}
	r.history.Add(s.step, series, samples)
}

// noteDisk warns in the plots and in the dashboard while the run cannot be written.
func (r *Run) noteDisk() {
	warning := ""
	if err := r.disk.Err(); err != nil {
		warning = "The run is not being saved: " + err.Error()
	}
	r.history.Warn(warning)
}

// flush brings the history and any files up to date.
func (r *Run) flush() error {
	if r.collect(); r.disk == nil {
		return nil
	}
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{})
	r.disk.Flush()
	r.noteDisk()
	return r.disk.Err()
}

// readSeries reads queued values, many at a time, and sorts them by name.
func readSeries(values []queuedValue) []history.Series {
	var series []history.Series
	for batch := range slices.Chunk(values, 1024) {
		byDevice := map[tensor.Device][]*tensor.Tensor{}
		for _, v := range batch {
			byDevice[v.tensor.Device()] = append(byDevice[v.tensor.Device()], v.tensor)
		}
		numbers := map[tensor.Device][]float64{}
		for device, scalars := range byDevice {
			summary.Quietly(func() { numbers[device] = tensor.Stack(0, scalars...).Float64s() })
		}
		for at, v := range batch {
			i := slices.IndexFunc(series, func(s history.Series) bool { return s.Name == v.name })
			if i < 0 {
				i, series = len(series), append(series, history.Series{Name: v.name})
			}
			device := v.tensor.Device()
			batch[at].number = numbers[device][0]
			series[i].Points = append(series[i].Points, history.At(v.step, batch[at].number))
			numbers[device] = numbers[device][1:]
			raw.Release(v.tensor)
		}
	}
	return series
}

// record returns all that has happened so far.
func (r *Run) record() history.Record {
	r.collect()
	return r.history.Snapshot()
}

// Close stops following the optimiser. What was recorded stays. With [LogDir] it writes
// the last steps, so a program must call it before it ends, and says if that failed.
func (r *Run) Close() error {
	r.detach()
	return r.flush()
}

// Figure returns the run's plots as they are now, to show or to save.
func (r *Run) Figure() *Figure { return newFigure(r.settings.runSheet(r.record())) }

// Histograms returns how the values and the gradients of each parameter were
// spread over time. Of more than 12 parameters, it draws 12 at even intervals.
func (r *Run) Histograms(options ...Option) *Figure {
	s := configure("Histograms", options, frameOptions)
	return newFigure(s.grid(histogramCharts(r.record()), 2, 150))
}

// String returns the run's plots drawn in Unicode.
func (r *Run) String() string { return r.bundle(true)[display.Text] }

func (r *Run) bundle(draft bool) display.Bundle {
	if !draft {
		_ = r.flush() // the process may end with the cell; the plots show a failure
	}
	record := r.record()
	sheet := r.settings.runSheet(record)
	r.mu.Lock()
	if r.failure != nil {
		sheet.Warning = "some values were lost: " + r.failure.Error()
	}
	r.mu.Unlock()
	switch {
	case record.Step == 0 && len(record.Series) == 0 && sheet.Warning == "" && r.steps != nil:
		return display.Bundle{display.Text: "Watching: the plots will appear in the cell that trains."}
	case draft:
		return display.Bundle{display.Text: sheet.Text(), display.SVG: string(sheet.Picture().SVG())}
	}
	return pictureBundle(sheet.Picture(), sheet.Text())
}
