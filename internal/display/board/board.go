// Package board is the publish-subscribe hub of the dashboard. Package viz publishes topics here (a run, a
// figure, the list of tensors), and the server in viz/live has a [Follower] for each browser.
//
// For example, after a training step viz calls [Changed], which only bumps the run's version. Later, on its
// own goroutine, each follower asks the topic for what its browser lacks. Nothing is queued, so a late
// browser still gets everything, and a stalled one never slows training.
package board

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/base/wake"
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

type entry struct {
	key, group string
	topic      Topic
	version    int
}

var board struct {
	sync.Mutex
	entries []entry
	added   int
	changed wake.Signal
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
	board.changed.Broadcast()
	return key
}

// Remove takes a topic off the board.
func Remove(key string) {
	board.Lock()
	defer board.Unlock()
	board.entries = slices.DeleteFunc(board.entries, func(e entry) bool { return e.key == key })
	board.changed.Broadcast()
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
	board.changed.Broadcast()
}

// A Follower knows what one browser has been sent. It belongs to one goroutine.
type Follower struct {
	changed       <-chan struct{}
	query         Query
	subscriptions map[string]subscription
}

type subscription struct {
	read    Reader
	version int
}

// Follow returns a follower that has seen nothing.
func Follow() *Follower { return &Follower{subscriptions: map[string]subscription{}} }

// Changed returns a channel that is closed once the board has changed since the last call of Next.
func (f *Follower) Changed() <-chan struct{} { return f.changed }

// Next returns the messages that bring the browser up to date.
func (f *Follower) Next(query Query) (messages []Message) {
	board.Lock()
	entries := slices.Clone(board.entries)
	f.changed = board.changed.Next()
	board.Unlock()
	present := make(map[string]bool, len(entries))
	for _, e := range entries {
		present[e.key] = true
	}
	asked := map[string]bool{
		Tensors: query.Open != f.query.Open || query.Name != f.query.Name || query.Slice != f.query.Slice,
		Runs:    query.Zoom != f.query.Zoom || query.Chosen != f.query.Chosen || !slices.Equal(query.Hidden, f.query.Hidden),
	}
	maps.DeleteFunc(f.subscriptions, func(key string, _ subscription) bool {
		gone := !present[key]
		if gone {
			messages = append(messages, Message{Topic: key, Removed: true})
		}
		return gone
	})
	for _, e := range entries {
		p, known := f.subscriptions[e.key]
		if !known {
			p.read = e.topic()
		} else if p.version == e.version && !asked[e.group] {
			continue
		}
		f.subscriptions[e.key] = subscription{p.read, e.version}
		for _, message := range p.read(query) {
			message.Topic = e.key
			messages = append(messages, message)
		}
	}
	f.query = query
	return messages
}
