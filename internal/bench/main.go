// Command bench times workloads from interpreted cells beside PyTorch, turn and
// turn about, and prints our time over PyTorch's.
//
//	go run ./internal/bench [-rounds N] [-device cpu|cuda] [NAME...]
//	go run ./internal/bench -memory STEPS NAME
//	go run ./internal/bench -compiled [NAME_compiled...]
//
// It needs a python3 with torch on PATH. Both sides use every core, and each
// measurement has a fresh process. With -memory it repeats one workload in a
// top-level loop, and prints the resident memory as that goes.
package main

import (
	"bytes"
	_ "embed"
	"flag"
	"fmt"
	"log"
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
	versus  = flag.Bool("compiled", false, "time the compiled variants beside our eager workloads, in place of PyTorch")
	kinds   = flag.String("survey", "", "time the kinds of work in survey.txt whose names match this `regexp`")
	profile = flag.String("cpuprofile", "", "write a CPU profile of this process to a `file`")
	alone   = flag.Bool("alone", false, "print only our seconds for one workload")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = workloadNames()
	}
	if err := run(names); err != nil {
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
	case *kinds != "":
		pattern, err := regexp.Compile(*kinds)
		if err != nil {
			return err
		}
		return survey(pattern)
	case *memory > 0:
		return followMemory(names[0], *memory)
	case *versus:
		return compareCompiled(names)
	case *alone:
		seconds, err := timeWorkload(names[0])
		fmt.Println(seconds)
		return err
	}
	fmt.Printf("%-20s %12s %12s %6s\n", "workload", "gonabla", "PyTorch", "ratio")
	for _, name := range names {
		var ours, theirs []float64
		for range *rounds {
			our, err := measure(ourCommand(name))
			if err != nil {
				return err
			}
			their, err := measure(peerCommand(name))
			if err != nil {
				return err
			}
			ours, theirs = append(ours, our), append(theirs, their)
		}
		fmt.Printf("%-20s %9.4g ms %9.4g ms %6.2f\n", name, 1000*median(ours), 1000*median(theirs), median(ours)/median(theirs))
	}
	return nil
}

func ourCommand(name string) *exec.Cmd {
	command := exec.Command(os.Args[0], "-alone", name)
	command.Env = append(os.Environ(), "GONABLA_DEVICE="+map[string]string{"cpu": "CPU:0", "cuda": "GPU:0"}[*device])
	return command
}

func peerCommand(name string) *exec.Cmd {
	script := []string{"-c", peerScript}
	if *peer != "" {
		script = []string{*peer}
	}
	return pythonCommand(append(script, "--device", *device, strings.TrimSuffix(name, compiledSuffix))...)
}

func pythonCommand(arguments ...string) *exec.Cmd {
	command := exec.Command("python3", arguments...)
	command.Env = append(os.Environ(), "OMP_NUM_THREADS="+strconv.Itoa(runtime.GOMAXPROCS(0)))
	return command
}

// measure runs a command whose output ends with seconds.
func measure(command *exec.Cmd) (float64, error) {
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return 0, fmt.Errorf("%s: %w", command.Args[0], err)
	}
	text := string(bytes.TrimSpace(output))
	return strconv.ParseFloat(text[strings.LastIndexByte(text, '\t')+1:], 64)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
