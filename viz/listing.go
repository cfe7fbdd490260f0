package viz

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/viz/internal/events"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// The dashboard drops its oldest runs beyond keptRuns, or once the watched ones hold keptBytes, and says so.
const (
	keptRuns  = 1000
	keptBytes = 1 << 30
)

// A listing is a run's entry on the dashboard. It keeps neither the run nor its model alive.
type listing struct {
	history *history.History
	// window is nil unless the run is on disk.
	window windowReader
	// watched is set if this process trains the run, and not if OpenRuns read it.
	watched bool

	// number gives the run its colour, and the browser's choices refer to it. It passes to the run's successor.
	number int
	// place is where the run is on disk, if that is known. No two listings have the same.
	place events.Place
	key   string
}

// listings are the dashboard's runs, the oldest first.
var listings struct {
	sync.Mutex
	all               []*listing
	numbered, dropped int
	count             atomic.Int64 // of all, for readers that do not lock
}

// list adds a run to the dashboard, and returns its number. It replaces its predecessor, if it has one.
func (l *listing) list(predecessor *listing) int {
	listings.Lock()
	defer listings.Unlock()
	if predecessor != nil && predecessor.remove() {
		l.number, l.place = predecessor.number, predecessor.place
	} else {
		listings.numbered++
		l.number = listings.numbered
	}
	l.add()
	dropOldest()
	return l.number
}

func (l *listing) add() {
	number := l.number
	key := board.Add(board.Runs, keptRuns+1, func() board.Reader {
		r, z := runReader{number: number}, zoom{window: l.window}
		return func(query board.Query) []board.Message {
			view := runViewOf(query, number, int(listings.count.Load()))
			return r.read(z.refine(l.history.Snapshot(), view), view)
		}
	})
	l.history.OnChange(func() { board.Changed(key, board.Tensors) })
	l.key, listings.all = key, append(listings.all, l)
	listings.count.Store(int64(len(listings.all)))
	board.Changed(board.Runs) // the more runs, the fewer points each
}

// remove reports whether the run was listed.
func (l *listing) remove() bool {
	i := slices.Index(listings.all, l)
	if i >= 0 {
		listings.all = slices.Delete(listings.all, i, i+1)
		listings.count.Store(int64(len(listings.all)))
		board.Remove(l.key)
	}
	return i >= 0
}

func dropOldest() {
	bytes, before := 0, listings.dropped
	newestFirst := slices.Clone(listings.all)
	slices.Reverse(newestFirst)
	for age, l := range newestFirst {
		if l.watched {
			bytes += l.history.Snapshot().Bytes()
		}
		if age >= keptRuns || age > 0 && l.watched && bytes > keptBytes {
			l.remove()
			listings.dropped++
		}
	}
	if listings.dropped > before {
		board.Add("dropped", 1, board.Fixed(board.Message{Dropped: listings.dropped}))
	}
}

func listingAt(place events.Place) *listing {
	if i := slices.IndexFunc(listings.all, func(l *listing) bool { return l.place == place }); i >= 0 {
		return listings.all[i]
	}
	return nil
}

// settle notes where a watched run is written. It replaces the run that it continues or overwrites there.
func (l *listing) settle(place events.Place) {
	listings.Lock()
	defer listings.Unlock()
	if place == l.place || !slices.Contains(listings.all, l) {
		return
	}
	if earlier := listingAt(place); earlier != nil {
		earlier.remove()
		l.remove()
		l.number = earlier.number
		l.add()
	}
	l.place = place
}

// listFromDisk lists a run that has just been read, unless the dashboard has all of it from elsewhere.
func (l *listing) listFromDisk() {
	listings.Lock()
	other, wasListed := listingAt(l.place), l.number != 0
	listings.Unlock()
	if other == nil && !wasListed || other != nil && other != l && other.lags(l) {
		l.list(other)
	}
}

// lags reports whether a run that was just read from the same place is more current. A watched run is ahead of
// its files, until another process continues it.
func (l *listing) lags(read *listing) bool {
	return !l.watched || l.history.Snapshot().Step < read.history.Snapshot().Step
}

// unlist takes a run off the dashboard.
func (l *listing) unlist() {
	listings.Lock()
	defer listings.Unlock()
	l.remove()
}

// unlistAt takes off the dashboard the run whose files have been deleted.
func unlistAt(place events.Place) {
	listings.Lock()
	defer listings.Unlock()
	if l := listingAt(place); l != nil {
		l.remove()
	}
}
