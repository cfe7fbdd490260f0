package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp"
)

//go:embed workloads
var workloads embed.FS

const sizesName = "sizes"

// imageSides has the workloads that come in sizes, which end their names and are their constant pixels.
var imageSides = map[string][]string{"resnet18": {"224", "32"}}

func workloadNames() (names []string) {
	files, _ := workloads.ReadDir("workloads")
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), ".cell")
		for _, side := range imageSides[name] {
			names = append(names, name+"_"+side)
		}
		if name != sizesName && imageSides[name] == nil {
			names = append(names, name)
		}
	}
	return append(names, compiledNames()...)
}

// A source is the text of a workload: two cells that set it up, and the expression to repeat.
type source struct{ sizes, setup, statement string }

func sourceOf(name string) (s source, err error) {
	name, compiled := strings.CutSuffix(name, compiledSuffix)
	name, mixed := strings.CutSuffix(name, "_bf16")
	sizes, _ := workloads.ReadFile("workloads/" + sizesName + ".cell")
	s.sizes = fmt.Sprintf("const times = %d\n%s", *times, sizes)
	if file, side, _ := strings.Cut(name, "_"); slices.Contains(imageSides[file], side) {
		name, s.sizes = file, "const pixels = "+side+"\n"+s.sizes
	}
	file, err := workloads.ReadFile("workloads/" + name + ".cell")
	if err != nil {
		return s, fmt.Errorf("there is no workload %s; there are %v", name, workloadNames())
	}
	text := "\n" + strings.TrimSpace(string(file))
	lastLine := strings.LastIndexByte(text, '\n')
	s.setup, s.statement = text[:lastLine]+";", text[lastLine+1:]
	if mixed {
		s.statement = "func() (loss *tensor.Tensor) { tensor.MixedPrecision(func() { loss = " + s.statement + " }); return }()"
	}
	if compiled {
		err = s.compile(name)
	}
	return s, err
}

// A workload is an engine that is set up, and the statement to repeat in it.
type workload struct {
	engine     *interp.Engine
	statement  string
	startBytes float64 // the memory of the process when the engine had started
}

func setUp(name string) (*workload, error) {
	s, err := sourceOf(name)
	if err != nil {
		return nil, err
	}
	w := &workload{engine: interp.New(), statement: s.statement}
	if _, err = w.execute(s.sizes); err == nil {
		w.startBytes = statusBytes("RssAnon")
		_, err = w.execute(s.setup)
	}
	return w, err
}

func (w *workload) execute(text string) (value string, err error) {
	result := w.engine.Execute(context.Background(), 0, text)
	if result.Err != nil {
		return "", errors.New(strings.Join(result.Err.Traceback(false), "\n"))
	}
	return result.Value[display.Text], nil
}

// timingCell times a statement as torch_bench.py does: through a function, and by the
// median of 7 batches of about 0.1 s, after a warm-up.
const timingCell = `
func work() *tensor.Tensor { return %s }
func secondsPerCall(calls int) float64 {
	start := time.Now()
	for range calls {
		work()
	}
	tensor.Sync()
	return time.Since(start).Seconds() / float64(calls)
}
secondsPerCall(5)
calls := max(1, min(20000, int(0.1/secondsPerCall(1))))
var batches []float64
for range 7 {
	batches = append(batches, secondsPerCall(calls))
}
slices.Sort(batches)
batches[3]`

func timeWorkload(name string) (cost, error) {
	w, err := setUp(name)
	if err != nil {
		return cost{}, err
	}
	seconds, err := w.number(fmt.Sprintf(timingCell, w.statement))
	return cost{seconds, statusBytes("VmHWM") - statusBytes("RssFile") - w.startBytes}, err
}

// statusBytes returns one of Linux's figures for this process, or NaN.
func statusBytes(name string) float64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), name+":")
	kilobytes, _, _ := strings.Cut(rest, "kB")
	return 1024 * figure(strings.TrimSpace(kilobytes))
}

// number runs a cell whose value is a float.
func (w *workload) number(text string) (float64, error) {
	value, err := w.execute(text)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(value, 64)
}

// memoryCell prints Linux's figures for the process ten times during one loop.
const memoryCell = `
for step := 1; step <= %d; step++ {
	%s
	if step%%max(1, %[1]d/10) == 0 {
		status, _ := os.ReadFile("/proc/self/status")
		figures := regexp.MustCompile("(?s)VmHWM:\\s*(\\d+).*VmRSS:\\s*(\\d+)").FindStringSubmatch(string(status))
		peak, _ := strconv.Atoi(figures[1])
		now, _ := strconv.Atoi(figures[2])
		fmt.Printf("step %%6d: %%4d MB resident, %%4d MB at most\n", step, now>>10, peak>>10)
	}
}`

func followMemory(name string, steps int) error {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		return fmt.Errorf("-memory needs Linux: %w", err)
	}
	w, err := setUp(name)
	if err == nil {
		_, err = w.execute(fmt.Sprintf(memoryCell, steps, w.statement))
	}
	return err
}
