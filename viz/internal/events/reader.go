package events

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/vfs"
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
			if err != nil {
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

// A Reader follows a run, which may still be growing.
type Reader struct {
	Run
	uri   string
	files map[string]*progress
}

// progress is how far a file has been read.
type progress struct {
	offset, size int64
	damage       error
}

// NewReader returns a reader of a folder, or of one file, that has read nothing yet.
func NewReader(uri string) *Reader { return &Reader{uri: uri, files: map[string]*progress{}} }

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
	sizes, err := r.sizes()
	if err != nil {
		return false, err
	}
	for uri, read := range r.files {
		if sizes[uri] < read.size {
			r.Run, r.files, changed = Run{revision: r.revision + 1}, map[string]*progress{}, true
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
	err = readRecords(file, &read.offset, file.Size(), r.add)
	if errors.Is(err, errDamaged) {
		read.damage, err = err, nil
	}
	if err == nil {
		read.size = file.Size()
	}
	return err
}

// Warnings says what was left out.
func (r *Reader) Warnings() (warnings []string) {
	uris := slices.Sorted(maps.Keys(r.files))
	for i, uri := range uris {
		// A kill leaves half a record, and a later file takes over from before it.
		if read := r.files[uri]; read.damage != nil {
			warnings = append(warnings, fmt.Sprintf("%s is shown only in part: %v.", vfs.Base(uri), read.damage))
		} else if read.offset < read.size && i == len(uris)-1 {
			warnings = append(warnings, fmt.Sprintf("%s ends in the middle of a record, at byte %d.", vfs.Base(uri), read.offset))
		}
	}
	if r.crowded {
		warnings = append(warnings, fmt.Sprintf("Only the first %d scalars and %d histograms are shown.", mostScalars, mostHistograms))
	}
	return warnings
}

// Empty reports whether no record has been read.
func (r *Reader) Empty() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(r.files)), func(read *progress) bool { return read.offset > 0 })
}
