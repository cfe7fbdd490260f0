package viz

import (
	"math"
	"slices"
	"time"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const (
	// collectInterval is how often values are read from their device.
	collectInterval = 250 * time.Millisecond
	// loggedLoss names what is logged as "loss", where the optimiser has a loss of its own.
	loggedLoss = "logged loss"
)

// A stretch is what is queued between two rewinds. A run rewinds when a checkpoint takes the optimiser back
// to an earlier step.
type stretch struct {
	// restart is the first step that the rewind discards, or 0.
	restart int
	// from and to are the optimiser's steps at its start and at its end.
	from, to  int
	values    []queuedValue
	probes    []*probe
	cause     string
	causeStep int
}

// A queuedValue is a point of a series. Its tensor is a Float64 scalar, which is read into number.
type queuedValue struct {
	name   string
	step   int
	time   time.Time
	tensor *tensor.Tensor
	number float64
	// logged is set if it came from Log.
	logged bool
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
	r.output.Changed()
}

// collect moves what is queued into the history.
func (r *Run) collect() {
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{}) // no tape, and no interrupt that would lose what is taken
	r.collecting.Lock()
	defer r.collecting.Unlock()
	r.mu.Lock()
	queued, lossIsTaken := r.queued, r.hasLoss || r.step == 0
	if r.timer != nil {
		r.timer.Stop()
	}
	r.queued, r.timer = nil, nil
	r.mu.Unlock()
	if len(queued) == 0 && r.disk != nil && r.restored() {
		r.begin(r.steps(), math.NaN()) // a resumed run shows its past before it trains
	}
	for _, s := range queued {
		for i, v := range s.values {
			if v.logged && v.name == history.Loss && lossIsTaken {
				s.values[i].name = loggedLoss
			}
		}
		if err := tensor.Try(func() { r.collectStretch(s) }); err != nil {
			r.mu.Lock()
			r.failure = err
			r.mu.Unlock()
		}
	}
}

func (r *Run) collectStretch(s stretch) {
	samples := lists.Map(s.probes, (*probe).read)
	entries := readValues(s.values)
	if r.disk != nil {
		loss := math.NaN()
		if len(s.values) > 0 && !s.values[0].logged {
			loss = s.values[0].number
		}
		r.begin(s.from, loss)
		r.write(s, samples)
		r.noteDisk()
	}
	if s.restart > 0 {
		r.history.Rewind(s.restart)
	}
	r.history.Add(s.to, entries, samples)
	if s.cause != "" && r.history.Snapshot().Cause == "" {
		r.history.Edit(func(record *history.Record) { record.Cause, record.CauseStep = s.cause, s.causeStep })
	}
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

// readValues reads queued values from their devices, many at a time.
func readValues(values []queuedValue) (entries []history.Entry) {
	for batch := range slices.Chunk(values, 1024) {
		byDevice := map[tensor.Device][]*tensor.Tensor{}
		for _, v := range batch {
			byDevice[v.tensor.Device()] = append(byDevice[v.tensor.Device()], v.tensor)
		}
		numbers := map[tensor.Device][]float64{}
		for device, scalars := range byDevice {
			summary.Quietly(func() { numbers[device] = tensor.Stack(0, scalars...).Float64s() })
		}
		for i, v := range batch {
			device := v.tensor.Device()
			batch[i].number, numbers[device] = numbers[device][0], numbers[device][1:]
			entries = append(entries, history.Entry{Name: v.name, Value: history.Value{Step: v.step, Number: batch[i].number}})
			raw.Release(v.tensor)
		}
	}
	return entries
}
