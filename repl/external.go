package repl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/gonabla/gonabla/internal/system/shell"
)

// editExternally opens the cell in the user's editor. Readline's own command
// ignores which one that is.
func (e *editor) editExternally() {
	before, after := e.text()
	edited, err := e.runEditor(before + after)
	fmt.Fprint(e.stdout, "\x1b[?2004h") // editors turn bracketed paste off as they leave
	if err != nil {
		e.shell.Hint.SetTemporary(fmt.Sprint("the editor ($VISUAL or $EDITOR) failed: ", err))
		return
	}
	e.setText(strings.TrimRight(strings.ReplaceAll(edited, "\r\n", "\n"), "\n"), "")
}

func (e *editor) runEditor(source string) (string, error) {
	file, err := os.CreateTemp("", "cell-*.go")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(source + "\n")
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	cmd := shell.Command(editorCommand(runtime.GOOS), file.Name())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = e.stdin, e.stdout, e.stderr
	if err := cmd.Run(); err != nil {
		return "", err
	}
	edited, err := os.ReadFile(file.Name())
	return strings.TrimPrefix(string(edited), "\ufeff"), err // which Notepad may add
}

// editorCommand returns the user's editor as a line for the shell, as git takes it, so
// that it may have options and a quoted path.
func editorCommand(goos string) string {
	standard := "vi"
	if goos == "windows" {
		standard = "notepad"
	}
	return cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")), standard)
}
