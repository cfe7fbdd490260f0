package viz

import (
	"fmt"
	"html"
	"iter"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const progressInterval = 100 * time.Millisecond

// Progress counts from 0 to n-1 under a progress bar, which [Title] names:
//
//	for epoch := range viz.Progress(10) { ... }
func Progress(n int, options ...Option) iter.Seq[int] {
	s := configure("Progress", options, "Title")
	return func(yield func(int) bool) {
		bar := NewProgressBar(max(n, 0), Title(s.title))
		defer bar.Close()
		for i := 0; i < n && yield(i); i++ {
			bar.Add(1)
		}
	}
}

// A ProgressBar shows how much of some work is done, its rate and the time left.
// A compiled program draws it on standard error, if that is a terminal. Any goroutine may use it.
type ProgressBar struct {
	output   liveOutput
	terminal bool

	mu      sync.Mutex
	state   progress
	start   time.Time
	printed time.Time
}

// progress is a bar at one moment.
type progress struct {
	title, status string
	done, total   int
	elapsed       time.Duration
	closed        bool
}

// NewProgressBar starts a bar for total units of work, or for an unknown number if that is 0.
func NewProgressBar(total int, options ...Option) *ProgressBar {
	s := configure("NewProgressBar", options, "Title")
	if total < 0 {
		raw.Failf("NewProgressBar", "the total is %d; give 0 if it is unknown", total)
	}
	b := &ProgressBar{state: progress{title: shade.Printable(s.title), total: total}, start: time.Now()}
	b.terminal = !display.Attached() && term.IsTerminal(int(os.Stderr.Fd()))
	b.output = liveOutput{interval: progressInterval, render: func(bool) display.Bundle {
		b.mu.Lock()
		defer b.mu.Unlock()
		return display.Bundle{display.Text: b.state.text(), display.HTML: b.state.html()}
	}}
	b.Add(0)
	return b
}

// Add counts n more units as done.
func (b *ProgressBar) Add(n int) { b.update(func(p *progress) { p.done += n }) }

// SetStatus shows a short text after the bar, such as the latest loss.
func (b *ProgressBar) SetStatus(text string) {
	b.update(func(p *progress) { p.status = shade.Printable(text) })
}

// Close stops the clock and leaves the bar as it is. Later calls do nothing.
func (b *ProgressBar) Close() { b.update(func(p *progress) { p.closed = true }) }

func (b *ProgressBar) update(change func(*progress)) {
	b.mu.Lock()
	if b.state.closed {
		b.mu.Unlock()
		return
	}
	change(&b.state)
	now := time.Now()
	b.state.elapsed = now.Sub(b.start)
	if b.terminal && (b.state.closed || now.Sub(b.printed) >= progressInterval) {
		b.printed = now
		fmt.Fprint(os.Stderr, "\r", b.state.text(), "\x1b[K")
		if b.state.closed {
			fmt.Fprintln(os.Stderr)
		}
	}
	b.mu.Unlock()
	b.output.changed()
}

func (p progress) fraction() float64 { return min(max(float64(p.done)/float64(p.total), 0), 1) }

// figures returns the count, the rate and the time.
func (p progress) figures() string {
	parts := []string{summary.Commas(p.done)}
	if p.total > 0 {
		parts[0] += "/" + summary.Commas(p.total)
	}
	if p.done > 0 && p.elapsed > 0 {
		switch rate := float64(p.done) / p.elapsed.Seconds(); {
		case rate >= 100:
			parts = append(parts, summary.Commas(int(rate+0.5))+"/s")
		case rate >= 1:
			parts = append(parts, fmt.Sprintf("%.1f/s", rate))
		default:
			parts = append(parts, clock(1/rate)+" each")
		}
	}
	parts = append(parts, clock(p.elapsed.Seconds()))
	if p.done > 0 && p.done < p.total && !p.closed {
		parts = append(parts, clock(p.elapsed.Seconds()*float64(p.total-p.done)/float64(p.done))+" left")
	}
	if p.status != "" {
		parts = append(parts, p.status)
	}
	return strings.Join(parts, " · ")
}

func clock(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(min(seconds+0.5, 1e9)) * time.Second).String()
}

func (p progress) text() string {
	const width = 24
	bar := ""
	if p.total > 0 {
		filled := int(p.fraction() * width)
		bar = strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + " "
	}
	return strings.TrimSpace(p.title + " " + bar + p.figures())
}

func (p progress) html() string {
	const width = 240
	bar := ""
	if p.total > 0 {
		part := func(pixels int, colour string) string {
			return fmt.Sprintf(`<span style="display:inline-block;height:8px;width:%dpx;background-color:%s"></span>`, pixels, colour)
		}
		filled := int(p.fraction() * width)
		bar = part(filled, shade.Hex(shade.Blue)) + part(width-filled, "rgba(128,128,128,0.25)") + " "
	}
	return summary.Block(strings.TrimSpace(html.EscapeString(p.title) + " " + bar + html.EscapeString(p.figures())))
}
