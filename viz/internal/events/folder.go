package events

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// TensorBoard takes a folder for one run. So the first run of a log folder has the
// folder itself, as number 1, and later ones have its subfolders run-2, run-3 and so on.
const laterRun = "run-"

// A Place identifies a run on disk, however its folder was spelled.
type Place struct {
	scheme, folder string
	index          int
}

// PlaceOf returns the place of one of the Records of a folder.
func PlaceOf(uri string, index int) Place {
	scheme, folder, _ := vfs.Resolve(uri) // it has been listed already
	if absolute, err := filepath.Abs(folder); scheme == "" && err == nil {
		folder = absolute
	}
	return Place{scheme, strings.TrimSuffix(folder, "/"), index}
}

// runFolder returns the path of a run below its log folder.
func runFolder(number int) string {
	if number == 1 {
		return ""
	}
	return laterRun + strconv.Itoa(number)
}

// runNumbers returns the numbers that are taken in a log folder, in rising order.
func runNumbers(root string) (numbers []int, err error) {
	if err := vfs.MkdirAll(root); err != nil {
		return nil, err
	}
	present, err := vfs.List(root)
	for _, file := range present {
		if n, err := strconv.ParseInt(strings.TrimPrefix(file.Name, laterRun), 10, 32); err == nil && n > 1 && file.Name == runFolder(int(n)) {
			numbers = append(numbers, int(n))
		} else if isEventFile(file) {
			numbers = append(numbers, 1)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

// claiming is held from the choice of a folder until the first write to it, so
// that two runs of this process do not both take one for unused.
var claiming sync.Mutex

// claim returns the number of a folder that no run has written to, which it makes.
func claim(root string) (number int, err error) {
	numbers, err := runNumbers(root)
	if err != nil || len(numbers) == 0 {
		return 1, err
	}
	if number = slices.Max(numbers); number == 1 {
		reader := NewReader(root)
		if _, err := reader.Update(); err == nil && reader.unused() {
			return 1, nil
		}
	}
	for {
		number++
		if err := vfs.Mkdir(vfs.Join(root, runFolder(number))); !errors.Is(err, fs.ErrExist) {
			return number, err
		}
	}
}

// A Resumption describes an optimiser that had made steps before it was watched.
type Resumption struct {
	// Step counts them.
	Step int
	// Restored is set if they came from a checkpoint.
	Restored bool
	// Loss is that of the next step, or NaN if that is not known.
	Loss float64
}

// Resume makes the writer continue the run that an optimiser comes from, and returns what
// that has so far. If the log folder has no such run, the writer will start a new one.
// It must be called before anything is added.
func (w *Writer) Resume(from Resumption) (past history.Record, found bool) {
	w.writing.Lock()
	defer w.writing.Unlock()
	numbers, _ := runNumbers(w.root) // the first write reports what is wrong with the folder
	var (
		best          confidence
		number, index int
		chosen        *Reader
	)
	for _, n := range slices.Backward(numbers) {
		reader := NewReader(vfs.Join(w.root, runFolder(n)))
		if _, err := reader.Update(); err != nil {
			continue
		}
		records := reader.Records()
		if l := w.confidence(from, reader, records); l > best {
			best, number, index, chosen, past = l, n, len(records)-1, reader, records[len(records)-1]
		}
		if best == certain {
			break
		}
	}
	if chosen == nil {
		return past, false
	}
	w.settle(number, index, cmp.Or(w.title, past.Title))
	w.reader, past.Settings = chosen, w.settings
	return past, true
}

// A confidence says how certain it is that an optimiser comes from a run.
type confidence int

const (
	unrelated confidence = iota
	// A run that was given another title is continued only if that hides none of it.
	retitled
	likely
	certain
)

// confidence judges the last of a folder's runs.
func (w *Writer) confidence(from Resumption, reader *Reader, records []history.Record) confidence {
	index := len(records) - 1
	past := records[index]
	sameTitle := w.title == "" || past.Title == "" || w.title == past.Title
	switch {
	case past.Foreign || past.Step == 0 || !history.SameParams(past.Params, w.params):
		return unrelated
	case past.Step == from.Step && sameTitle:
		return certain
	case past.Step != from.Step && !from.Restored, !sameTitle && past.Step > from.Step:
		return unrelated
	case !sameTitle:
		return retitled
	}
	// A run that is resumed repeats the first step that was undone.
	next, _ := reader.Window(index, from.Step+1, from.Step+1) // a failure only leaves the doubt
	for _, s := range next.Series {
		if s.Name == history.Loss && s.Points[0].Mean == from.Loss {
			return certain
		}
	}
	return likely
}

// settle fixes the run's folder, its index among that folder's runs, and its title.
func (w *Writer) settle(number, index int, title string) {
	if folder := vfs.Join(w.root, runFolder(number)); number != 1 || title != w.title {
		w.files = files{folder: folder, id: w.files.id, appends: w.files.appends, preamble: preamble(title, w.params, w.settings...)}
	}
	w.settled = true
	w.mu.Lock()
	defer w.mu.Unlock()
	w.place = PlaceOf(w.files.folder, index)
	w.name = cmp.Or(title, path.Join(vfs.Base(w.root), runFolder(number)))
}
