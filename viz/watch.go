package viz

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/liveoutput"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

// By default, the steps between two samples grow to longestGap.
const longestGap = 50

// A Run is the record of an optimiser's training. Its memory is bounded: a long
// run keeps the first, last, least and greatest value of each stretch of steps.
type Run struct {
	settings settings
	history  *history.History
	output   liveoutput.Output
	detach   func()
	// steps counts the optimiser's updates. It is nil in a run that OpenRuns read.
	steps func() int
	// disk is nil without LogDir, and restored tells whether the optimiser may be resuming a run there.
	disk     *events.Writer
	restored func() bool
	listing  *listing

	collecting sync.Mutex // keeps the history in order
	// begun is set once it is decided which run on disk this is.
	begun bool

	mu sync.Mutex
	// step is the latest that was seen, or 0, and nextSample the next to be measured.
	step, nextSample int
	names            []string
	// hasLoss is set once a step has come with a loss, as those of Apply do not.
	hasLoss bool
	// cause is the news of a first NaN in the present step.
	cause string
	// What is queued is still on its device. The timer is set while anything is.
	queued  []stretch
	probing *probe // between the two halves of a step
	timer   *time.Timer
	failure error
}

// watched maps each optimiser to its latest run, and keeps neither alive.
var watched sync.Map

type watching struct {
	run           weak.Pointer[Run]
	listing       *listing
	logDir, title string
}

// Watch plots an optimiser's training as it happens, in the cell that trains: the
// loss, each layer's gradient size and its ratio of update to weight, and whatever
// is given to [Run.Log]. It takes [Title], [Size], [LogY], [Every], [LogDir] and [Setting].
//
// The training goroutine only queues work; another reads the results and draws
// them. To watch an optimiser again closes its earlier run, and continues that one's
// curves unless the title or the folder is another. If the optimiser goes
// back, as when a checkpoint is loaded, and trains on, the run drops the steps that were undone.
func Watch(opt *optim.Optimizer, options ...Option) *Run {
	if opt == nil {
		raw.Failf("Watch", "the optimiser is nil")
	}
	var params []history.Param
	for i, param := range opt.Params() {
		params = append(params, history.Param{Name: paramName(param, i), Size: param.Size(), Frozen: !param.Trainable()})
	}
	s := configure("Watch", options, frameOptions+"LogY Every LogDir Setting")
	record := history.Record{Title: s.title, Settings: settingsOf(opt, s.hyperparameters), Params: params}
	key, sameFolder := weak.Make(opt), false
	var predecessor *listing
	if latest, ok := watched.Load(key); ok {
		earlier := latest.(watching)
		if run := earlier.run.Value(); run != nil {
			_ = run.Close() // its own plots show its failure
		}
		past := earlier.listing.history.Snapshot()
		if sameFolder = earlier.logDir == s.logDir; sameFolder && (s.title == "" || s.title == earlier.title) {
			past.Settings, past.Warning = record.Settings, ""
			past.Samples = slices.Clip(past.Samples)
			record, predecessor, s.title = past, earlier.listing, earlier.title
		} else if past.Step == 0 && len(past.Series) == 0 {
			earlier.listing.unlist()
		}
	}
	r := newRun(s, record)
	r.steps = func() int { return int(private.Of(opt).Steps.Load()) }
	r.restored = func() bool { return sameFolder || private.Of(opt).Restored.Load() }
	r.listing.watched = true
	if s.logDir != "" && mpi.Writes() {
		var err error
		if r.disk, err = events.NewWriter(s.logDir, s.title, params, record.Settings...); err != nil {
			panic(status.Errorf(status.CodeOf(err), "Watch", "%w", err))
		}
		r.noteDisk()
		r.listing.window = r.disk.Window
	}
	if _, ok := watched.Swap(key, watching{weak.Make(r), r.listing, s.logDir, s.title}); !ok {
		runtime.AddCleanup(opt, func(key weak.Pointer[optim.Optimizer]) { watched.Delete(key) }, key)
	}
	number := r.listing.list(predecessor)
	publishParams(titleOf(r.history.Snapshot().Title, number), opt.Params())
	r.detach = private.Of(opt).Observe(optstate.Observer{Before: r.before, After: r.after, FirstNaN: r.firstNaN})
	return r
}

