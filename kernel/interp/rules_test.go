package interp

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestRules runs the program of each lowering rule, and compares what it prints
// with what the compiler's build of it prints.
func TestRules(t *testing.T) {
	var rules []string
	sources, _ := filepath.Glob("internal/lower/*.go")
	for _, path := range sources {
		for _, match := range regexp.MustCompile(`// Rule ([a-z-]+):`).FindAllStringSubmatch(readFile(t, path), -1) {
			rules = append(rules, filepath.Join("testdata", "rules", match[1]+".go"))
		}
	}
	programs, _ := filepath.Glob("testdata/rules/*.go")
	if slices.Sort(rules); len(rules) == 0 || !slices.Equal(rules, programs) {
		t.Fatalf("the rules need\n%v\nbut the programs are\n%v", rules, programs)
	}
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	for _, path := range programs {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".go"), func(t *testing.T) {
			printsAsCompiled(t, path, readFile(t, path), exec.Command("go", "run", "-ldflags=-s", path))
		})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
