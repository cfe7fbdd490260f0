package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// A jupyter runs the Python clients in testdata/jupyter, with the kernel installed.
type jupyter struct {
	python, prefix string
}

func newJupyter(t *testing.T, modules ...string) jupyter {
	t.Helper()
	j := jupyter{peer.Python(t, modules...), t.TempDir()}
	if out, err := exec.Command("gonabla", "install", "--prefix", j.prefix).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return j
}

// run runs a script in an empty folder, and returns its standard output.
func (j jupyter) run(t *testing.T, script string, stdin []byte, args ...string) []byte {
	t.Helper()
	script, err := filepath.Abs(filepath.Join("testdata", "jupyter", script))
	if err == nil {
		_, err = os.Stat(script) // which tells the test cache of it
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), j.python, append([]string{"-B", script}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Environ(), "JUPYTER_PATH="+filepath.Join(j.prefix, "share", "jupyter"))
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	return out
}

func TestJupyterKernelTest(t *testing.T) {
	t.Parallel()
	newJupyter(t, "jupyter_kernel_test").run(t, "conformance.py", nil)
}

func TestJupyterClient(t *testing.T) {
	t.Parallel()
	newJupyter(t, "jupyter_client").run(t, "lifecycle.py", nil)
}

// TestRunAgreesWithNbclient holds run's notebooks to Jupyter's schema and outputs.
func TestRunAgreesWithNbclient(t *testing.T) {
	t.Parallel()
	j := newJupyter(t, "nbclient")
	output := filepath.Join(t.TempDir(), "out.ipynb")
	if out, err := exec.Command("gonabla", "run", filepath.Join("testdata", "outputs.ipynb"), "-o", output).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	content, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	j.run(t, "execute_notebook.py", content, "--compare")
}

// glob returns the files that match a pattern from the module's root.
func glob(t *testing.T, pattern ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(append([]string{"..", ".."}, pattern...)...))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %v: %v", pattern, err)
	}
	return paths
}

// A caseCell has a cell's source under "cell", and any of "stdout", "result"
// and "error".
type caseCell map[string]string

// TestCellCasesThroughTheKernel runs the engine's cases, each in a new kernel.
func TestCellCasesThroughTheKernel(t *testing.T) {
	t.Parallel()
	j := newJupyter(t, "jupyter_client")
	cases := map[string][]caseCell{}
	for _, path := range glob(t, "kernel", "interp", "testdata", "cases", "*.txt") {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var cells []caseCell
		for _, section := range archive.Files {
			if section.Name == "cell" {
				cells = append(cells, caseCell{})
			}
			cells[len(cells)-1][section.Name] = string(section.Data)
		}
		cases[filepath.Base(path)] = cells
	}
	request, err := json.Marshal(cases)
	if err != nil {
		t.Fatal(err)
	}
	var outcomes map[string][]caseCell
	if err := json.Unmarshal(j.run(t, "cases.py", request), &outcomes); err != nil {
		t.Fatal(err)
	}
	for name, cells := range cases {
		for i, want := range cells {
			if got := outcomes[name][i]; !meets(got, want) {
				t.Errorf("%s, cell %d: got %q, want %q", name, i+1, got, want)
				break
			}
		}
	}
}

func meets(got, want caseCell) bool {
	_, failed := got["error"]
	cause, shouldFail := want["error"]
	result, hasResult := want["result"]
	return failed == shouldFail && strings.Contains(got["error"], strings.TrimSpace(cause)) &&
		got["stdout"] == want["stdout"] && (!hasResult || got["result"] == strings.TrimSpace(result))
}

func TestNbconvertMakesLaTeXOfAPlot(t *testing.T) {
	t.Parallel()
	python, folder := peer.Python(t, "nbconvert"), t.TempDir()
	file := filepath.Join(folder, "plot.ipynb")
	const content = `{"nbformat": 4, "nbformat_minor": 5, "cells": [{"cell_type": "code", "source": "viz.Line(nil, []int{1, 4, 9})"}]}`
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{{"gonabla", "run", file, "-o", file}, {python, "-m", "nbconvert", "--to", "latex", file}} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if pdf, err := os.ReadFile(filepath.Join(folder, "plot_files", "plot_0_0.pdf")); !bytes.HasPrefix(pdf, []byte("%PDF-")) {
		t.Errorf("the figure is %.20q: %v", pdf, err)
	}
}
