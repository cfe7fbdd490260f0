package viz

import (
	"fmt"
	"html"
	"iter"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display/progress"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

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
type ProgressBar struct{ bar *progress.Bar }

// NewProgressBar starts a bar for total units of work, or for an unknown number if that is 0.
func NewProgressBar(total int, options ...Option) *ProgressBar {
	s := configure("NewProgressBar", options, "Title")
	if total < 0 {
		raw.Failf("NewProgressBar", "the total is %d; give 0 if it is unknown", total)
	}
	return &ProgressBar{progress.New(progress.State{Title: shade.Printable(s.title), Total: total, Amount: summary.Commas}, progressHTML)}
}

// Add counts n more units as done.
func (b *ProgressBar) Add(n int) { b.bar.Update(func(p *progress.State) { p.Done += n }) }

// SetStatus shows a short text after the bar, such as the latest loss.
func (b *ProgressBar) SetStatus(text string) {
	b.bar.Update(func(p *progress.State) { p.Status = shade.Printable(text) })
}

// Close stops the clock and leaves the bar as it is. Later calls do nothing.
func (b *ProgressBar) Close() { b.bar.Update(func(p *progress.State) { p.Closed = true }) }

func progressHTML(p progress.State) string {
	const width = 240
	bar := ""
	if p.Total > 0 {
		part := func(pixels int, colour string) string {
			return fmt.Sprintf(`<span style="display:inline-block;height:8px;width:%dpx;background-color:%s"></span>`, pixels, colour)
		}
		filled := int(p.Fraction() * width)
		bar = part(filled, shade.Hex(shade.Blue)) + part(width-filled, "rgba(128,128,128,0.25)") + " "
	}
	return summary.Block(strings.TrimSpace(html.EscapeString(p.Title) + " " + bar + html.EscapeString(p.Figures())))
}
