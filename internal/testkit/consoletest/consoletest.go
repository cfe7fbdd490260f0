// Package consoletest gives tests a real pseudo-terminal with an emulated screen.
package consoletest

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
)

const patience = 30 * time.Second

// A Terminal is a keyboard and a screen.
type Terminal struct {
	// TTY is the file for the program's standard input and output.
	TTY *os.File

	t        testing.TB
	keyboard *os.File
	screen   vt10x.Terminal
}

// New opens a terminal for the length of a test, or skips where there are none.
func New(t testing.TB, columns, rows uint16) *Terminal {
	t.Helper()
	keyboard, tty, err := pty.Open()
	if errors.Is(err, pty.ErrUnsupported) {
		t.Skip("this system has no pseudo-terminals")
	}
	if err == nil {
		err = pty.Setsize(keyboard, &pty.Winsize{Cols: columns, Rows: rows})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		tty.Close()
		keyboard.Close()
	})
	screen := vt10x.New(vt10x.WithSize(int(columns), int(rows)))
	go func() {
		for output := bufio.NewReader(keyboard); screen.Parse(output) == nil; {
		}
	}()
	return &Terminal{TTY: tty, t: t, keyboard: keyboard, screen: screen}
}

// Type sends keys to the program.
func (m *Terminal) Type(keys string) {
	m.t.Helper()
	if _, err := m.keyboard.WriteString(keys); err != nil {
		m.t.Fatal(err)
	}
}

// Text returns the screen, without the blanks after each row and after the last.
func (m *Terminal) Text() string {
	rows := strings.Split(m.screen.String(), "\n")
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	return strings.TrimRight(strings.Join(rows, "\n"), "\n")
}

// Await waits until the screen ends with text.
func (m *Terminal) Await(text string) {
	m.t.Helper()
	m.until("end with\n"+text, func() bool { return strings.HasSuffix(m.Text(), text) })
}

// AwaitColumn waits until the cursor is in the column, counted from 0.
func (m *Terminal) AwaitColumn(column int) {
	m.t.Helper()
	m.until(fmt.Sprint("have its cursor in column ", column), func() bool {
		m.screen.Lock()
		defer m.screen.Unlock()
		return m.screen.Cursor().X == column
	})
}

func (m *Terminal) until(description string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("the screen does not %s\nIt is:\n%s", description, m.Text())
		}
	}
}

// Colours returns how many colours the text has besides the default.
func (m *Terminal) Colours() int {
	m.screen.Lock()
	defer m.screen.Unlock()
	seen := map[vt10x.Color]bool{}
	columns, rows := m.screen.Size()
	for i := range columns * rows {
		if glyph := m.screen.Cell(i%columns, i/columns); glyph.Char != ' ' && glyph.FG != vt10x.DefaultFG {
			seen[glyph.FG] = true
		}
	}
	return len(seen)
}
