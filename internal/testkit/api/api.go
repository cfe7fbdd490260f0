// Package api holds the record of what gonabla promises to keep: exported Go names
// in go.txt, commands and flags in commands.txt, and magics in magics.txt.
//
// Tests compare the code with the record. To add to it, run them with
// GONABLA_RECORD_API=add. That never drops a line, since programs rely on each.
package api

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Compare fails the test unless the record of that name has exactly the lines.
func Compare(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join(moduleRoot(t), "internal", "testkit", "api", name)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(recorded, lines); len(gone) > 0 {
		t.Errorf("%s promises these, and they are gone or changed:\n%s", name, strings.Join(gone, "\n"))
	}
	added := without(lines, recorded)
	switch {
	case len(added) == 0:
	case os.Getenv("GONABLA_RECORD_API") == "add":
		all := slices.Compact(slices.Sorted(slices.Values(append(recorded, added...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s lacks these. If they are to be kept for ever, test again with GONABLA_RECORD_API=add:\n%s",
			name, strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func moduleRoot(t *testing.T) string {
	t.Helper()
	folder, err := os.Getwd()
	for ; err == nil && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	t.Fatalf("the test does not run inside the module: %v", err)
	return ""
}
