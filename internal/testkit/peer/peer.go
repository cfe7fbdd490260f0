// Package peer finds the outside programs and data that some tests compare
// against. A test skips when one is absent, unless GONABLA_REQUIRE_PEERS is set,
// as it is in CI, where an absent peer is a failure.
package peer

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Missing skips or fails a test whose peer is absent, with the reason.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("GONABLA_REQUIRE_PEERS") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program on PATH. It skips a short test, since peers are slow to start.
func Program(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("runs " + name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH")
	}
	return path
}

// Python returns the path of a Python that has the top-level modules.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := Program(t, "python3")
	const probe = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
	if exec.Command(python, append([]string{"-c", probe}, modules...)...).Run() != nil {
		Missing(t, fmt.Sprintf("%s lacks one of: %s", python, strings.Join(modules, ", ")))
	}
	return python
}
