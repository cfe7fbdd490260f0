package events

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/history"
)

const (
	// A write is followed by a rest of restFactor times its cost, up to longestRest, so a
	// local disk gets events at once. An object store bills each write, and the rest
	// there is also at least the run's age over ageFactor.
	restFactor  = 30
	ageFactor   = 20
	longestRest = 30 * time.Second
	// mostPending bounds what is kept while writes fail.
	mostPending = 32 << 20
)

// A Writer adds a run to a log folder. It holds no file open between writes. Any goroutine may use it.
type Writer struct {
	root, title string
	params      []history.Param
	settings    []history.Setting
	tags        []string
	started     time.Time

	writing sync.Mutex
	files   files
	// settled is set once files is in the run's own folder.
	settled bool
	// reader follows that folder, if anything has had to read it.
	reader *Reader

	mu       sync.Mutex
	name     string
	place    Place
	pending  []byte
	restEnds time.Time
	timer    *time.Timer
	failure  error
	overflow bool
}

// NewWriter makes a log folder, and checks that it can be written. The run is a new
// one, beside any that the folder has, unless Resume says otherwise.
func NewWriter(root, title string, params []history.Param, settings ...history.Setting) (*Writer, error) {
	numbers, err := runNumbers(root)
	if err != nil {
		return nil, err
	}
	scheme, _, _ := vfs.Resolve(root) // the folder has just been listed
	w := &Writer{
		root: root, title: title, params: params, settings: settings, tags: histogramTags(params), started: time.Now(), name: cmp.Or(title, vfs.Base(root)),
		files: files{folder: root, id: rand.Text()[:8], preamble: preamble(title, params, settings...), appends: scheme == "" || scheme == "mem"},
	}
	if len(numbers) == 0 {
		return w, w.files.write(nil) // so that the dashboard can open the folder already
	}
	// An event file here would make TensorBoard stop following the run that has the folder.
	probe := vfs.Join(root, atomicfile.TemporaryName())
	if err := vfs.WriteFile(probe, nil); err != nil {
		return nil, err
	}
	_ = vfs.Remove(probe) // one may have the right to create objects, and not to remove them
	return w, nil
}

// Name returns the run's title, or else the name of its folder, which the first write decides.
func (w *Writer) Name() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.name
}

// Place returns where the run is. That is not known until it has been resumed or written.
func (w *Writer) Place() (place Place, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.place, w.place != Place{}
}

// Restart voids what the run has from a step on.
func (w *Writer) Restart(step int) {
	w.add(func(file []byte) []byte { return appendRestart(file, step) })
}

// Scalar adds a number.
func (w *Writer) Scalar(s Scalar) {
	s.Name = tagOf(s.Name)
	w.add(func(file []byte) []byte { return appendSummary(file, s.Time, s.Step, s.value()) })
}

// Sample adds a sample, and numbers that were derived from it for TensorBoard to draw.
func (w *Writer) Sample(at time.Time, sample history.Sample, derived []Scalar) {
	w.add(func(file []byte) []byte { return appendSample(file, at, sample, w.tags, derived) })
}

func (w *Writer) add(appendTo func([]byte) []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil && len(w.pending) > mostPending {
		w.overflow = true
		return
	}
	w.pending = appendTo(w.pending)
}

// FlushSoon has what was added written when the last write's rest is over.
func (w *Writer) FlushSoon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil && len(w.pending) > 0 {
		w.timer = time.AfterFunc(time.Until(w.restEnds), w.Flush)
	}
}

// Flush writes what was added. After a failure it keeps that, for the next try.
func (w *Writer) Flush() {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.mu.Lock()
	if w.timer != nil {
		w.timer.Stop()
	}
	data := w.pending
	w.pending, w.timer = nil, nil
	w.mu.Unlock()
	if len(data) == 0 {
		return
	}
	start := time.Now()
	err := w.write(data)
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := min(restFactor*time.Since(start), longestRest)
	if !w.files.appends {
		rest = max(rest, min(time.Since(w.started)/ageFactor, longestRest))
	}
	if w.failure = err; err != nil {
		w.pending, rest = append(data, w.pending...), longestRest
	}
	w.restEnds = time.Now().Add(rest)
}

func (w *Writer) write(data []byte) error {
	if !w.settled {
		claiming.Lock()
		defer claiming.Unlock()
		number, err := claim(w.root)
		if err != nil {
			return err
		}
		w.settle(number, 0, w.title)
	}
	return w.files.write(data)
}

// Window writes what was added, and reads some steps back, as [Reader.Window] does.
func (w *Writer) Window(from, to int) (history.Record, error) {
	w.Flush()
	w.writing.Lock()
	if w.reader == nil && w.settled {
		w.reader = NewReader(w.files.folder)
	}
	reader, id := w.reader, w.files.id
	w.writing.Unlock()
	if reader == nil {
		return history.Record{}, nil
	}
	if _, err := reader.Update(); err != nil {
		return history.Record{}, err
	}
	return reader.Window(reader.indexOf(id), from, to)
}

// Err says why the run on disk lacks something that was flushed, if it does.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil && w.overflow {
		return fmt.Errorf("%s lacks some steps, from when it could not be written", w.root)
	}
	return w.failure
}
