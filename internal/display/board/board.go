// Package board holds what the dashboard shows, so that the packages that feed it
// and the server that sends it need not import each other.
//
// Nothing is queued for a browser. A change only marks its topic, and each follower
// later works out, on its own goroutine, what its browser lacks. So a browser that is
// late gets everything, and one that stalls costs the feeding side nothing.
package board

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A Topic is one thing on the board, such as a run. It makes a Reader for each browser.
type Topic func() Reader

// A Reader returns what has changed since its last call, which is at first everything.
type Reader func(Query) []Message

// Fixed returns a topic that never changes.
func Fixed(message Message) Topic {
	return func() Reader { return func(Query) []Message { return []Message{message} } }
}

// The groups of topics that answer queries.
const (
	Tensors = "tensors"
	Runs    = "run"
)

// KeptRuns is how many runs the dashboard shows.
const KeptRuns = 12

type entry struct {
	key, group string
	topic      Topic
	version    int
}

var board struct {
	sync.Mutex
	entries   []entry
	added     int
	followers []*Follower
}

// Add puts a topic in a group, of which only the latest few are kept, and returns its key.
func Add(group string, keep int, topic Topic) (key string) {
	board.Lock()
	defer board.Unlock()
	board.added++
	key = fmt.Sprint(group, "/", board.added)
	board.entries = append(board.entries, entry{key: key, group: group, topic: topic})
	for i := len(board.entries) - 1; i >= 0; i-- {
		if board.entries[i].group == group {
			if keep--; keep < 0 {
				board.entries = slices.Delete(board.entries, i, i+1)
			}
		}
	}
	wakeFollowers()
	return key
}

// Has reports whether a topic is still kept.
func Has(key string) bool {
	board.Lock()
	defer board.Unlock()
	return slices.ContainsFunc(board.entries, func(e entry) bool { return e.key == key })
}

// Changed has the topics with these keys or groups read again. It never waits for a browser.
func Changed(keys ...string) {
	board.Lock()
	defer board.Unlock()
	for i, e := range board.entries {
		if slices.Contains(keys, e.key) || slices.Contains(keys, e.group) {
			board.entries[i].version++
		}
	}
	wakeFollowers()
}

func wakeFollowers() {
	for _, f := range board.followers {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	}
}

// A Follower knows what one browser has been sent. It belongs to one goroutine.
type Follower struct {
	changed chan struct{}
	query   Query
	places  map[string]place
}

type place struct {
	read    Reader
	version int
}

// Follow returns a follower that has seen nothing. It must be closed.
func Follow() *Follower {
	f := &Follower{changed: make(chan struct{}, 1), places: map[string]place{}}
	board.Lock()
	defer board.Unlock()
	board.followers = append(board.followers, f)
	return f
}

// Close stops following.
func (f *Follower) Close() {
	board.Lock()
	defer board.Unlock()
	board.followers = slices.DeleteFunc(board.followers, func(other *Follower) bool { return other == f })
}

// Changed returns a channel that receives when Next may have something new.
func (f *Follower) Changed() <-chan struct{} { return f.changed }

// Next returns the messages that bring the browser up to date.
func (f *Follower) Next(query Query) (messages []Message) {
	board.Lock()
	entries := slices.Clone(board.entries)
	board.Unlock()
	maps.DeleteFunc(f.places, func(key string, _ place) bool {
		gone := !slices.ContainsFunc(entries, func(e entry) bool { return e.key == key })
		if gone {
			messages = append(messages, Message{Topic: key, Removed: true})
		}
		return gone
	})
	for _, e := range entries {
		p, known := f.places[e.key]
		if !known {
			p.read = e.topic()
		} else if isAsked := e.group == Tensors && query != f.query || e.group == Runs && query.Zoom != f.query.Zoom; p.version == e.version && !isAsked {
			continue
		}
		f.places[e.key] = place{p.read, e.version}
		for _, message := range p.read(query) {
			message.Topic = e.key
			messages = append(messages, message)
		}
	}
	f.query = query
	return messages
}
