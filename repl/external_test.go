package repl

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestTheDefaultEditorIsOneThatTheSystemHas(t *testing.T) {
	t.Setenv("VISUAL", "")
	t.Setenv("EDITOR", " ")
	for system, want := range map[string]string{"linux": "vi", "darwin": "vi", "windows": "notepad"} {
		if got := editorCommand(system); got != want {
			t.Errorf("on %s the editor is %q, want %q", system, got, want)
		}
	}
}

func TestAnEditorMayHaveAQuotedPathAndWriteAByteOrderMark(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the editor is a script for sh")
	}
	program := filepath.Join(t.TempDir(), "my editor")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nprintf '\ufeff%s' \"$1\" >\"$2\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("VISUAL", `"`+program+`" "x := 1"`)
	e := &editor{session: &session{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}}
	if got, err := e.runEditor("old"); got != "x := 1" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
