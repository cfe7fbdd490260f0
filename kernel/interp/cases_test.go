package interp

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// TestCases runs the files in testdata/cases. Each repeats "-- cell --" and its
// source, followed by any of "-- stdout --" (exact), "-- result --" (the final
// expression) and "-- error --" (text that the report contains).
func TestCases(t *testing.T) { runCases(t, "testdata/cases") }

var slowCases = regexp.MustCompile(`fatal-errors|infinite-recursion|during-training|busy-map|memory-`)

func runCases(t *testing.T, folder string) {
	paths, err := filepath.Glob(folder + "/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			if testing.Short() && slowCases.MatchString(path) {
				t.Skip("takes seconds")
			}
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var cells []map[string]string
			for _, section := range archive.Files {
				if section.Name == "cell" {
					cells = append(cells, map[string]string{})
				}
				cells[len(cells)-1][section.Name] = string(section.Data)
			}
			n := newNotebook(t)
			for i, want := range cells {
				got := n.try(want["cell"])
				if text, fails := want["error"]; fails != (got.err != nil) || !strings.Contains(got.report, strings.TrimSpace(text)) {
					t.Fatalf("cell %d: want error %q, got:\n%s", i+1, text, got.report)
				}
				if got.stdout != want["stdout"] {
					t.Errorf("cell %d printed %q, want %q", i+1, got.stdout, want["stdout"])
				}
				if text, ok := want["result"]; ok && got.value != strings.TrimSpace(text) {
					t.Errorf("cell %d gave %q, want %q", i+1, got.value, text)
				}
			}
		})
	}
}
