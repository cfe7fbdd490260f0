package main

import (
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/cmd/bench/internal/loops"
	"github.com/gonabla/gonabla/kernel/interp"
)

// compareLoops prints the time of plain Go in a cell beside CPython's and compiled Go's.
func compareLoops(names []string) error {
	script, err := loops.Sources.ReadFile("loops.py")
	if err != nil {
		return err
	}
	fmt.Printf("%-13s %10s %10s %10s %10s %10s\n", "workload", "cell", "CPython", "compiled", "÷ CPython", "÷ compiled")
	var ratios []float64
	for _, w := range loops.All {
		if len(names) > 0 && !slices.Contains(names, w.Name) {
			continue
		}
		sides := []*exec.Cmd{ourCommand(w.Name, "-loops"), pythonCommand("-c", string(script), w.Name), ourCommand(w.Name, "-loops", "-compiled")}
		costs, err := measure(sides...)
		if err != nil {
			return err
		}
		cell, python, compiled := costs[0], costs[1], costs[2]
		if cell.bytes != compiled.bytes || python.bytes != compiled.bytes { // these print their answers in place of their bytes
			return fmt.Errorf("%s gave %v in a cell, %v in Python and %v compiled", w.Name, cell.bytes, python.bytes, compiled.bytes)
		}
		ratios = append(ratios, cell.seconds/python.seconds)
		fmt.Printf("%-13s %7.1f ms %7.1f ms %7.1f ms %10.2f %10.1f\n",
			w.Name, 1000*cell.seconds, 1000*python.seconds, 1000*compiled.seconds, cell.seconds/python.seconds, cell.seconds/compiled.seconds)
	}
	if len(ratios) == 0 {
		return fmt.Errorf("there is no workload of plain Go among %v", names)
	}
	mean := 1.0
	for _, ratio := range ratios {
		mean *= math.Pow(ratio, 1/float64(len(ratios)))
	}
	fmt.Printf("Over CPython: geometric mean %.2f (target 0.5), worst %.2f (target 1.0)\n", mean, slices.Max(ratios))
	return nil
}

// timeLoop prints a workload's answer and seconds, from its first run.
func timeLoop(name string, compiled bool) error {
	i := slices.IndexFunc(loops.All, func(w loops.Workload) bool { return w.Name == name })
	if i < 0 {
		return fmt.Errorf("there is no workload %s of plain Go", name)
	}
	if compiled {
		start := time.Now()
		answer := loops.All[i].Run()
		fmt.Println(answer, time.Since(start).Seconds())
		return nil
	}
	w, err := defineLoop(name)
	if err == nil {
		_, err = w.execute("start := time.Now(); answer := " + w.statement + "; fmt.Println(answer, time.Since(start).Seconds())")
	}
	return err
}

// defineLoop runs a workload's declarations as cells.
func defineLoop(name string) (*workload, error) {
	w := &workload{engine: interp.New(), statement: name + "()"}
	for _, file := range []string{"random", strings.ToLower(name)} {
		source, err := loops.Sources.ReadFile(file + ".go")
		if err == nil {
			_, err = w.execute(strings.TrimPrefix(string(source), "package loops"))
		}
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}
