package shell

import (
	"fmt"
	"io"
	"os"
	"testing"
	"time"
)

// role names the environment variable that makes the test binary a command's program.
const role = "GONABLA_TEST_SHELL_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(role) {
	case "":
		os.Exit(m.Run())
	case "echo":
		fmt.Printf("%q", os.Args[1:])
	case "linger":
		fmt.Print("1")
		time.Sleep(time.Minute)
		fmt.Print("still running")
	}
}

// self returns the test binary in quotes, to run in a role.
func self(t *testing.T, as string) string {
	t.Setenv(role, as)
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return `"` + program + `"`
}

func TestQuotesReachTheProgram(t *testing.T) {
	got, err := Command(self(t, "echo")+` "a b" c`, "my file & co.go").CombinedOutput()
	if want := `["a b" "c" "my file & co.go"]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestCmdIsToldToStripOnlyOurQuotes(t *testing.T) {
	got := windowsCommandLine(`"C:\Program Files\x.exe" -w`, []string{`C:\a b.go`})
	if want := `cmd /S /C ""C:\Program Files\x.exe" -w "C:\a b.go""`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCancellingEndsTheShellsChildren(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	command := Command(self(t, "linger") + " && echo late")
	command.Stdout = w
	running := make(chan struct{})
	go func() {
		defer close(running)
		_, _ = r.Read(make([]byte, 1))
	}()
	err = Run(command, running)
	w.Close()
	// The pipe closes only once every process that has it has ended.
	if rest, _ := io.ReadAll(r); err != nil || len(rest) > 0 {
		t.Errorf("after the cancellation came %q, %v", rest, err)
	}
}
