package viz

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// LogDir makes [Watch] write its run to a folder too, as TensorBoard's event files,
// which [OpenRuns] reads. An optimiser that was loaded from a checkpoint continues its
// run there. Any other starts a new one: in a used folder, in the subfolder run-2, then
// run-3, and so on.
func LogDir(uri string) Option {
	if uri == "" {
		raw.Failf("LogDir", "the URI is empty")
	}
	return option.New("LogDir", func(s *settings) { s.logDir = uri })
}

// begin takes over the run on disk that the optimiser resumes at a step, if there is
// one. That cannot be known in Watch, since a checkpoint may be loaded afterwards.
func (r *Run) begin(step int, nextLoss float64) {
	if r.begun {
		return
	}
	if r.begun = true; step == 0 {
		return
	}
	if past, found := r.disk.Resume(events.Resumption{Step: step, Restored: r.restored(), Loss: nextLoss}); found {
		r.history.Edit(func(record *history.Record) {
			past.Revision = record.Revision + 1
			*record = past
		})
		r.noteDisk()
	}
}

// noteDisk gives the run its name on disk, and a warning while it cannot be written.
func (r *Run) noteDisk() {
	title, warning := r.disk.Name(), ""
	if err := r.disk.Err(); err != nil {
		warning = "The run is not being saved: " + err.Error()
	}
	r.history.Edit(func(record *history.Record) { record.Title, record.Warning = title, warning })
	if place, known := r.disk.Place(); known {
		r.listing.settle(place)
	}
}

// write adds a stretch and its samples to the run on disk, in the order of their steps.
func (r *Run) write(s stretch, samples []history.Sample) {
	if s.restart > 0 {
		r.disk.Restart(s.restart)
	}
	params, probes := r.history.Snapshot().Params, s.probes
	layers := layersOf(params)
	samplesUpTo := func(step int) {
		for ; len(samples) > 0 && samples[0].Step <= step; samples, probes = samples[1:], probes[1:] {
			derived := []events.Scalar{{Name: events.RateTag, Value: samples[0].Rate}}
			for _, l := range layers {
				size, ratio := l.measure(params, samples[0])
				derived = append(derived, events.Scalar{Name: events.SizeTags + l.name, Value: size}, events.Scalar{Name: events.RatioTags + l.name, Value: ratio})
			}
			r.disk.Sample(probes[0].time, samples[0], derived)
		}
	}
	for _, v := range s.values {
		samplesUpTo(v.step)
		r.disk.Scalar(events.Scalar{Name: v.name, Step: v.step, Value: v.number, Time: v.time})
	}
	samplesUpTo(1 << 62)
	r.disk.FlushSoon()
}

// An openedFolder is a folder of event files, and its runs. It has one, unless it was started afresh.
type openedFolder struct {
	reader *events.Reader
	runs   []*Run
}

// opened holds the runs that OpenRuns last found at each URI.
var opened struct {
	sync.Mutex
	runs map[string]map[string]*openedFolder
}

// OpenRuns reads the runs at or below a URI, which [Watch] or any other writer of
// TensorBoard's event files left there, and returns them with the most recently
// written last. The dashboard shows them too. A file that is cut short or damaged
// is read up to there, and its run has a warning.
//
// To call it again reads only what has been added, and updates the same runs. Those
// that have been deleted leave the dashboard.
func OpenRuns(uri string) ([]*Run, error) {
	runs, err := openRuns(uri)
	if err != nil {
		return nil, status.Errorf(status.CodeOf(err), "OpenRuns", "%w", err)
	}
	return runs, nil
}

func openRuns(uri string) (runs []*Run, err error) {
	found, missing := events.Find(uri)
	if missing != nil && !errors.Is(missing, fs.ErrNotExist) {
		return nil, missing
	}
	opened.Lock()
	defer opened.Unlock()
	if opened.runs == nil {
		opened.runs = map[string]map[string]*openedFolder{}
	}
	present := map[string]*openedFolder{}
	for _, location := range found {
		folder := cmp.Or(opened.runs[uri][location.URI], &openedFolder{reader: events.NewReader(location.URI)})
		if err := folder.update(location, len(found) == 1); errors.Is(err, fs.ErrNotExist) {
			continue // it has just been deleted
		} else if err != nil {
			return nil, status.Errorf(status.CodeOf(err), "", "%s: %w", location.URI, err)
		}
		present[location.URI], runs = folder, append(runs, folder.runs...)
	}
	for location, folder := range opened.runs[uri] {
		if present[location] == nil {
			folder.truncate(0)
		}
	}
	opened.runs[uri] = present
	if runs == nil {
		return nil, cmp.Or[error](missing, status.Errorf(status.NotFound, "", "%s has no event files; viz.LogDir makes Watch write them", uri))
	}
	for _, run := range runs {
		run.listing.listFromDisk()
	}
	return runs, nil
}

// truncate forgets the runs from an index on, whose files are gone.
func (f *openedFolder) truncate(n int) {
	for len(f.runs) > n {
		unlistAt(f.runs[len(f.runs)-1].listing.place)
		f.runs = f.runs[:len(f.runs)-1]
	}
}

func (f *openedFolder) update(location events.Location, alone bool) error {
	changed, err := f.reader.Update()
	if err != nil || !changed && f.runs != nil {
		return err
	}
	records := f.reader.Records()
	if alone && f.reader.Empty() && records[0].Warning != "" {
		return status.Errorf(status.DataLoss, "", "no event can be read: %s", records[0].Warning)
	}
	f.truncate(len(records))
	for i, record := range records {
		if record.Title = cmp.Or(record.Title, location.Name); i > 0 {
			record.Title += fmt.Sprintf(" (%d)", i+1)
		}
		if i == len(f.runs) {
			run := newRun(settings{}, record)
			run.listing.place = events.PlaceOf(location.URI, i)
			run.listing.window = func(from, to int) (history.Record, error) { return f.reader.Window(i, from, to) }
			f.runs = append(f.runs, run)
		}
		f.runs[i].history.Edit(func(shown *history.Record) { *shown = record })
	}
	return nil
}
