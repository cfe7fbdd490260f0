// Package console shows displays as text, for the REPL and for gonabla run.
package console

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/system/stdio"
)

// redrawInterval is the least time between two drawings of the live displays.
const redrawInterval = 50 * time.Millisecond

// IsTerminal reports whether file is a terminal that can move its cursor.
func IsTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}

// Colour reports whether text for file should be coloured.
func Colour(file *os.File) bool { return os.Getenv("NO_COLOR") == "" && IsTerminal(file) }

// A Console is a display.Sink that prints text.
//
// On a terminal, displays that have an id stay below all other output and are
// redrawn in place until the cell ends. Elsewhere such a display is printed when
// it is shown, and once more at the end of the cell if it has changed.
type Console struct {
	stdout *os.File
	out    io.Writer
	tap    *stdio.Tap // nil unless displays can be redrawn

	// switching orders the tap's changes. The tap calls write, which takes mu, so
	// mu must not be held around its methods.
	switching sync.Mutex
	running   bool // a cell is running

	mu       sync.Mutex
	diverted bool
	live     []liveDisplay
	drawn    int  // the rows above the cursor that hold live displays
	midLine  bool // the cell's own output has left a line unfinished
	redraw   *time.Timer
}

type liveDisplay struct{ id, text string }

// New returns a console that prints to stdout.
func New(stdout, stderr *os.File) *Console {
	c := &Console{stdout: stdout, out: stdout}
	if IsTerminal(stdout) {
		files := []*os.File{stdout}
		if IsTerminal(stderr) {
			files = append(files, stderr)
		}
		if tap, err := stdio.NewTap(c.write, files...); err == nil {
			c.tap, c.out = tap, tap.Terminal
		}
	}
	return c
}

// Close frees a console on which no cell is running.
func (c *Console) Close() {
	if c.tap != nil {
		c.tap.Close()
	}
}

// Cell calls run, which runs a cell, and then leaves its displays as they are.
func (c *Console) Cell(run func()) {
	c.switching.Lock()
	c.running = true
	c.switching.Unlock()
	defer c.settle()
	run()
}

func (c *Console) settle() {
	c.switching.Lock()
	defer c.switching.Unlock()
	c.running = false
	if c.diverted {
		_ = c.tap.Release() // fails only for a file that the cell closed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.diverted = false
	c.retire(len(c.live))
	c.midLine = false
}

// Show implements display.Sink.
func (c *Console) Show(id string, bundle display.Bundle) {
	if id != "" && c.divert() {
		c.set(id, bundle[display.Text])
		return
	}
	fmt.Fprint(c.stdout, asLines(bundle[display.Text]))
}

// Update implements display.Sink.
func (c *Console) Update(id string, bundle display.Bundle) {
	c.divert()
	c.set(id, bundle[display.Text])
}

// divert reports whether displays can be redrawn now. That takes knowing of
// all other output, so from here to the end of the cell it comes through write.
func (c *Console) divert() bool {
	c.switching.Lock()
	defer c.switching.Unlock()
	if c.tap != nil && c.running && !c.diverted {
		c.FreshLine()
		_ = c.tap.Divert() // fails only for a file that the cell closed
		c.mu.Lock()
		defer c.mu.Unlock()
		c.diverted = true
	}
	return c.diverted
}

// FreshLine moves a terminal's cursor to the start of a line, unless it is at
// one. A row of spaces wraps only if something is on the row already.
func (c *Console) FreshLine() {
	if width, _, err := term.GetSize(int(c.stdout.Fd())); err == nil && IsTerminal(c.stdout) {
		fmt.Fprint(c.stdout, strings.Repeat(" ", width), "\r\x1b[K")
	}
}

func (c *Console) set(id, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	shown := liveDisplay{id, asLines(text)}
	if i := slices.IndexFunc(c.live, func(d liveDisplay) bool { return d.id == id }); i >= 0 {
		c.live[i] = shown
	} else {
		c.live = append(c.live, shown)
	}
	c.scheduleDraw()
}

// write prints a cell's own output above the live displays.
func (c *Console) write(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprint(c.out, c.erase(), text)
	c.midLine = !strings.HasSuffix(text, "\n")
	c.scheduleDraw()
}

func (c *Console) scheduleDraw() {
	if c.diverted && c.redraw == nil {
		c.redraw = time.AfterFunc(redrawInterval, c.draw)
	}
}

func (c *Console) draw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw = nil
	if !c.diverted || c.midLine {
		return
	}
	// The cursor cannot go back to rows that have scrolled off the screen.
	room := 23
	if _, height, err := term.GetSize(int(c.tap.Terminal.Fd())); err == nil && height > 1 {
		room = height - 1
	}
	rows := c.rows()
	for len(rows) > room && len(c.live) > 1 {
		c.retire(1)
		rows = c.rows()
	}
	rows = rows[:min(len(rows), room)]
	const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	fmt.Fprint(c.out, c.erase(), wrapOff, strings.Join(rows, ""), wrapOn)
	c.drawn = len(rows)
}

func (c *Console) rows() (rows []string) {
	for _, d := range c.live {
		rows = slices.AppendSeq(rows, strings.Lines(d.text))
	}
	return rows
}

// retire prints the n oldest live displays for good.
func (c *Console) retire(n int) {
	for _, d := range c.live[:n] {
		if c.midLine {
			fmt.Fprintln(c.out)
			c.midLine = false
		}
		fmt.Fprint(c.out, c.erase(), d.text)
	}
	c.live = slices.Delete(c.live, 0, n)
}

// erase returns the escapes that take the live displays off the screen.
func (c *Console) erase() string {
	if c.drawn == 0 {
		return ""
	}
	rows := c.drawn
	c.drawn = 0
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", rows)
}

// asLines ends text with a newline, unless it is empty.
func asLines(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
