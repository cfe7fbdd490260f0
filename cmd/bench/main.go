// Command bench times workloads from interpreted cells beside PyTorch, turn and
// turn about, and prints our time over PyTorch's.
//
//	go run ./cmd/bench [-rounds N] [-device cpu|cuda] [-program] [NAME...]
//	go run ./cmd/bench -kernel
//	go run ./cmd/bench -loops [NAME...]
//	go run ./cmd/bench [-program] -survey REGEXP
//	go run ./cmd/bench -memory STEPS NAME
//	go run ./cmd/bench -compiled [NAME_compiled...]
//
// The first form prints the ratios, eager and compiled, with their targets, and on the CPU
// peak memory and the share of the machine's limits. Without names it goes on to
// growth at ten times the size, and the kernel beside ipykernel, which -kernel
// times alone. With -loops it times plain Go in cells, beside CPython and compiled
// Go. With -survey it times other kinds of work. With -memory it repeats
// one workload in a top-level loop, and prints the resident memory as that goes.
// With -program, our side is the cells exported and built as a Go program.
//
// It needs a python3 with torch and ipykernel on PATH. Both sides use GOMAXPROCS
// threads, and each measurement of a workload has a fresh process.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
)

//go:embed torch_bench.py
var peerScript string

var (
	rounds  = flag.Int("rounds", 3, "how often each side is measured; the median counts")
	device  = flag.String("device", "cpu", "cpu or cuda")
	peer    = flag.String("peer", "", "a `script` to run in place of torch_bench.py")
	memory  = flag.Int("memory", 0, "follow the memory over this many `steps` of one workload")
	program = flag.Bool("program", false, "time a compiled Go program in place of cells")
	versus  = flag.Bool("compiled", false, "time the compiled variants beside our eager workloads, in place of PyTorch")
	jupyter = flag.Bool("kernel", false, "time only the Jupyter kernel, beside ipykernel")
	plain   = flag.Bool("loops", false, "time plain Go in cells, beside CPython and compiled Go")
	kinds   = flag.String("survey", "", "time the kinds of work in survey.txt whose names match this `regexp`")
	alone   = flag.Bool("alone", false, "print only our peak bytes and seconds for one workload")
	times   = flag.Int("times", 1, "with -alone, how many times larger the workload is")
	profile = flag.String("cpuprofile", "", "with -alone or -survey, write a CPU profile to a `file`")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(names []string) error {
	if *profile != "" {
		file, err := os.Create(*profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	switch {
	case *jupyter:
		return compareKernels()
	case *plain && *alone && len(names) == 1:
		return timeLoop(names[0], *versus)
	case *plain:
		return compareLoops(names)
	case *kinds != "":
		pattern, err := regexp.Compile(*kinds)
		if err != nil {
			return err
		}
		return survey(pattern)
	case *versus && len(names) == 0:
		return compareCompiled(compiledNames())
	case *versus:
		return compareCompiled(names)
	case *memory == 0 && !*alone:
		return report(names)
	case len(names) != 1:
		return fmt.Errorf("name one workload of %v", workloadNames())
	case names[0] == peakName:
		fmt.Println(timePeak())
		return nil
	case *memory > 0:
		return followMemory(names[0], *memory)
	}
	result, err := timeWorkload(names[0])
	fmt.Printf("%v\t%v\n", result.bytes, result.seconds)
	return err
}

func ourCommand(name string, flags ...string) *exec.Cmd {
	command := exec.Command(os.Args[0], append(flags, "-alone", name)...)
	command.Env = append(os.Environ(), "GONABLA_DEVICE="+map[string]string{"cpu": "CPU:0", "cuda": "GPU:0"}[*device])
	return command
}

func peerCommand(name string, flags ...string) *exec.Cmd {
	script := []string{"-c", peerScript}
	if *peer != "" {
		script = []string{*peer}
	}
	return pythonCommand(slices.Concat(script, flags, []string{"--device", *device, name})...)
}

func pythonCommand(arguments ...string) *exec.Cmd {
	command := exec.Command("python3", arguments...)
	command.Env = append(os.Environ(), "OMP_NUM_THREADS="+strconv.Itoa(runtime.GOMAXPROCS(0)))
	return command
}

// A cost is the time of one call, and the most memory that its process gained
// from before the workload was set up. The bytes are NaN if they are not known.
type cost struct{ seconds, bytes float64 }

// measure runs commands by turns, and returns the median cost of each. The
// output of a command ends with its bytes, if it knows them, and its seconds.
func measure(commands ...*exec.Cmd) ([]cost, error) {
	seconds, bytes := make([][]float64, len(commands)), make([][]float64, len(commands))
	for turn := range max(1, *rounds) * len(commands) {
		i := turn % len(commands)
		command := exec.Command(commands[i].Args[0], commands[i].Args[1:]...)
		command.Env, command.Stderr = commands[i].Env, os.Stderr
		output, err := command.Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", command.Args[0], err)
		}
		fields := append([]string{"", ""}, strings.Fields(string(output))...)
		seconds[i], bytes[i] = append(seconds[i], figure(fields[len(fields)-1])), append(bytes[i], figure(fields[len(fields)-2]))
	}
	costs := make([]cost, len(commands))
	for i := range costs {
		costs[i] = cost{median(seconds[i]), median(bytes[i])}
	}
	return costs, nil
}

func figure(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
