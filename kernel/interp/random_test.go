package interp

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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
				if !printsAsCompiled(t, name, source, native(binary, fmt.Sprint(seed))) && *keepIn != "" {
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
	printsAsCompiled(t, filepath.Base(path), source, native(compileProgram(t, source)))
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

// native returns the command that runs a binary. Under an emulator it goes through the program that the go command would use.
func native(binary string, arguments ...string) *exec.Cmd {
	if emulator, err := exec.LookPath("go_" + runtime.GOOS + "_" + runtime.GOARCH + "_exec"); err == nil {
		return exec.Command(emulator, append([]string{binary}, arguments...)...)
	}
	return exec.Command(binary, arguments...)
}

// printsAsCompiled runs a program in each tier, and reports the first line at
// which its output departs from that of the compiled command.
func printsAsCompiled(t *testing.T, name, source string, compiled *exec.Cmd) (same bool) {
	t.Helper()
	expected, err := compiled.CombinedOutput()
	if err != nil {
		t.Fatalf("%s, compiled: %v\n%s", name, err, expected)
	}
	same = true
	inEachTier(t, func(tier string) {
		engine := New()
		if tier == "mixed" && !strings.Contains(name, "dead-values") { // the debugger's probes change nothing else
			engine.Execute(t.Context(), 0, "%debug on")
		}
		if difference := differenceFrom(t, engine, string(expected), name, source); difference != "" {
			t.Errorf("%s, in tier %q: %s", name, tier, difference)
			same = false
		}
	})
	return same
}

func differenceFrom(t *testing.T, engine *Engine, expected, name, source string) string {
	var result Result
	printed, _ := captured(t, func() { result = engine.RunFile(t.Context(), name, source) })
	if result.Err != nil {
		return strings.Join(result.Err.Traceback(false), "\n")
	}
	const end = "(end of output)"
	got, want := strings.Split(printed+end, "\n"), strings.Split(expected+end, "\n")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("line %d of the output:\n  engine: %q\ncompiler: %q", i+1, got[i], want[i])
		}
	}
	return ""
}
