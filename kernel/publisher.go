package kernel

import (
	"slices"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
)

// A Jupyter server drops output that comes at over 1,000 messages a second.
const (
	// flushInterval is how long text and updates wait for others to join them.
	flushInterval = 100 * time.Millisecond
	// flushSize is the amount of text that is sent without waiting.
	flushSize = 1 << 20
	// maxRuns is how often one flush switches between stdout and stderr. Past it,
	// text joins the last run of its stream.
	maxRuns = 16

	// Displays cannot be merged, so a cell that shows many is slowed down. It may send burstMessages
	// at once, and then one in each messageInterval. The server counts over three seconds.
	burstMessages   = 1000
	messageInterval = 2500 * time.Microsecond
)

// A publisher merges the output of cells into few messages, in order.
type publisher struct {
	publish func(kind string, parent *message, content object)

	mu      sync.Mutex
	parent  *message // the last cell, which also gets the output between cells
	muted   bool
	runs    []run
	size    int
	updates []update
	timer   *time.Timer // nil when nothing waits
	// paidUntil is when the messages so far would all have been sent, at one in each messageInterval.
	paidUntil time.Time
}

// A run is text that one stream got with nothing between.
type run struct {
	stream string
	text   []byte
}

type update struct {
	id     string
	bundle display.Bundle
}

func newPublisher(publish func(kind string, parent *message, content object)) *publisher {
	return &publisher{publish: publish}
}

// setParent directs output to the cell of an execute_request.
func (p *publisher) setParent(parent *message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendAll()
	p.parent, p.paidUntil = parent, time.Time{} // the server's count starts again at each idle
}

func (p *publisher) currentParent() *message {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.parent
}

// pace waits until another display is within the rate limit.
func (p *publisher) pace() {
	p.mu.Lock()
	wait := time.Until(p.paidUntil.Add(-burstMessages * messageInterval))
	p.mu.Unlock()
	if wait <= 0 {
		return
	}
	select {
	case <-time.After(wait):
	case <-scope.Current().Task.Done():
	}
}

func (p *publisher) send(kind string, content object) {
	if now := time.Now(); p.paidUntil.Before(now) {
		p.paidUntil = now
	}
	p.paidUntil = p.paidUntil.Add(messageInterval)
	p.publish(kind, p.parent, content)
}

// mute drops new text and displays, for a silent request.
func (p *publisher) mute(muted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted = muted
}

func (p *publisher) stream(name, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.muted {
		return
	}
	last := len(p.runs) - 1
	switch {
	case last >= 0 && p.runs[last].stream == name:
	case len(p.runs) == maxRuns:
		last--
	default:
		p.runs = append(p.runs, run{stream: name})
		last++
	}
	p.runs[last].text = append(p.runs[last].text, text...)
	if p.size += len(text); p.size >= flushSize {
		p.sendText()
	}
	p.schedule()
}

func (p *publisher) show(id string, bundle display.Bundle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.muted {
		return
	}
	p.sendText()
	// Showing an id also updates its earlier outputs, so it overtakes an update.
	p.updates = slices.DeleteFunc(p.updates, func(u update) bool { return u.id == id })
	p.sendDisplay("display_data", id, bundle)
}

func (p *publisher) update(id string, bundle display.Bundle) {
	if id == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.updates, func(u update) bool { return u.id == id }); i >= 0 {
		p.updates[i].bundle = bundle
	} else {
		p.updates = append(p.updates, update{id, bundle})
	}
	p.schedule()
}

func (p *publisher) schedule() {
	if p.timer == nil {
		p.timer = time.AfterFunc(flushInterval, p.flush)
	}
}

func (p *publisher) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendAll()
}

func (p *publisher) sendAll() {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	p.sendText()
	for _, u := range p.updates {
		p.sendDisplay("update_display_data", u.id, u.bundle)
	}
	p.updates = nil
}

func (p *publisher) sendText() {
	for _, r := range p.runs {
		p.send("stream", object{"name": r.stream, "text": string(r.text)})
	}
	p.runs, p.size = nil, 0
}

func (p *publisher) sendDisplay(kind, id string, bundle display.Bundle) {
	transient := object{}
	if id != "" {
		transient["display_id"] = id
	}
	p.send(kind, withData(object{"transient": transient}, bundle))
}
