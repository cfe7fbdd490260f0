//go:build unix

package repl

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestFiguresAreImagesOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	const image = "\x1b_Ga=T,f=100"
	command := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), "GONABLA_TEST_REPL=1", "TERM=xterm", "GONABLA_IMAGES=kitty")
		cmd.Stdin = strings.NewReader("viz.Hist(tensor.Arange(3))\nviz.Show(viz.Hist(tensor.Arange(3)))\n")
		return cmd
	}
	if piped, err := command().Output(); err != nil || strings.Contains(string(piped), image) || strings.Count(string(piped), "└") != 2 {
		t.Errorf("a pipe got %.200q, and %v", piped, err)
	}

	cmd := command()
	terminal, err := pty.StartWithAttrs(cmd, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // ends with an error on Linux
	if err := cmd.Wait(); err != nil || strings.Count(string(shown), image) != 2 {
		t.Errorf("a terminal got %.200q, and %v", shown, err)
	}
}
