package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

func TestTheArchiveHoldsAWorkingProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("builds gonabla")
	}
	tar := peer.Program(t, "tar")
	folder := t.TempDir()
	t.Chdir(filepath.Join("..", ".."))
	if err := release(folder, []string{runtime.GOOS + "/" + runtime.GOARCH}); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	sum, name, _ := strings.Cut(strings.TrimSpace(string(read(t, "SHA256SUMS"))), "  ")
	if got := fmt.Sprintf("%x", sha256.Sum256(read(t, name))); got != sum {
		t.Errorf("the checksum of %s is %s, but is listed as %s", name, got, sum)
	}
	output(t, exec.Command(tar, "-xf", name))
	t.Chdir(strings.TrimSuffix(strings.TrimSuffix(name, ".zip"), ".tar.gz"))
	for _, path := range []string{"docs/cells.md", "notebooks/01-tour.ipynb", "licences/github.com/traefik/yaegi/LICENSE"} {
		read(t, path)
	}
	repl := exec.Command("./gonabla")
	repl.Stdin = strings.NewReader("tensor.Arange(5).Sum().Item()\n")
	if got := output(t, repl); got != "10\n" {
		t.Errorf("the program printed %q", got)
	}
}

func TestZipKeepsContentsAndMakesWritableFolders(t *testing.T) {
	archive, err := zipped(fstest.MapFS{"top/docs/a.md": {Data: []byte("text"), Mode: 0o644}})
	if err != nil {
		t.Fatal(err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(files, "top/docs/a.md"); string(data) != "text" {
		t.Errorf("read %q, %v", data, err)
	}
	for _, file := range files.File {
		if file.Mode()&0o200 == 0 {
			t.Errorf("%s has the mode %v", file.Name, file.Mode())
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}
