package dataio_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Each load is timed in a new process, as NumPy's is, so that neither finds memory warm.
// Run with -benchtime 5x: the ratios are those of the best times.

const loadVariable = "DATAIO_BENCHMARK_LOAD"

// timeOneLoad is the child process. It prints the seconds, and the bytes that its peak memory grew by.
func timeOneLoad(path string) error {
	before, start := peakMemory(), time.Now()
	err := loadEither(path)
	fmt.Println(time.Since(start).Seconds(), peakMemory()-before)
	return err
}

// peakMemory is 0 except on Linux.
func peakMemory() (bytes int) {
	text, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(text), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

type timing struct{ seconds, bytes float64 }

func (best *timing) improve(b *testing.B, cmd *exec.Cmd) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	check(b, err)
	var now timing
	_, err = fmt.Sscan(string(out), &now.seconds, &now.bytes)
	if check(b, err); best.seconds == 0 || now.seconds < best.seconds {
		*best = now
	}
}

func ourLoad(path string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(cmd.Environ(), loadVariable+"="+path)
	return cmd
}

func numpyLoad(python, call, path string) *exec.Cmd {
	return exec.Command(python, "-c", "import numpy, sys, time\npath, start = sys.argv[1], time.perf_counter()\nx = numpy."+call+"\nprint(time.perf_counter() - start, 0)", path)
}

func BenchmarkLoadGigabyte(b *testing.B) {
	const size = 1 << 30
	python, dir := peer.Python(b, "numpy"), b.TempDir()
	defer alloc.Poison.Store(alloc.Poison.Swap(false))
	npy, safe := filepath.Join(dir, "x.npy"), filepath.Join(dir, "x.safetensors")
	x := tensor.Rand(size / 4)
	check(b, dataio.Save(npy, x))
	check(b, dataio.SaveAll(safe, map[string]*tensor.Tensor{"x": x}))
	runtime.GC()
	var numpy, fromNPY, fromSafe timing
	for b.Loop() {
		numpy.improve(b, numpyLoad(python, "load(path)", npy))
		fromNPY.improve(b, ourLoad(npy))
		fromSafe.improve(b, ourLoad(safe))
	}
	b.ReportMetric(numpy.seconds, "numpy-s")
	for name, ours := range map[string]timing{"npy": fromNPY, "safetensors": fromSafe} {
		b.ReportMetric(ours.seconds/numpy.seconds, name+"-time/numpy")
		b.ReportMetric(ours.bytes/size, name+"-memory/data")
	}
}

func BenchmarkLoadCSV(b *testing.B) {
	python := peer.Python(b, "numpy")
	for _, c := range []struct {
		name          string
		rows, columns int
		cell          func(v float64) string
	}{
		{"measurements", 500_000, 10, func(v float64) string { return strconv.FormatFloat(100*v-50, 'f', 4, 64) }},
		{"savetxt", 200_000, 10, func(v float64) string { return strconv.FormatFloat(v, 'e', 18, 64) }},
		{"pixels", 10_000, 785, func(v float64) string { return strconv.Itoa(max(0, int(512*v)-256)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			write := func(rows int) string {
				file, err := os.Create(filepath.Join(b.TempDir(), "x.csv"))
				check(b, err)
				w := bufio.NewWriter(file)
				for i, v := range tensor.Rand(rows * c.columns).Float64s() {
					if _, _ = w.WriteString(c.cell(v)); (i+1)%c.columns == 0 {
						_ = w.WriteByte('\n')
					} else {
						_ = w.WriteByte(',')
					}
				}
				check(b, w.Flush())
				check(b, file.Close())
				return file.Name()
			}
			tensor.Seed(1)
			all, tenth := write(c.rows), write(c.rows/10)
			var numpy, ours, oursTenth timing
			for b.Loop() {
				numpy.improve(b, numpyLoad(python, "loadtxt(path, 'float32', delimiter=',')", all))
				ours.improve(b, ourLoad(all))
				oursTenth.improve(b, ourLoad(tenth))
			}
			b.ReportMetric(numpy.seconds, "numpy-s")
			b.ReportMetric(ours.seconds/numpy.seconds, "time/numpy")
			b.ReportMetric(ours.seconds/oursTenth.seconds, "time/tenth")
		})
	}
}
