//go:build unix

package repl

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/consoletest"
)

const (
	ctrlC, ctrlD, ctrlR = "\x03", "\x04", "\x12"
	up, left            = "\x1b[A", "\x1b[D"
	backspace           = "\x7f"
	ctrlE               = "\x05"
)

// TestMain lets the test binary be the REPL, in a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv("GONABLA_TEST_REPL") == "" {
		os.Exit(m.Run())
	}
	status, err := Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func start(t *testing.T, environment ...string) (*consoletest.Terminal, *exec.Cmd) {
	t.Helper()
	terminal := consoletest.New(t, 60, 16)
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "GONABLA_TEST_REPL=1", "TERM=xterm", "NO_COLOR=", "INPUTRC="+os.DevNull,
		"GONABLA_HISTORY="+filepath.Join(t.TempDir(), "history"))
	cmd.Env = append(cmd.Env, environment...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY, terminal.TTY
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	terminal.Await("In [1]:")
	return terminal, cmd
}

// A step is some keys, and the text that the screen then ends with.
type step struct{ keys, screen string }

func converse(terminal *consoletest.Terminal, steps ...step) {
	for _, s := range steps {
		terminal.Type(s.keys)
		terminal.Await(s.screen)
	}
}

func TestMultiLineEditing(t *testing.T) {
	t.Parallel()
	terminal, cmd := start(t)
	converse(terminal,
		step{"for i := range 2 {\r    fmt.Print(i)", "{\n            fmt.Print(i)"},
		step{"\r}", "fmt.Print(i)\n        }"},
		step{"\r", "01\n\nIn [2]:"},
		step{up + up, "In [2]: for i := range 2 {\n            fmt.Print(i)\n        }"},
		step{ctrlE + "\r", "fmt.Print(i)\n\n        }"},
		step{ctrlC, "In [2]:"},
		step{`"é∇"` + left + left + "ü\r", "Out[2]: éü∇\n\nIn [3]:"},
	)
	terminal.Type(ctrlD)
	if err := cmd.Wait(); err != nil {
		t.Errorf("Ctrl-D gave %v", err)
	}
}

func TestEditingAtTheBottomOfTheScreen(t *testing.T) {
	t.Parallel()
	terminal, _ := start(t)
	converse(terminal,
		step{"for i := range 40 { fmt.Println(i) }\r", "38\n39\n\nIn [2]:"},
		step{"if true {", "39\n\nIn [2]: if true {"},
	)
	terminal.Type("\r")
	terminal.AwaitColumn(len("In [2]: " + indentUnit))
	converse(terminal,
		step{"_ = 1", "39\n\nIn [2]: if true {\n            _ = 1"},
		step{"\r}", "38\n39\n\nIn [2]: if true {\n            _ = 1\n        }"},
	)
}

func TestOtherKeys(t *testing.T) {
	t.Parallel()
	const altEnter, altQ, ctrlO, edit = "\x1b\r", "\x1bq", "\x0f", "\x18\x05"
	terminal, _ := start(t, "VISUAL=sed -i.old s/1/2/", "TMPDIR="+t.TempDir())
	converse(terminal,
		step{"x := 3" + ctrlO + "x" + altQ + up + altEnter, "In [1]: x := 3\n        x\nOut[1]: 3\n\nIn [2]:"},
		step{"1" + edit, "In [2]: 2"},
		step{"\r", "Out[2]: 2\n\nIn [3]:"},
	)
}

func TestViModeFromInputrc(t *testing.T) {
	t.Parallel()
	inputrc := filepath.Join(t.TempDir(), "inputrc")
	if err := os.WriteFile(inputrc, []byte("$if gonabla\nset editing-mode vi\n$endif\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	terminal, _ := start(t, "INPUTRC="+inputrc)
	converse(terminal, step{"123", "In [1]: 123"})
	terminal.Type("\x1b")
	terminal.AwaitColumn(len("In [1]: 12"))
	converse(terminal, step{"0x\r", "Out[1]: 23\n\nIn [2]:"})
}

func TestPasteRunsAsOneCell(t *testing.T) {
	t.Parallel()
	terminal, _ := start(t)
	converse(terminal,
		step{"\x1b[200~s := `\t∇\r`\rlen(s)\x1b[201~", "\n        len(s)"},
		step{"\r", "Out[1]: 5\n\nIn [2]:"},
	)
}

func TestCompletionAndInspection(t *testing.T) {
	t.Parallel()
	terminal, _ := start(t)
	converse(terminal,
		step{"größeA, größeB := 1, 2\r", "In [2]:"},
		step{"1 + grö\t", "In [2]: 1 + größe\ngrößeA  größeB\n2 matches; Tab steps through them"},
		step{"\t\t\r", "In [2]: 1 + größeB\nOut[2]: 3\n\nIn [3]:"},
		step{"strings.NewRep\t", "In [3]: strings.NewReplacer"},
		step{ctrlC, "In [3]:"},
		step{"absent?\r", "nothing is known about absent\n\nIn [4]:"},
	)
}

func TestHistoryLastsAndIsSearched(t *testing.T) {
	t.Parallel()
	history := "GONABLA_HISTORY=" + filepath.Join(t.TempDir(), "new", "history")
	terminal, cmd := start(t, history)
	for i, source := range []string{"max(1,\r2)", "max(3, 4)", "5"} {
		converse(terminal, step{source + "\r", fmt.Sprintf("In [%d]:", i+2)})
	}
	terminal.Type("exit\r")
	if err := cmd.Wait(); err != nil {
		t.Fatalf("exit gave %v", err)
	}
	terminal, _ = start(t, history)
	converse(terminal,
		step{ctrlR + "max(", "In [1]: max(3, 4)\nsearch history: max("},
		step{"z", "no match: max(z"},
		step{backspace + ctrlR, "2)\nsearch history: max("},
		step{"\r\r", "Out[1]: 2\n\nIn [2]:"},
	)
}

func TestInterruptKeepsTheSession(t *testing.T) {
	t.Parallel()
	terminal, _ := start(t)
	converse(terminal, step{"n := 7\r", "In [2]:"})
	for i, blocking := range []string{"for {}", "fmt.Scan(&n)"} {
		converse(terminal,
			step{`fmt.Println("run" + "ning"); ` + blocking + "\r", "running"},
			step{ctrlC, fmt.Sprintf("In [%d]:", i+3)},
		)
	}
	converse(terminal,
		step{"n\r", "Out[4]: 7\n\nIn [5]:"},
		step{`fmt.Print("n" + "? "); fmt.Scan(&n); n` + "\r", "\nn?"},
		step{"8\r", "n? 8\nOut[5]: 8\n\nIn [6]:"},
	)
}

func TestColour(t *testing.T) {
	t.Parallel()
	for setting, wanted := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		terminal, _ := start(t, setting)
		converse(terminal, step{`if len("a") > 0 { undefined() }` + "\r", "In [2]:"})
		if n := terminal.Colours(); wanted && n < 4 || !wanted && n > 0 || !strings.Contains(terminal.Text(), "undefined:") {
			t.Errorf("with %s there are %d colours in\n%s", setting, n, terminal.Text())
		}
	}
}
