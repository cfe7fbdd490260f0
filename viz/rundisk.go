package viz

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/board"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// LogDir makes [Watch] write its run to a folder too, as TensorBoard's event files,
// which [OpenRuns] reads. If the folder has a run already, this one continues it:
// the earlier steps are shown, up to the one that the optimiser goes on from.
func LogDir(uri string) Option {
	if uri == "" {
		failf("LogDir", "the URI is empty")
	}
	return option.New("LogDir", func(s *settings) { s.logDir = uri })
}

// continueOnDisk takes over what the run's folder has, and starts a file there.
func (r *Run) continueOnDisk(params []history.Param) error {
	folder := r.settings.logDir
	if err := vfs.MkdirAll(folder); err != nil {
		return err
	}
	reader := events.NewReader(folder)
	if _, err := reader.Update(); err != nil {
		return err
	}
	past := reader.Record()
	if past.Foreign || !slices.Equal(past.Params, params) {
		past.Params, past.Samples, past.Foreign = params, nil, false
	}
	r.history.Replace(past)
	var err error
	r.disk, err = events.NewWriter(folder, cmp.Or(r.settings.title, reader.Title), params)
	r.settings.title = cmp.Or(r.settings.title, reader.Title, vfs.Base(folder))
	return err
}

// write adds values and samples to the run on disk, in the order of their steps.
func (r *Run) write(values []queuedValue, probes []*probe, samples []history.Sample) {
	params := r.history.Snapshot().Params
	layers := layersOf(params)
	samplesUpTo := func(step int) {
		for ; len(samples) > 0 && samples[0].Step <= step; samples, probes = samples[1:], probes[1:] {
			derived := []events.Scalar{{Name: "learning rate", Value: samples[0].Rate}}
			for _, l := range layers {
				size, ratio := l.measure(params, samples[0])
				derived = append(derived, events.Scalar{Name: "gradient size/" + l.name, Value: size}, events.Scalar{Name: "update ratio/" + l.name, Value: ratio})
			}
			r.disk.Sample(probes[0].time, samples[0], derived)
		}
	}
	for _, v := range values {
		samplesUpTo(v.step)
		r.disk.Scalar(events.Scalar{Name: v.name, Step: v.step, Value: v.number, Time: v.time})
	}
	samplesUpTo(1 << 62)
	r.disk.FlushSoon()
}

// An openedRun is a run on disk, and its place on the dashboard.
type openedRun struct {
	reader *events.Reader
	run    *Run
	key    string
}

// opened holds the runs that OpenRuns last found at each URI.
var opened struct {
	sync.Mutex
	runs map[string]map[string]*openedRun
}

// OpenRuns reads the runs at or below a URI, which [Watch] or any other writer of
// TensorBoard's event files left there, and returns them with the most recently
// written last. The dashboard shows the last 12. A file that is cut short or damaged
// is read up to there, and its run has a warning.
//
// To call it again reads only what has been added, and updates the same runs.
func OpenRuns(uri string) ([]*Run, error) {
	runs, err := openRuns(uri)
	if err != nil {
		return nil, status.Errorf(status.CodeOf(err), "OpenRuns", "%w", err)
	}
	return runs, nil
}

func openRuns(uri string) (runs []*Run, err error) {
	found, err := events.Find(uri)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, status.Errorf(status.NotFound, "", "%s has no event files; viz.LogDir makes Watch write them", uri)
	}
	opened.Lock()
	defer opened.Unlock()
	if opened.runs == nil {
		opened.runs = map[string]map[string]*openedRun{}
	}
	present := map[string]*openedRun{}
	for _, location := range found {
		o := opened.runs[uri][location.URI]
		if o == nil {
			o = &openedRun{reader: events.NewReader(location.URI), run: newRun(settings{}, nil)}
		}
		if err := o.update(location, len(found) == 1); err != nil {
			return nil, status.Errorf(status.CodeOf(err), "", "%s: %w", location.URI, err)
		}
		present[location.URI], runs = o, append(runs, o.run)
	}
	opened.runs[uri] = present
	for _, location := range found[max(len(found)-keptRuns, 0):] {
		if o := present[location.URI]; !board.Has(o.key) {
			o.key = publishRun(o.run.settings.title, o.run.history)
		}
	}
	return runs, nil
}

func (o *openedRun) update(location events.Location, alone bool) error {
	changed, err := o.reader.Update()
	if err != nil {
		return err
	}
	warning := strings.Join(o.reader.Warnings(), " ")
	if alone && o.reader.Empty() && warning != "" {
		return status.Errorf(status.DataLoss, "", "no event can be read: %s", warning)
	}
	if o.run.settings.title == "" {
		o.run.settings.title = cmp.Or(o.reader.Title, location.Name)
	}
	if changed {
		record := o.reader.Record()
		record.Warning = warning
		o.run.history.Replace(record)
	}
	return nil
}
