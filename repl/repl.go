// Package repl is gonabla's terminal front end: it reads cells, runs them, and
// prints their values.
//
// On a terminal it has a multi-line editor with highlighting, completion and a
// history that lasts. Other input is read as if it were typed, with no prompt.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"

	"golang.org/x/term"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/console"
	"github.com/gonabla/gonabla/internal/system/stdio"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp"
	"github.com/gonabla/gonabla/repl/internal/termimage"
)

// interruptedStatus is the exit status that shells give for Ctrl-C.
const interruptedStatus = 130

// A reader returns the source of the cell with the number, or io.EOF.
type reader func(number int) (string, error)

type session struct {
	engine                *interp.Engine
	console               *console.Console
	images                termimage.Protocol
	stdin, stdout, stderr *os.File
	typed                 bool // a person is at the keyboard
	fullScreen            bool // the terminal can hold the editor
}

// Run reads and runs cells from standard input until it ends. It returns an
// exit status: that of the last cell for piped input, as in a shell, and
// otherwise 0. While it runs it owns the process's standard files and SIGINT.
func Run(ctx context.Context) (status int, err error) {
	s := &session{
		engine: interp.New(), console: console.New(os.Stdout, os.Stderr),
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
		typed: term.IsTerminal(int(os.Stdin.Fd())),
	}
	s.fullScreen = s.typed && console.IsTerminal(s.stdout)
	defer s.console.Close()
	if console.IsTerminal(s.stdout) {
		s.images = termimage.Detect()
	}
	defer display.SetSink(display.SetSink(s.images.Sink(s.console)))

	read := s.readLines
	if s.typed {
		// Ctrl-C between two cells must not end the session either.
		ignored := make(chan os.Signal, 1)
		signal.Notify(ignored, os.Interrupt)
		defer signal.Stop(ignored)
		fmt.Fprintf(s.stderr, "gonabla %s (%s)\nType %%help for help, name? to inspect a name, and Ctrl-D to leave.\n", version.String(), runtime.Version())
	}
	if s.fullScreen {
		read = newEditor(s).read
	}
	return s.loop(ctx, read)
}

func (s *session) loop(ctx context.Context, read reader) (status int, err error) {
	for number := 1; ctx.Err() == nil; {
		source, err := read(number)
		switch trimmed := strings.TrimSpace(source); {
		case errors.Is(err, io.EOF), s.asksToLeave(trimmed):
			return status, nil
		case err != nil:
			return 1, err
		case trimmed == "":
			continue
		}
		failure := s.execute(ctx, number, source)
		number++
		switch {
		case s.typed, failure == nil:
			status = 0
		case failure.Interrupted:
			return interruptedStatus, nil
		default:
			status = failure.ExitCode
		}
	}
	return interruptedStatus, nil
}

// asksToLeave reports whether source is exit or quit, and no name of the user's.
func (s *session) asksToLeave(source string) bool {
	name := strings.TrimSuffix(source, "()")
	return (name == "exit" || name == "quit") && s.engine.Inspect(name, len(name)) == nil
}

func (s *session) execute(ctx context.Context, number int, source string) *interp.Error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	var result interp.Result
	s.console.Cell(func() { result = s.engine.Execute(ctx, number, source) })
	if s.typed {
		stdio.EndReads(s.stdin)
		s.console.FreshLine()
	}
	if result.Err != nil {
		fmt.Fprintln(s.stderr, strings.Join(result.Err.Traceback(console.Colour(s.stderr)), "\n"))
		return result.Err
	}
	if text := s.images.Text(result.Value); len(result.Value) > 0 {
		if s.fullScreen {
			separator := " "
			if strings.Contains(text, "\n") { // an image's text always has one
				separator = "\n"
			}
			text = s.paint(red, fmt.Sprintf("Out[%d]:", number)) + separator + text
		}
		fmt.Fprintln(s.stdout, strings.TrimSuffix(text, "\n"))
	}
	return nil
}

// The styles of the REPL's own text, as ANSI parameters.
const (
	red      = "31"
	green    = "32"
	faint    = "2"
	selected = "7"
)

func (s *session) paint(style, text string) string {
	if style != selected && !console.Colour(s.stdout) {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// readLines reads lines until they make a whole cell, with no editor.
func (s *session) readLines(number int) (string, error) {
	prompt := promptFor(number)
	var lines []string
	for {
		if s.typed {
			fmt.Fprint(s.stderr, prompt)
			prompt = fmt.Sprintf("%*s", len(prompt), "...: ")
		}
		line, err := readLine(s.stdin)
		lines = append(lines, line)
		source := strings.TrimPrefix(strings.Join(lines, "\n"), "\ufeff")
		if errors.Is(err, io.EOF) && strings.TrimSpace(source) != "" {
			return source, nil // the engine says what an unfinished cell lacks
		}
		if status, _ := interp.Completeness(source); err != nil || status != interp.Incomplete {
			return source, err
		}
	}
}

func promptFor(number int) string { return fmt.Sprintf("In [%d]: ", number) }

// readLine takes no byte past the line's end, which belongs to any cell that
// reads its own input.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if _, err := io.ReadFull(r, b); err != nil || b[0] == '\n' {
			return strings.TrimSuffix(string(line), "\r"), err
		}
	}
}
