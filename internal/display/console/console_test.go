package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/testkit/consoletest"
)

func text(s string) display.Bundle { return display.Bundle{display.Text: s} }

func onTerminal(t *testing.T) (*Console, *consoletest.Terminal) {
	t.Setenv("TERM", "xterm")
	terminal := consoletest.New(t, 20, 10)
	c := New(terminal.TTY, terminal.TTY)
	t.Cleanup(c.Close)
	return c, terminal
}

func TestDisplaysUpdateInPlaceBelowOtherOutput(t *testing.T) {
	c, terminal := onTerminal(t)
	c.Cell(func() {
		fmt.Fprint(terminal.TTY, "start")
		c.Show("plot", text("plot\n1"))
		c.Show("bar", text("0%"))
		terminal.Await("start\nplot\n1\n0%")
		fmt.Fprintln(terminal.TTY, "epoch")
		c.Update("plot", text("plot\n2"))
		terminal.Await("start\nepoch\nplot\n2\n0%")
		c.Show("", text("still"))
		fmt.Fprint(terminal.TTY, "partial")
		c.Update("bar", text("100%"))
	})
	fmt.Fprint(terminal.TTY, "after")
	terminal.Await("start\nepoch\nstill\npartial\nplot\n2\n100%\nafter")
}

func TestDisplayLargerThanTheScreenIsWholeAtTheEnd(t *testing.T) {
	c, terminal := onTerminal(t)
	c.Cell(func() {
		c.Show("id", text(strings.Repeat("row\n", 8)+"cut here\nhidden"))
		terminal.Await("cut here")
		c.Update("id", text(strings.Repeat("x", 25)))
	})
	terminal.Await("\nxxxxx")
	if got := terminal.Text(); got != strings.Repeat("x", 20)+"\nxxxxx" {
		t.Errorf("the screen is\n%s", got)
	}
}

func TestFileGetsOnlyTheFirstAndLastVersions(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	c := New(file, file)
	c.Cell(func() {
		c.Show("id", text("0"))
		for i := range 3 {
			c.Update("id", text(fmt.Sprint(i+1)))
		}
	})
	c.Cell(func() { c.Show("", nil) })
	if got, _ := os.ReadFile(file.Name()); string(got) != "0\n3\n" {
		t.Errorf("got %q", got)
	}
}
