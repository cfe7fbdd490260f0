package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A workload's name with this suffix is its statement under graph.Compile.
const compiledSuffix = "_compiled"

// compiledArguments has the workloads with such a variant, and the tensors that it passes as arguments.
var compiledArguments = map[string]string{"chain_large": "a, b", "mlp_step": "x, y", "cnn_step": "x, y", "gpt_step": "x, y"}

func compiledNames() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(compiledArguments)) {
		names = append(names, name+compiledSuffix)
	}
	return names
}

// compile makes the workload repeat a compiled function in place of its statement.
func (s *source) compile(name string) error {
	arguments := compiledArguments[name]
	if arguments == "" {
		return fmt.Errorf("%s has no compiled variant; there are %v", name, compiledNames())
	}
	s.setup += fmt.Sprintf("\ncompiled := graph.Compile(func(%s *tensor.Tensor) *tensor.Tensor { return %s });", arguments, s.statement)
	s.statement = "compiled(" + arguments + ")"
	return nil
}

// compareCompiled prints the time of each compiled variant among names over that of our eager one.
func compareCompiled(names []string) error {
	fmt.Printf("%-12s %12s %12s %6s\n", "workload", "compiled", "eager", "ratio")
	for _, name := range names {
		eagerName, ok := strings.CutSuffix(name, compiledSuffix)
		if !ok {
			continue
		}
		costs, err := measure(ourCommand(name), ourCommand(eagerName))
		if err != nil {
			return err
		}
		compiled, eager := costs[0].seconds, costs[1].seconds
		fmt.Printf("%-12s %9.4g ms %9.4g ms %6.2f\n", eagerName, 1000*compiled, 1000*eager, compiled/eager)
	}
	return nil
}