func newRun(s settings, record history.Record) *Run {
	r := &Run{settings: s, history: history.New(record), names: []string{history.Loss}, detach: func() {}}
	r.listing = &listing{history: r.history}
	r.output = liveoutput.Output{Interval: collectInterval, Render: r.bundle}
	return r
}

// firstNaN prints the report, and has the plots show its first line.
func (r *Run) firstNaN(step int, report error) {
	fmt.Fprintf(os.Stderr, "warning: at step %s, %v\n", summary.Commas(step), report)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cause, _, _ = strings.Cut(report.Error(), "\n")
}

func (r *Run) before(step optstate.Step) {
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

func (r *Run) after(step optstate.Step) {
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
		// The first step starts afresh too, since a run on disk may have gone further.
		if r.step == 0 || step.Number <= r.step {
			r.queued = append(r.queued, stretch{restart: step.Number, from: step.Number - 1})
		}
		r.step, r.hasLoss = step.Number, r.hasLoss || loss != nil
		s := r.reach(step.Number)
		if loss != nil {
			s.values = append(s.values, queuedValue{name: history.Loss, step: r.step, time: time.Now(), tensor: loss})
		}
		if p != nil {
			s.probes = append(s.probes, p)
		}
		if r.cause != "" && s.cause == "" {
			s.cause, s.causeStep = r.cause, r.step
		}
		r.cause = ""
	})
}

// reach notes the optimiser's step, and returns the stretch to add to.
func (r *Run) reach(step int) *stretch {
	if len(r.queued) == 0 {
		r.queued = append(r.queued, stretch{from: step})
	}
	s := &r.queued[len(r.queued)-1]
	s.to = max(s.to, step)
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
// each. "loss" itself is shown as "logged loss", apart from the one that Minimize
// reports, unless the optimiser is driven by Apply alone. A run takes 63 names.
func (r *Run) Log(name string, value tensor.Operand) {
	if x, _ := value.(*tensor.Tensor); x != nil { // a compiled function logs on each call
		eager.Effect("Log", func(values []*eager.Tensor) { r.log(name, raw.Public(values[0])) }, raw.Inner(x))
	} else {
		eager.Effect("Log", func([]*eager.Tensor) { r.log(name, value) })
	}
}

func (r *Run) log(name string, value tensor.Operand) {
	if r.steps == nil {
		raw.Failf("Log", "this run was read from disk; to continue it, give Watch its folder with viz.LogDir")
	}
	v := queuedValue{name: name, time: time.Now(), logged: true}
	raw.Unhandled(func() {
		x, isTensor := value.(*tensor.Tensor)
		if !isTensor && tensor.Try(func() { x = tensor.Of(value) }) != nil {
			raw.Failf("Log", "%q must be a number or a tensor, not a %T", name, value)
		}
		raw.Need("Log", x)
		if x.Size() != 1 || x.DType() == tensor.String || x.DType().Is(backend.Complexes) {
			raw.Failf("Log", "%q must be one real number, not %v; reduce it with Mean or Sum", name, raw.Inner(x).Spec())
		}
		v.tensor = keep(x)
	})
	r.enqueue(func() {
		if !slices.Contains(r.names, name) {
			if len(r.names) == history.MostSeries {
				raw.Failf("Log", "%q is one name too many: a run takes %d", name, history.MostSeries-1)
			}
			r.names = append(r.names, name)
		}
		// Another goroutine may log between an update and the news of it.
		if v.step = r.steps(); v.step == r.step+1 && r.step > 0 {
			v.step = r.step
		}
		s := r.reach(v.step)
		s.values = append(s.values, v)
	})
}

// record returns all that has happened so far.
func (r *Run) record() history.Record {
	r.collect()
	return r.history.Snapshot().WithoutFrozen()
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
