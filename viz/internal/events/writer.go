package events

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/history"
)

const (
	// A write is followed by a rest of restFactor times its cost, up to longestRest. A
	// local disk thus gets events at once, and an object store every few seconds.
	restFactor  = 30
	longestRest = 30 * time.Second
	// mostPending bounds what is kept while writes fail.
	mostPending = 32 << 20
	filePrefix  = "events.out.tfevents."
)

// A Writer adds to a run. It holds no file open between writes. Any goroutine may use it.
type Writer struct {
	folder   string
	preamble []byte
	tags     []string

	writing sync.Mutex
	// file is "" after a failure, which may have left it with half a record.
	file string

	mu       sync.Mutex
	pending  []byte
	restEnds time.Time
	timer    *time.Timer
	failure  error
	overflow bool
}

// NewWriter starts a file in a folder, which it makes.
func NewWriter(folder, title string, params []history.Param) (*Writer, error) {
	w := &Writer{folder: folder, preamble: preamble(title, params), tags: histogramTags(params)}
	return w, w.startFile()
}

// startFile names the file so that it sorts after the folder's others, as readers need.
func (w *Writer) startFile() error {
	if err := vfs.MkdirAll(w.folder); err != nil {
		return err
	}
	files, err := vfs.List(w.folder)
	if err != nil {
		return err
	}
	seconds := time.Now().Unix()
	for _, file := range files {
		stamp, _, _ := strings.Cut(strings.TrimPrefix(file.Name, filePrefix), ".")
		if other, err := strconv.ParseInt(stamp, 10, 64); err == nil && len(stamp) == 10 {
			seconds = max(seconds, other+1)
		}
	}
	uri := vfs.Join(w.folder, fmt.Sprintf("%s%010d.gonabla.%.8s", filePrefix, seconds, rand.Text()))
	if err := vfs.WriteFile(uri, w.preamble); err != nil {
		return err
	}
	w.file = uri
	return nil
}

// Restart voids what the run has from a step on.
func (w *Writer) Restart(step int) {
	w.add(func(file []byte) []byte { return appendRestart(file, step) })
}

// Scalar adds a number, as a Float32.
func (w *Writer) Scalar(s Scalar) {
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

// Flush writes what was added. After a failure it keeps that, for a new file.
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
	if w.failure = err; err != nil {
		w.file, w.pending, rest = "", append(data, w.pending...), longestRest
	}
	w.restEnds = time.Now().Add(rest)
}

func (w *Writer) write(data []byte) error {
	if w.file == "" {
		if err := w.startFile(); err != nil {
			return err
		}
	}
	file, err := vfs.Append(w.file)
	if err != nil {
		return err
	}
	if file.Size() == 0 { // someone has removed it
		data = append(w.preamble[:len(w.preamble):len(w.preamble)], data...)
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}

// Err says why the run on disk lacks something that was flushed, if it does.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil && w.overflow {
		return fmt.Errorf("%s lacks some steps, from when it could not be written", w.folder)
	}
	return w.failure
}
