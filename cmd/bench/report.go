package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// A row is a workload, with the most that our time may be of PyTorch's: eager and
// compiled on the CPU, and then on a GPU. A target of 0 is none.
type row struct {
	name    string
	targets [4]float64
	// What a call moves to and from memory, or computes, on the CPU.
	bytes, flops float64
}

const largeBytes = 4 << 24

var rows = []row{
	{name: "add_small", targets: [4]float64{0.6, 0, 0.8, 0}},
	{name: "tape_chain", targets: [4]float64{0.2, 0, 0.5, 0}},
	{name: "add_large", targets: [4]float64{0.5, 0, 1.05, 0}, bytes: 3 * largeBytes},
	{name: "exp_large", targets: [4]float64{0.5, 0, 1.05, 0}, bytes: 2 * largeBytes},
	{name: "sum_large", targets: [4]float64{1, 0, 1.05, 0}, bytes: largeBytes},
	{name: "softmax", targets: [4]float64{0.8, 0, 1.05, 0}},
	{name: "matmul", targets: [4]float64{0.9, 0, 1.05, 0}, flops: 2 << 30},
	{name: "chain_large", targets: [4]float64{0, 0.15, 0, 1.05}, bytes: 3 * largeBytes},
	{name: "mlp_step", targets: [4]float64{0.65, 0.55, 0.6, 1}},
	{name: "cnn_step", targets: [4]float64{0.65, 0.55, 1, 1.3}},
	{name: "gpt_step", targets: [4]float64{0.7, 0.62, 1.1, 1.2}},
	{name: "resnet18_224", targets: [4]float64{0.9, 0, 0, 0}},
	{name: "resnet18_32", targets: [4]float64{0.9, 0, 0, 0}},
	{name: "gpt_step_bf16", targets: [4]float64{0, 0, 1.3, 1.5}},
}

// A result is a row's costs, eager and compiled. Those with no target are zero.
type result struct {
	row
	ours, theirs [2]cost
	peak         float64 // for a row with flops, the most in a second, timed in the same turns
}

var modes = [2]string{"", compiledSuffix}

// report prints the table for the named workloads, or else the whole report.
func report(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
			return fmt.Errorf("the table has no row %s", name)
		}
	}
	fmt.Printf("Our time over PyTorch's, on %s with %d threads. ! marks a missed target.\n", *device, runtime.GOMAXPROCS(0))
	fmt.Printf("%-14s %12s %12s %6s %-7s %12s %6s %s\n", "workload", "PyTorch", "eager", "ratio", "target", "compiled", "ratio", "target")
	var results []result
	for _, r := range rows {
		targets := [2]float64(r.targets[:2])
		if *device == "cuda" {
			targets = [2]float64(r.targets[2:])
		}
		if targets == [2]float64{} || len(names) > 0 && !slices.Contains(names, r.name) {
			continue
		}
		done, err := timeRow(r, targets)
		if err != nil {
			return err
		}
		results = append(results, done)
	}
	if *program || *device != "cpu" {
		return nil
	}
	printMemory(results)
	if printLimits(results); len(names) > 0 {
		return nil
	}
	if err := printGrowth(results); err != nil {
		return err
	}
	fmt.Println()
	return compareKernels()
}

// timeRow prints a row. On the CPU, eager PyTorch is the peer of both modes.
func timeRow(r row, targets [2]float64) (result, error) {
	commands, ours, theirs := []*exec.Cmd{peerCommand(r.name)}, [2]int{}, [2]int{}
	for mode, suffix := range modes {
		if targets[mode] > 0 {
			command, remove, err := ourSide(r.name + suffix)
			if err != nil {
				return result{}, err
			}
			defer remove()
			ours[mode], commands = len(commands), append(commands, command)
		}
	}
	if *device == "cuda" && targets[1] > 0 {
		theirs[1], commands = len(commands), append(commands, peerCommand(r.name, "--compiled"))
	}
	if r.flops > 0 {
		commands = append(commands, ourCommand(peakName))
	}
	costs, err := measure(commands...)
	if err != nil {
		return result{}, err
	}
	done, line := result{row: r, peak: 1 / costs[len(costs)-1].seconds}, fmt.Sprintf("%-14s %9.4g ms", r.name, 1000*costs[0].seconds)
	for mode, target := range targets {
		cells := ""
		if target > 0 {
			done.ours[mode], done.theirs[mode] = costs[ours[mode]], costs[theirs[mode]]
			ratio := done.ours[mode].seconds / done.theirs[mode].seconds
			if cells = fmt.Sprintf("%9.4g ms %6.2f %.2f", 1000*done.ours[mode].seconds, ratio, target); ratio > target {
				cells += " !"
			}
		}
		line += fmt.Sprintf(" %-27s", cells)
	}
	fmt.Println(strings.TrimSpace(line))
	return done, nil
}

func printMemory(results []result) {
	if !slices.ContainsFunc(results, func(r result) bool { return strings.HasSuffix(r.name, "_step") }) {
		return
	}
	fmt.Printf("\nPeak memory in MB: what the process gained from before the model was made, without mapped files.\n")
	fmt.Printf("%-14s %8s %8s %8s\n", "workload", "PyTorch", "eager", "compiled")
	for _, r := range results {
		if strings.HasSuffix(r.name, "_step") {
			fmt.Printf("%-14s %8.0f %8.0f %8.0f\n", r.name, r.theirs[0].bytes/1e6, r.ours[0].bytes/1e6, r.ours[1].bytes/1e6)
		}
	}
}

func printLimits(results []result) {
	if !slices.ContainsFunc(results, func(r result) bool { return r.flops+r.bytes > 0 }) {
		return
	}
	reading, copying := bandwidth(false), bandwidth(true)
	fmt.Printf("\nThis machine reads memory at %.1f GB/s or copies it at %.1f (both ways).\n", reading/1e9, copying/1e9)
	for _, r := range results {
		seconds, limit := max(r.ours[0].seconds, r.ours[1].seconds), copying
		if r.bytes == largeBytes { // it writes nothing
			limit = reading
		}
		if r.flops > 0 {
			fmt.Printf("%-14s %6.0f GFLOP/s %4.0f%% of the %.0f of nothing but FMAs\n", r.name, r.flops/seconds/1e9, 100*r.flops/seconds/r.peak, r.peak/1e9)
		} else if r.bytes > 0 {
			fmt.Printf("%-14s %6.1f GB/s    %4.0f%%\n", r.name, r.bytes/seconds/1e9, 100*r.bytes/seconds/limit)
		}
	}
}

func printGrowth(results []result) error {
	fmt.Printf("\nGrowth at ten times the elements, rows or batch.\n%-20s %6s %6s\n", "workload", "time", "memory")
	for _, r := range results {
		for mode, small := range r.ours {
			if small.seconds == 0 || r.name == "add_small" || r.name == "tape_chain" { // which measure overhead
				continue
			}
			large, err := measure(ourCommand(r.name+modes[mode], "-times", "10"))
			if err != nil {
				return err
			}
			fmt.Printf("%-20s %6.1f %6.1f\n", r.name+modes[mode], large[0].seconds/small.seconds, large[0].bytes/small.bytes)
		}
	}
	return nil
}
