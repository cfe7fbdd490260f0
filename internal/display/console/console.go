// Package console prints a cell's displays, such as plots and progress bars, as text. The REPL and
// "gonabla run" use it where Jupyter would use a notebook's output area.
//
//	c := console.New(os.Stdout, os.Stderr)
//	defer c.Close()
//	c.Cell(func() {
//		c.Show("bar", display.Bundle{display.Text: "0%"})
//		c.Update("bar", display.Bundle{display.Text: "100%"})
//	})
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

// A Console prints displays. Any goroutine may use it.
//
// On a terminal, displays that have an id stay below all other output and are redrawn in place until the
// cell ends. In a file or a pipe such a display is printed when it is shown, and once more at the end of
// the cell if it has changed.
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

// New returns a console that prints to stdout. If stderr is a terminal too, live displays stay below its output.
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

// Cell calls run, which runs one cell. Its displays can be updated until it returns, and then stay as they are.
func (c *Console) Cell(run func()) {
	c.switching.Lock()
	c.running = true
	c.switching.Unlock()
	defer c.endCell()
	run()
}

func (c *Console) endCell() {
	c.switching.Lock()
	defer c.switching.Unlock()
	c.running = false
	if c.diverted {
		_ = c.tap.Release() // fails only for a file that the cell closed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.diverted = false
	c.finalize(len(c.live))
	c.midLine = false
}

// Show prints a display. One with an id that is not empty can be updated.
func (c *Console) Show(id string, bundle display.Bundle) {
	if id != "" && c.divert() {
		c.set(id, bundle[display.Text])
		return
	}
	fmt.Fprint(c.stdout, asLines(bundle[display.Text]))
}

// Update replaces the display that has the id.
func (c *Console) Update(id string, bundle display.Bundle) {
	c.divert()
	c.set(id, bundle[display.Text])
}

// divert reports whether displays can be redrawn now. To redraw them, the console must see all other
// output, so it intercepts that from here to the end of the cell.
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
		c.finalize(1)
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

// finalize prints the n oldest live displays as ordinary output, which is not redrawn.
func (c *Console) finalize(n int) {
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
