package interp

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/kernel/interp/internal/randomprogram"
)

var (
	firstSeed = flag.Uint64("random.first", 0, "the first seed of TestRandomPrograms")
	seedCount = flag.Int("random.count", 8, "how many seeds TestRandomPrograms tries")
	keepIn    = flag.String("random.keep", "", "a `folder` for the programs that differ")
)

// To try many more, and keep those that differ, run this with -random.first 0, 200, 400
// and so on. One process cannot take thousands, since it runs out of entries for methods.
//
//	go test ./kernel/interp -run RandomPrograms -random.first 0 -random.count 200 -random.keep FOLDER
func TestRandomPrograms(t *testing.T) {
	const batchSize = 50
	for done := 0; done < *seedCount; done += batchSize {
		first, count := *firstSeed+uint64(done), min(batchSize, *seedCount-done)
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			binary := compileProgram(t, randomprogram.Batch(first, count))
			for seed := first; seed < first+uint64(count); seed++ {
				name, source := fmt.Sprintf("seed%d.go", seed), randomprogram.Program(seed)
				if !printsAsCompiled(t, name, source, exec.Command(binary, fmt.Sprint(seed))) && *keepIn != "" {
					if err := os.WriteFile(filepath.Join(*keepIn, name), []byte(source), 0o666); err != nil {
						t.Fatal(err)
					}
				}
			}
		})
	}
}

func TestEveryStandardGeneric(t *testing.T) {
	compareWithCompiler(t, "internal/bindings/generic/testdata/every.go")
}

// compareWithCompiler checks that a program prints the same interpreted and compiled.
func compareWithCompiler(t *testing.T, path string) {
	t.Helper()
	source := readFile(t, path)
	printsAsCompiled(t, filepath.Base(path), source, exec.Command(compileProgram(t, source)))
}

// compileProgram builds a main package, without optimising since that is slow.
func compileProgram(t *testing.T, source string) (binary string) {
	t.Helper()
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	binary = filepath.Join(dir, "main.exe")
	build := exec.Command("go", "build", "-gcflags=-N -l -dwarf=false", "-ldflags=-s", "-o", binary, "main.go")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// printsAsCompiled runs a program in the engine, and reports the first line at
// which its output departs from that of the compiled command.
func printsAsCompiled(t *testing.T, name, source string, compiled *exec.Cmd) bool {
	t.Helper()
	expected, err := compiled.CombinedOutput()
	if err != nil {
		t.Fatalf("%s, compiled: %v\n%s", name, err, expected)
	}
	var result Result
	printed, _ := captured(t, func() { result = New().RunFile(t.Context(), name, source) })
	if result.Err != nil {
		t.Errorf("%s:\n%s", name, strings.Join(result.Err.Traceback(false), "\n"))
		return false
	}
	const end = "(end of output)"
	got, want := strings.Split(printed+end, "\n"), strings.Split(string(expected)+end, "\n")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s, line %d of the output:\n  engine: %q\ncompiler: %q", name, i+1, got[i], want[i])
			return false
		}
	}
	return true
}
