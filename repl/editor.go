package repl

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"unicode"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/gonabla/gonabla/internal/display/console"
	"github.com/gonabla/gonabla/internal/display/highlight"
	"github.com/gonabla/gonabla/kernel/interp"
)

// indentUnit is spaces, since readline draws a tab five columns wide.
const indentUnit = "    "

// An editor is readline, taught about cells.
type editor struct {
	*session
	shell    *readline.Shell
	standard map[string]func() // readline's commands, before any was replaced
	history  *history
	prompt   string

	menu      *menu   // nil unless the last command offered completions
	search    *search // nil unless the history is being searched
	cursorRow int     // the cursor's line in the cell when it was last drawn
}

func newEditor(s *session) *editor {
	e := &editor{session: s, shell: readline.NewShell(inputrc.WithApp("gonabla")), history: loadHistory(s.stderr)}
	for name, value := range map[string]any{
		"enable-bracketed-paste": true,
		"convert-meta":           false, // which would mangle UTF-8
		"multiline-column":       false,
		"comment-begin":          "\x00", // comments are the highlighter's job
		// Asking the terminal for its cursor loses keys that arrive with the
		// answer, and hangs where none comes. See beforeDrawing.
		"cursor-position-probe": false,
	} {
		_ = e.shell.Config.Set(name, value) // cannot fail
	}
	e.shell.Prompt.Primary(func() string { return s.paint(green, e.prompt) })
	e.shell.History.Add("history", e.history)
	e.shell.Hint.SetProvider(e.beforeDrawing)
	if console.Colour(s.stdout) {
		e.shell.SyntaxHighlighter = func(line []rune) string { return highlight.Terminal(string(line)) }
	}
	e.bind()
	return e
}

func (e *editor) bind() {
	e.standard = maps.Clone(e.shell.Keymap.Commands())
	commands := maps.Clone(e.standard)
	maps.Copy(commands, map[string]func(){
		"accept-line":          e.enter,
		"run-cell":             e.standard["accept-line"],
		"open-line":            e.newLine,
		"self-insert":          e.insertKey,
		"backward-delete-char": e.backspace,
		"previous-history":     e.standard["up-line-or-history"],
		"next-history":         e.standard["down-line-or-history"],
		"complete":             func() { e.complete(1) },
		"complete-backward":    func() { e.complete(-1) },
		"edit-command-line":    e.editExternally,
		"search-history":       e.startSearch,
	})
	for name, command := range commands {
		commands[name] = func() {
			// A fault in editing must not cost the user their variables.
			defer func() {
				if cause := recover(); cause != nil {
					e.shell.Hint.SetTemporary(fmt.Sprint(name, " failed: ", cause))
				}
			}()
			if name != "complete" && name != "complete-backward" {
				e.menu = nil
			}
			if e.search == nil || !e.searchCommand(name) {
				command()
			}
		}
	}
	e.shell.Keymap.Register(commands)
	for _, keymap := range []string{"emacs", "vi-insert"} {
		for keys, command := range map[string]string{
			"\t": "complete", "\x1b[Z": "complete-backward", "\x12": "search-history", "\x0f": "open-line",
			string(inputrc.Enmeta('\r')): "run-cell",
		} {
			_ = e.shell.Config.Bind(keymap, keys, command, false) // cannot fail
		}
	}
}

func (e *editor) read(number int) (string, error) {
	// Readline uses these variables, which a cell may have changed.
	if os.Stdin != e.stdin || os.Stdout != e.stdout {
		stdin, stdout := os.Stdin, os.Stdout
		os.Stdin, os.Stdout = e.stdin, e.stdout
		defer func() { os.Stdin, os.Stdout = stdin, stdout }()
	}
	e.prompt, e.cursorRow = promptFor(number), 0
	e.console.FreshLine()
	fmt.Fprintln(e.stdout)
	source, err := e.shell.Readline()
	if errors.Is(err, readline.ErrInterrupt) {
		return "", nil
	}
	return source, err
}

// beforeDrawing returns what goes below the cell. It also scrolls the screen to
// make room for the cell, which readline does only if it knows the cursor's row.
func (e *editor) beforeDrawing(line []rune, cursor int) []rune {
	width, height := e.size()
	rows := func(text []rune) (n int) {
		for row := range strings.SplitSeq(strings.ReplaceAll(string(text), "\t", "     "), "\n") {
			n += 1 + (len(e.prompt)+uniseg.StringWidth(row))/width
		}
		return n
	}
	used := rows(line)
	if below := min(used, height-1) - e.cursorRow; below > 0 {
		const down = "\x1bD" // scrolls at the bottom, and keeps the column
		fmt.Fprintf(e.stdout, "%s\x1b[%dA", strings.Repeat(down, below), below)
	}
	e.cursorRow = rows(line[:cursor]) - 1
	switch {
	case e.search != nil:
		return []rune(e.search.status())
	case e.menu != nil:
		return []rune(e.menu.draw(width, height-used-2, e.paint))
	}
	return nil
}

func (e *editor) size() (width, height int) {
	width, height, err := term.GetSize(int(e.stdout.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// text returns the cell on either side of the cursor.
func (e *editor) text() (before, after string) {
	line, cursor := *e.shell.Line(), e.shell.Cursor().Pos()
	return string(line[:cursor]), string(line[cursor:])
}

func (e *editor) setText(before, after string) {
	e.shell.Line().Set([]rune(before + after)...)
	e.shell.Cursor().Set(len([]rune(before)))
}

// indentation returns the cursor's line up to the cursor, if that is all blank.
func indentation(before string) (blank string, ok bool) {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return line, strings.TrimLeft(line, " \t") == ""
}

// enter runs a whole cell, unless the cursor is above its last line.
func (e *editor) enter() {
	before, after := e.text()
	status, _ := interp.Completeness(before + after)
	if status == interp.Incomplete || strings.Contains(strings.TrimRight(after, " \t\n"), "\n") {
		e.newLine()
		return
	}
	e.standard["accept-line"]()
}

func (e *editor) newLine() {
	before, after := e.text()
	_, indent := interp.Completeness(before)
	if !e.shell.Keys.Empty() {
		indent = "" // text that is pasted without brackets has its own
	}
	e.setText(before+"\n"+strings.ReplaceAll(indent, "\t", indentUnit), after)
}

// insertKey replaces readline's command, which misplaces the cursor after a wide
// character and drops combining ones.
func (e *editor) insertKey() {
	e.shell.History.SkipSave()
	before, after := e.text()
	key := string(e.shell.Keys.Caller())
	if strings.ContainsFunc(key, unicode.IsControl) {
		return // Alt with a key that has no command
	}
	if _, atStart := indentation(before); atStart && (key == "}" || key == ")") {
		if _, indent := interp.Completeness(before); indent != "" {
			before = strings.TrimSuffix(before, indentUnit)
		}
	}
	e.setText(before+key, after)
}

// backspace takes indentation away a level at a time.
func (e *editor) backspace() {
	before, after := e.text()
	if blank, atStart := indentation(before); atStart && strings.HasSuffix(blank, indentUnit) {
		e.setText(strings.TrimSuffix(before, indentUnit), after)
		return
	}
	e.standard["backward-delete-char"]()
}
