package fetch

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/gonabla/gonabla/internal/display/progress"
)

// A download that ends before both of these shows no bar.
const (
	quietTime  = time.Second
	quietBytes = 8 << 20
)

// Progress counts the bytes that are written to it, and shows a bar once a download has proved long.
type Progress struct {
	start  time.Time
	hidden bool

	mu    sync.Mutex
	state progress.State
	bar   *progress.Bar
}

// NewProgress starts the count for a file, whose size is negative if it is unknown.
func NewProgress(name string, size int64, hidden bool) *Progress {
	title := strings.Join(strings.FieldsFunc(name, unicode.IsControl), " ")
	return &Progress{start: time.Now(), hidden: hidden, state: progress.State{Title: title, Total: int(max(size, 0)), Amount: inBytes}}
}

func inBytes(n int) string {
	switch {
	case n >= 1e9:
		return fmt.Sprintf("%.2f GB", float64(n)/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.1f MB", float64(n)/1e6)
	}
	return fmt.Sprintf("%.1f kB", float64(n)/1e3)
}

// Resume sets the count to the bytes that are there already.
func (p *Progress) Resume(have int64) {
	p.update(func(s *progress.State) { s.Done, s.Resumed, s.Status = int(have), int(have), "" })
}

// Waiting says that the download has not begun, and why.
func (p *Progress) Waiting() {
	p.update(func(s *progress.State) { s.Status = "waiting for another download of this file" })
}

func (p *Progress) Write(data []byte) (int, error) {
	p.update(func(s *progress.State) {
		if s.Done += len(data); 0 < s.Total && s.Total <= s.Done {
			s.Done, s.Closed = s.Total, true
		}
	})
	return len(data), nil
}

// Close leaves the bar as it is.
func (p *Progress) Close() { p.update(func(s *progress.State) { s.Closed = true }) }

func (p *Progress) update(change func(*progress.State)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		p.bar.Update(change)
		return
	}
	change(&p.state)
	p.state.Elapsed = time.Since(p.start)
	if !p.hidden && !p.state.Closed && (p.state.Elapsed > quietTime || p.state.Done-p.state.Resumed > quietBytes) {
		p.bar = progress.New(p.state, nil)
	}
}
