package main

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gonabla/gonabla/internal/version"
)

//go:embed kernel_bench.py
var kernelScript string

// compareKernels times the real program as a Jupyter kernel, beside ipykernel.
func compareKernels() error {
	prefix, err := os.MkdirTemp("", "gonabla-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(prefix)
	program := filepath.Join(prefix, "gonabla.exe") // which other systems run as well
	for _, step := range [][]string{
		{"go", "build", "-o", program, version.Module + "/cmd/gonabla"},
		{program, "install", "--prefix", prefix},
	} {
		if out, err := exec.Command(step[0], step[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", step, err, out)
		}
	}

	kernels := []string{"gonabla", "python3"}
	var seconds [2][3][]float64 // by kernel, workload and round
	for range max(1, *rounds) {
		for k, kernel := range kernels {
			client := pythonCommand("-c", kernelScript, kernel)
			client.Env = append(client.Env, "JUPYTER_PATH="+filepath.Join(prefix, "share", "jupyter"))
			out, err := client.Output()
			var taken [3]float64
			if err == nil {
				_, err = fmt.Sscan(string(out), &taken[0], &taken[1], &taken[2])
			}
			if exit, ok := err.(*exec.ExitError); ok {
				err = fmt.Errorf("%w\n%s", err, exit.Stderr)
			}
			if err != nil {
				return fmt.Errorf("the kernel %s: %w", kernel, err)
			}
			for w, s := range taken {
				seconds[k][w] = append(seconds[k][w], s)
			}
		}
	}
	fmt.Printf("%-20s %12s %12s %6s %6s\n", "kernel", "gonabla", "ipykernel", "ratio", "target")
	for w, workload := range []struct {
		name   string
		target float64
	}{{"start-up", 1}, {"trivial cell", 0.4}, {"100,000 lines", 1}} {
		ours, theirs := median(seconds[0][w]), median(seconds[1][w])
		fmt.Printf("%-20s %9.4g ms %9.4g ms %6.2f %6.2f\n", workload.name, 1000*ours, 1000*theirs, ours/theirs, workload.target)
	}
	return nil
}
