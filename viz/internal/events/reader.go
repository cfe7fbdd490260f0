package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// deepestRun bounds the search for runs.
const deepestRun = 8

func isEventFile(file vfs.Info) bool { return !file.IsDir && strings.Contains(file.Name, "tfevents") }

// A Location is a run that Find found.
type Location struct {
	// URI is a folder or one file, and Name its path below the start of the search.
	URI, Name string
	Changed   time.Time
}

// Find returns the runs at or below a URI, the most recently written last.
func Find(uri string) ([]Location, error) {
	info, err := vfs.Stat(uri)
	if err != nil {
		return nil, err
	}
	if !info.IsDir {
		return []Location{{uri, vfs.Base(vfs.Dir(uri)), info.ModTime}}, nil
	}
	found, err := findBelow(uri, nil)
	slices.SortStableFunc(found, func(a, b Location) int { return a.Changed.Compare(b.Changed) })
	return found, err
}

func findBelow(folder string, path []string) (found []Location, err error) {
	scope.ExitIfCancelled()
	files, err := vfs.List(folder)
	if err != nil {
		return nil, err
	}
	here := Location{Name: cmp.Or(strings.Join(path, "/"), vfs.Base(folder))}
	for _, file := range files {
		if file.IsDir && len(path) < deepestRun && !strings.HasPrefix(file.Name, ".") {
			below, err := findBelow(vfs.Join(folder, file.Name), append(path, file.Name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // it may have just been deleted
				return nil, err
			}
			found = append(found, below...)
		} else if isEventFile(file) {
			if here.URI = folder; file.ModTime.After(here.Changed) {
				here.Changed = file.ModTime
			}
		}
	}
	if here.URI != "" {
		found = append(found, here)
	}
	return found, nil
}

// A Reader follows the event files of a folder, which may still be growing. They are one
// run, unless a later file starts from the first step again. Any goroutine may use it.
type Reader struct {
	uri string

	mu    sync.Mutex
	files map[string]*progress
	// runs is never empty. byWriter has them by the random part of their files' names.
	runs     []*run
	byWriter map[string]*run
	refusal  error
}

// progress is how far a file has been read.
type progress struct {
	offset, size int64
	damage       error
	// description is the preamble's, and run is set by the first event after that.
	description *description
	run         *run
}

// NewReader returns a reader of a folder, or of one file, that has read nothing yet.
func NewReader(uri string) *Reader {
	r := &Reader{uri: uri}
	r.reset()
	return r
}

func (r *Reader) reset() {
	first := &run{}
	for _, old := range r.runs {
		first.revision += old.revision + 1
	}
	r.files, r.runs, r.byWriter, r.refusal = map[string]*progress{}, []*run{first}, map[string]*run{}, nil
}

// sizes returns the length of each of the run's files, by URI.
func (r *Reader) sizes() (map[string]int64, error) {
	info, err := vfs.Stat(r.uri)
	if err != nil || !info.IsDir {
		return map[string]int64{r.uri: info.Size}, err
	}
	files, err := vfs.List(r.uri)
	sizes := map[string]int64{}
	for _, file := range files {
		if isEventFile(file) {
			sizes[vfs.Join(r.uri, file.Name)] = file.Size
		}
	}
	return sizes, err
}

// Update reads what has been added, and reports whether anything was. A file
// counts up to its first record that is unfinished or damaged.
func (r *Reader) Update() (changed bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sizes, err := r.sizes()
	if err != nil {
		return false, err
	}
	for uri, read := range r.files {
		if sizes[uri] < read.size {
			r.reset()
			changed = true
			break
		}
	}
	for _, uri := range slices.Sorted(maps.Keys(sizes)) {
		if r.files[uri] == nil {
			r.files[uri] = &progress{}
		}
		if read := r.files[uri]; read.damage == nil && sizes[uri] > read.size {
			if err := r.readFile(uri, read); err != nil {
				return true, err
			}
			changed = true
		}
	}
	return changed, r.refusal
}

func (r *Reader) readFile(uri string, read *progress) error {
	file, err := vfs.Open(uri)
	if err != nil {
		return err
	}
	defer file.Close()
	// The offset moves with each record, so that an interrupt repeats none.
	err = readRecords(file, &read.offset, file.Size(), func(event message) { r.add(uri, read, event) })
	if errors.Is(err, errDamaged) {
		read.damage, err = err, nil
	}
	if err == nil {
		read.size = file.Size()
	}
	return err
}

// add gives an event to the run that its file belongs to.
func (r *Reader) add(uri string, read *progress, event message) {
	if read.run == nil {
		if r.readPreamble(read, event) {
			return
		}
		read.run = r.runOf(uri, read, event)
	}
	read.run.addAt(uri, read.offset, event)
}

// readPreamble reports whether an event is one of those that start a file.
func (r *Reader) readPreamble(read *progress, event message) bool {
	value := event.Get(eventSummary).Get(summaryValue)
	if string(value.Get(valueTag)) != runTag {
		return event.Get(eventVersion) != nil
	}
	var d description
	err := json.Unmarshal(value.Get(valueTensor).Get(tensorStrings), &d)
	for value := range event.Get(eventSummary).All(summaryValue) {
		d.settings = append(d.settings, decodeSettings(value)...)
	}
	if d.Version > version {
		r.refusal = status.Errorf(status.Unimplemented, "", "the run is of version %d, and this gonabla reads up to version %d; open it with a newer one", d.Version, version)
	} else if err == nil {
		if read.description = &d; r.runs[0].blocks == nil { // a run that has yet to train is shown too
			r.runs[0].describe(&d)
		}
	}
	return true
}

// runOf returns the run of a file, given its first event after the preamble.
func (r *Reader) runOf(uri string, read *progress, first message) *run {
	latest := r.runs[len(r.runs)-1]
	if read.description == nil {
		return latest
	}
	_, writer, named := strings.Cut(vfs.Base(uri), writerMark)
	owner := r.byWriter[writer]
	if owner == nil {
		fromStart := stepOf(first) == 0 || stepOf(first) == 1 && isRestart(first)
		if owner = latest; fromStart && latest.blocks != nil {
			owner = &run{}
			r.runs = append(r.runs, owner)
		}
		if named {
			r.byWriter[writer] = owner
		}
	}
	owner.describe(read.description)
	return owner
}

// Records returns all that has been read: a record for each run, and at least one.
func (r *Reader) Records() (records []history.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range r.runs {
		record, warnings := run.record(), r.warnings()
		if run.crowded {
			warnings = append(warnings, fmt.Sprintf("Only the first %d scalars and %d histograms are shown.", mostScalars, mostHistograms))
		}
		record.Warning = strings.Join(warnings, " ")
		records = append(records, record)
	}
	return records
}

// Window reads some steps of one of the Records again, both ends included. It is
// thinned only if it has too many values itself.
func (r *Reader) Window(index, from, to int) (history.Record, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index < 0 || index >= len(r.runs) { // its files have been removed
		return history.Record{}, nil
	}
	return r.runs[index].reread(span{from, to})
}

// indexOf returns the place among the Records of what a writer wrote, or -1.
func (r *Reader) indexOf(writer string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Index(r.runs, r.byWriter[writer])
}

// warnings says which files were not read to their ends.
func (r *Reader) warnings() (warnings []string) {
	uris := slices.Sorted(maps.Keys(r.files))
	for i, uri := range uris {
		// A kill leaves half a record, and a later file takes over from before it.
		if read := r.files[uri]; read.damage != nil {
			warnings = append(warnings, fmt.Sprintf("%s is shown only in part: %v.", vfs.Base(uri), read.damage))
		} else if read.offset < read.size && i == len(uris)-1 {
			warnings = append(warnings, fmt.Sprintf("%s ends in the middle of a record, at byte %d.", vfs.Base(uri), read.offset))
		}
	}
	return warnings
}

// Empty reports whether no record has been read.
func (r *Reader) Empty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(slices.Collect(maps.Values(r.files)), func(read *progress) bool { return read.offset > 0 })
}

// unused reports whether the files have nothing but preambles.
func (r *Reader) unused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[0].blocks == nil && r.warnings() == nil
}
