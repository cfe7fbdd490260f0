package interp

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// inOwnProcess runs a test in a new process, since a suite that it runs resets the flags of package testing.
func inOwnProcess(t *testing.T, test func(*notebook)) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a process")
	}
	if os.Getenv("GONABLA_TEST_IN_CHILD") != "" {
		test(newNotebook(t))
		_ = flag.Set("test.bench", "") // after a last %bench, this process would go on to run our own benchmarks
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Environ(), "GONABLA_TEST_IN_CHILD=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestTestMagic(t *testing.T) {
	inOwnProcess(t, func(n *notebook) {
		n.refuses("%test", "there is no test")
		n.run("func TestEarlier(t *testing.T) {}\nfunc Testify(t *testing.T) { t.Fail() }")
		n.prints("%test -v", "=== RUN   TestEarlier\n--- PASS: TestEarlier .*\nPASS\n")

		o := n.try(`%test
			func check(t testing.TB, n int) { t.Helper(); t.Errorf("got %d", n) }
			func TestFails(t *testing.T) {
				check(t, 1)
				t.Run("panics", func(t *testing.T) { _ = []int{}[1] })
				t.Run("exits", func(t *testing.T) { os.Exit(0) })
				t.Run("skips", func(t *testing.T) { t.Parallel(); t.Skip() })
				t.Fatal("enough")
			}`)
		for _, want := range []string{"cell 4:4: got 1", "panic: runtime error: index out of range", "at cell 4, line 5", "--- FAIL: TestFails/exits", "cell 4:8: enough"} {
			if !strings.Contains(o.stdout, want) || strings.Contains(o.stdout, "skips") || o.err == nil || o.err.Name != testFailedName {
				n.Errorf("want %q in %+v", want, o)
			}
		}
		n.prints("%debug", `Panic: .*index out of range.*\n0  cell 4, line 5, .*`)
		n.expect("%debug 0 t.Name()", "TestFails/panics")
		n.prints("%test -test.run 'Earl'", "PASS\n")
		n.refuses("%debug", "did not panic")
		n.refuses("%test -cpuprofile x", "the flags are -run")
		n.refuses("%test\nfunc TestByValue(t testing.T) {}\nfunc TestLoss(model int) int { return 0 }", "wrong signature for TestByValue;")
		n.run("func TestByValue(t *testing.T) {}")
		n.refuses("%bench", "there is no benchmark")
		n.prints("func BenchmarkSum(b *testing.B) { for b.Loop() {} }\n%bench -benchtime 10x", `.*BenchmarkSum\S*\s+10\s.*ns/op\nPASS\n`)

		ctx, stop := context.WithTimeout(context.Background(), 300*time.Millisecond)
		defer stop()
		if o := n.tryWith(ctx, "func TestEndless(t *testing.T) { t.Run(\"in\", func(*testing.T) { for {} }) }\n%test"); o.err == nil || !o.err.Interrupted {
			n.Errorf("%+v", o)
		}
		n.expect(`flag.CommandLine.Name() == os.Args[0]`, "true")
	})
}

func TestTestMagicOnAPackage(t *testing.T) {
	inOwnProcess(t, func(n *notebook) {
		inFolder(t, `-- go.mod --
module app
go 1.22
-- sum/sum.go --
package sum
func add(a, b int) int { return a + b }
-- sum/testdata/three --
3
-- sum/export_test.go --
package sum
var Add = add
-- sum/sum_test.go --
package sum_test
import ("flag"; "fmt"; "os"; "testing"; "app/sum")
var _ = flag.Bool("update", false, "")
func TestMain(m *testing.M) { fmt.Println("set up"); os.Exit(m.Run()) }
func TestFile(t *testing.T) {
	if text, _ := os.ReadFile("testdata/three"); string(text) != fmt.Sprintln(sum.Add(1, 2)) {
		t.Error("wrong sum")
	}
}
func FuzzAdd(f *testing.F) {
	f.Add(1)
	f.Fuzz(func(t *testing.T, n int) { _ = 1 / sum.Add(n, n) })
}
func Example() {
	fmt.Println(sum.Add(2, 2))
	// Output: 4
}
`)
		n.prints("%test -v ./sum", "set up\n.*PASS: TestFile.*PASS: FuzzAdd.*PASS: Example.*")
		writeFiles(n, "-- sum/sum.go --\npackage sum\nfunc add(a, b int) int { return a - b }\n")
		o := n.try("%test app/sum")
		for _, want := range []string{"sum_test.go:7: wrong sum", "integer divide by zero", "FAIL: Example"} {
			if !strings.Contains(o.stdout, want) || o.err == nil {
				n.Errorf("want %q in %+v", want, o)
			}
		}
		n.run(`import "app/sum"`)
		writeFiles(n, "-- sum/sum.go --\npackage sum\nconst Edited = true\nfunc add(a, b int) int { return a + b }\n")
		n.run("%test -run Example ./sum")
		n.expect("sum.Edited", "true")
		n.refuses("%test ./absent", "absent")

		writeFiles(n, `-- plain/plain.go --
package plain
-- early/early_test.go --
package early
import ("flag"; "testing")
var _ = flag.Bool("update", false, "")
func TestEarly(t *testing.T) { t.Error("too early") }
-- broken/broken_test.go --
package broken
var _ = missing
`)
		n.refuses("%test ./plain", "there are no tests in ./plain")
		o = n.try("%test ./...")
		for _, want := range []string{"undefined: missing", "FAIL app/broken\n", "too early", "FAIL app/early\n", "ok   app/sum\n"} {
			if !strings.Contains(o.stdout, want) || o.err == nil || !strings.Contains(o.err.Message, "of app/broken, app/early have") {
				n.Errorf("want %q in %+v", want, o)
			}
		}
		n.prints("%bench ./early app/sum", ".*ok   app/early\n.*ok   app/sum\n")
	})
}

func TestGoNBCells(t *testing.T) {
	defer func(original *flag.FlagSet) { flag.CommandLine = original }(flag.CommandLine)
	flag.CommandLine = flag.NewFlagSet("cells", flag.ExitOnError)
	n := newNotebook(t)
	n.prints("var who = flag.String(\"who\", \"world\", \"\")\nfunc greet() { fmt.Println(*who) }\n%%\ngreet()", "world\n")
	n.prints("%% --who=gopher\ngreet()", "gopher\n")
	n.prints("%%\ngreet()", "world\n")
	n.refuses("%% --whom=x", "flag provided but not defined")

	n.prints("var times = 2\nfunc main() { fmt.Println(times) }", "2\n")
	n.prints("func other() {}", "")
	n.prints("func main() { fmt.Println(3) }\nmain()", "3\n")
	n.prints("func main(n int) { fmt.Println(n) }", "")

	file := filepath.Join(t.TempDir(), "loaded.go")
	if err := os.WriteFile(file, []byte("func main() { fmt.Println(4) }"), 0o600); err != nil {
		t.Fatal(err)
	}
	n.prints("%load "+file, "")
	n.prints("main()", "4\n")
}
