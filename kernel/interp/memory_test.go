package interp

import (
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/system/hostmemory"
)

// smallMemory is the MiB that the process of a test here may hold.
const smallMemory = 256

// inSmallProcess reports whether the test runs in a process that has only smallMemory.
// If not, it runs the test in one. That ends itself if it ever holds much more.
func inSmallProcess(t *testing.T, environment ...string) bool {
	t.Helper()
	if testing.Short() {
		t.Skip("it fills the memory of another process")
	}
	if os.Getenv(hostmemory.Variable) != strconv.Itoa(smallMemory) {
		child := exec.Command(os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
		child.Env = append(child.Environ(), "GOMEMLIMIT=", "GOGC=", hostmemory.Variable+"="+strconv.Itoa(smallMemory))
		child.Env = append(child.Env, environment...)
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%.3000s", err, output)
		}
		return false
	}
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			if hostmemory.Used() > 2*smallMemory<<20 {
				panic("memory grew far past the limit")
			}
		}
	}()
	t.Cleanup(func() {
		// The pages of the binary itself count too, though the system can drop them.
		if peak := residentMiB("VmHWM") - residentMiB("RssFile"); peak > smallMemory && !isRaceBuild() {
			t.Errorf("the process held %d MiB at its peak", peak)
		}
	})
	return true
}

// residentMiB returns a figure from Linux's status of the process, or 0 on other systems.
func residentMiB(name string) int {
	status, _ := os.ReadFile("/proc/self/status")
	match := regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.Atoi(string(match[1]))
	return kibibytes >> 10
}

func isRaceBuild() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestEndlessGrowthEndsOnlyTheCell(t *testing.T) {
	for name, growth := range map[string]string{
		"append":         "var xs [][256]int\nfor { xs = append(xs, [256]int{1}) }",
		"doubling":       "xs := []int{1}\nfor { xs = append(xs, xs...) }",
		"small slices":   "var xs [][]byte\nfor { xs = append(xs, bytes.Repeat([]byte{1}, 20_000)) }",
		"large slices":   "var xs [][]byte\nfor { xs = append(xs, make([]byte, 40<<20)) }",
		"map":            "m := map[int][1000]int{}\nfor i := 0; ; i++ { m[i] = [1000]int{i} }",
		"string":         "s := `s`\nfor { s += s }",
		"builder":        "b, line := new(strings.Builder), strings.Repeat(`s`, 10_000)\nfor { b.WriteString(line) }",
		"buffer":         "b, line := new(bytes.Buffer), strings.Repeat(`s`, 10_000)\nfor { fmt.Fprintln(b, line) }",
		"writer":         "w, line := io.Writer(new(bytes.Buffer)), make([]byte, 10_000)\nfor { w.Write(line) }",
		"small tensors":  "x, xs := tensor.Ones(4000), []any{}\nfor { xs = append(xs, x.Add(1)) }",
		"large tensors":  "x, xs := tensor.Ones(1<<20), []any{}\nfor { xs = append(xs, x.Add(1)) }",
		"goroutines":     "// Each has a stack.\nfor { go func() { select {} }() }",
		"recursion":      "func down(n int) int {\nreturn down(n+1) + 1 }; down(0)",
		"read to no end": "// crypto/rand would do too.\nio.ReadAll(rand.NewChaCha8([32]byte{}))",
	} {
		t.Run(name, func(t *testing.T) {
			if !inSmallProcess(t) {
				return
			}
			n := newNotebook(t)
			n.run("kept := tensor.Ones(100_000)")
			if report := n.try(growth).report; !strings.Contains(report, "out of memory") {
				t.Fatalf("got %q", report)
			}
			n.expect(`checkpoint.Save("mem://rescued", checkpoint.State{"kept": kept}); kept.Sum().Item()`, "100000")
			n.run("%reset")
			n.expect("len(make([]byte, 100<<20)) > 0", "true")
		})
	}
}

func TestGrowthInTheBackgroundIsStopped(t *testing.T) {
	if !inSmallProcess(t) {
		return
	}
	const signal = "GONABLA_TEST_ENDED"
	t.Setenv(signal, "")
	n := newNotebook(t)
	n.run("kept, start := 1, make(chan bool)")
	n.run(`var xs []string; go func() { defer os.Setenv("` + signal + `", "1"); <-start; for { xs = append(xs, strings.Repeat("s", 20_000)) } }()`)
	_, stderr := captured(t, func() {
		n.Execute(t.Context(), 0, "time.AfterFunc(50*time.Millisecond, func() { close(start) });")
		for os.Getenv(signal) == "" {
			time.Sleep(time.Millisecond)
		}
	})
	if !strings.Contains(stderr, "goroutines of earlier cells were stopped") {
		t.Errorf("it printed %q", stderr)
	}
	n.expect("xs = nil; kept", "1")
}

// Two thirds of the memory are live, so garbage must not grow to match them.
func TestGarbageStaysWithinTheLimit(t *testing.T) {
	const (
		onHeap    = "live = append(live, bytes.Repeat([]byte{1}, 500_000))"
		inTensors = "live = append(live, x.Add(1))"
		garbage   = "for range 2000 { bytes.Repeat([]byte{1}, 200_000); x.Add(1) }"
	)
	for name, live := range map[string]string{"heap": onHeap + ";" + onHeap, "tensors": inTensors + ";" + inTensors, "both": onHeap + ";" + inTensors} {
		t.Run(name, func(t *testing.T) {
			if inSmallProcess(t) {
				n := newNotebook(t)
				n.run("x, live := tensor.Ones(125_000), []any{}; for range 160 {" + live + "}")
				n.run(garbage)
			}
		})
	}
}

func TestUsersMemoryLimitIsLeftAlone(t *testing.T) {
	for name, want := range map[string]int64{"GOMEMLIMIT=1GiB": 1 << 30, "GOMEMLIMIT=off": math.MaxInt64, "SetMemoryLimit=": 2 << 30} {
		t.Run(name, func(t *testing.T) {
			if !inSmallProcess(t, name) {
				return
			}
			n := newNotebook(t)
			if name == "SetMemoryLimit=" {
				n.run("import `runtime/debug`; debug.SetMemoryLimit(2 << 30)")
			}
			n.run("x := tensor.Ones(20 << 20).Add(1)")
			runtime.GC()
			if got := debug.SetMemoryLimit(-1); got != want {
				t.Errorf("the limit is %d", got)
			}
		})
	}
}
