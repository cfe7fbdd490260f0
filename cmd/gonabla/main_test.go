package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts the test binary on PATH as gonabla.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gonabla": main}) }

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  filepath.Join("testdata", "script"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status},
		Setup: func(env *testscript.Env) error {
			// The scripts that build use the go command's real caches and settings.
			for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED"} {
				value, err := exec.Command("go", "env", name).Output()
				if err != nil {
					return err
				}
				env.Setenv(name, strings.TrimSpace(string(value)))
			}
			program, err := exec.LookPath("gonabla")
			if err != nil {
				return err
			}
			root, err := filepath.Abs(filepath.Join("..", ".."))
			env.Setenv("CLONE", root)
			env.Setenv("BIN", filepath.Dir(program))
			env.Setenv("JUPYTER_DATA_DIR", filepath.Join(env.WorkDir, "data"))
			return err
		},
	})
}

// status is the script command "status N PROGRAM ARGUMENT...", which runs the
// program and demands the exit status N.
func status(script *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := script.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		script.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		script.Fatalf("the exit status is %d, want %s", got, args[0])
	}
}
