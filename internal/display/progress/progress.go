// Package progress is the progress bar that viz offers and that downloads show. A front end has
// it as a display. A compiled program draws it on standard error, if that is a terminal.
package progress

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/liveoutput"
)

const interval = 100 * time.Millisecond

// State is a bar at one moment.
type State struct {
	Title, Status string
	// Total is 0 if it is unknown.
	Done, Total int
	// Resumed is the part of Done that was there at the start, and does not count for the rate.
	Resumed int
	Elapsed time.Duration
	Closed  bool
	// Amount writes a count, with its unit if it has one.
	Amount func(int) string
}

// A Bar shows a State as it changes. Any goroutine may use it.
type Bar struct {
	Output   liveoutput.Output
	terminal bool

	mu      sync.Mutex
	state   State
	start   time.Time
	printed time.Time
}

// New shows a bar, as text and, unless html is nil, as HTML too.
func New(state State, html func(State) string) *Bar {
	b := &Bar{state: state, start: time.Now().Add(-state.Elapsed)}
	b.terminal = !display.Attached() && term.IsTerminal(int(os.Stderr.Fd()))
	b.Output = liveoutput.Output{Interval: interval, Render: func(bool) display.Bundle {
		b.mu.Lock()
		defer b.mu.Unlock()
		bundle := display.Bundle{display.Text: b.state.text()}
		if html != nil {
			bundle[display.HTML] = html(b.state)
		}
		return bundle
	}}
	b.Update(func(*State) {})
	return b
}

// Update changes the state, unless that is closed.
func (b *Bar) Update(change func(*State)) {
	b.mu.Lock()
	if b.state.Closed {
		b.mu.Unlock()
		return
	}
	change(&b.state)
	now := time.Now()
	b.state.Elapsed = now.Sub(b.start)
	if b.terminal && (b.state.Closed || now.Sub(b.printed) >= interval) {
		b.printed = now
		fmt.Fprint(os.Stderr, "\r", b.state.text(), "\x1b[K")
		if b.state.Closed {
			fmt.Fprintln(os.Stderr)
		}
	}
	b.mu.Unlock()
	b.Output.Changed()
}

// Fraction returns how much of a known total is done, from 0 to 1.
func (s State) Fraction() float64 { return min(max(float64(s.Done)/float64(s.Total), 0), 1) }

// Figures returns the count, the rate and the time.
func (s State) Figures() string {
	parts := []string{s.Amount(s.Done)}
	if s.Total > 0 {
		parts[0] += "/" + s.Amount(s.Total)
	}
	gained := float64(s.Done - s.Resumed)
	if gained > 0 && s.Elapsed > 0 {
		switch rate := gained / s.Elapsed.Seconds(); {
		case rate >= 100:
			parts = append(parts, s.Amount(int(rate+0.5))+"/s")
		case rate >= 1:
			parts = append(parts, fmt.Sprintf("%.1f/s", rate))
		default:
			parts = append(parts, clock(1/rate)+" each")
		}
	}
	parts = append(parts, clock(s.Elapsed.Seconds()))
	if gained > 0 && s.Done < s.Total && !s.Closed {
		parts = append(parts, clock(s.Elapsed.Seconds()*float64(s.Total-s.Done)/gained)+" left")
	}
	if s.Status != "" {
		parts = append(parts, s.Status)
	}
	return strings.Join(parts, " · ")
}

func clock(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(min(seconds+0.5, 1e9)) * time.Second).String()
}

func (s State) text() string {
	const width = 24
	bar := ""
	if s.Total > 0 {
		filled := int(s.Fraction() * width)
		bar = strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + " "
	}
	return strings.TrimSpace(s.Title + " " + bar + s.Figures())
}
