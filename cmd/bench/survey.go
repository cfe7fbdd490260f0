package main

import (
	"bufio"
	_ "embed"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp"
)

var (
	//go:embed survey.txt
	surveyText string
	//go:embed survey.py
	surveyScript string
)

// surveyPrelude mirrors train and best_seconds in survey.py.
const surveyPrelude = `
type T = *tensor.Tensor
func train(layer nn.Layer, x T) func() {
	sources := nn.Params(layer)
	if x.DType() == tensor.Float32 {
		x = tensor.Variable(x)
		sources = append(sources, x)
	}
	seed := tensor.RandnLike(layer.Forward(x))
	return func() { gradients.ValueAndGrad(func() T { return layer.Forward(x).Mul(seed).Sum() }, sources...) }
}`

const surveyCell = `
func measure() float64 {
	%s
	best, calls := 1.0, 1
	for end := time.Now().Add(80 * time.Millisecond); time.Now().Before(end); calls = 1 + int(0.001/best) {
		start := time.Now()
		for range calls {
			%s
		}
		best = min(best, time.Since(start).Seconds()/float64(calls))
	}
	return best
}
measure()`

// surveyLines returns the cases whose names match a regular expression.
func surveyLines(pattern *regexp.Regexp) (lines []string) {
	for line := range strings.Lines(surveyText) {
		if name, _, _ := strings.Cut(line, " |"); line[0] != '#' && pattern.MatchString(name) {
			lines = append(lines, line)
		}
	}
	return lines
}

// surveyCode returns the Go statements that set a case up, and the one to repeat.
func surveyCode(line string) (setup, statement string) {
	fields := strings.Split(line, "|")
	for i, input := range strings.Fields(fields[1]) {
		lengths, kind, _ := strings.Cut(strings.ReplaceAll(input, "x", ", "), ":")
		suffix, normal := map[string]string{"": "", "nhwc": "", "f64": ".As(tensor.Float64)", "bf16": ".As(tensor.BFloat16)", "bool": ".Greater(0)"}[kind]
		if normal {
			setup += fmt.Sprintf("%c := tensor.Randn(%s)%s\n", 'a'+i, lengths, suffix)
		} else {
			setup += fmt.Sprintf("%c := tensor.RandInt(%s, %s)\n", 'a'+i, kind, lengths)
		}
	}
	last := strings.LastIndexByte(fields[2], ';') + 1
	return setup + fields[2][:last], fields[2][last:]
}

// surveyor returns an engine that is ready for the cases.
func surveyor() (*workload, error) {
	w := &workload{engine: interp.New()}
	_, err := w.execute(surveyPrelude)
	return w, err
}

// survey prints the best time of each case over PyTorch's. Each side keeps one process.
func survey(pattern *regexp.Regexp) error {
	python := pythonCommand("-c", surveyScript)
	python.Stderr = os.Stderr
	requests, _ := python.StdinPipe() // these fail only on a command that has started
	answers, _ := python.StdoutPipe()
	if err := python.Start(); err != nil {
		return err
	}
	replies := bufio.NewReader(answers)
	w, err := surveyor()
	if err != nil {
		return err
	}
	fmt.Printf("%-34s %12s %12s %6s\n", "kind of work", "gonabla", "PyTorch", "ratio")
	for _, line := range surveyLines(pattern) {
		setup, statement := surveyCode(line)
		ours, theirs := math.Inf(1), math.Inf(1)
		for range *rounds {
			our, err := w.number(fmt.Sprintf(surveyCell, setup, statement))
			if err != nil {
				return err
			}
			var their float64
			if _, err = fmt.Fprint(requests, line); err == nil {
				_, err = fmt.Fscanln(replies, &their)
			}
			if err != nil {
				return fmt.Errorf("python3: %w", err)
			}
			ours, theirs = min(ours, our), min(theirs, their)
		}
		fmt.Printf("%-34s %9.4g ms %9.4g ms %6.2f\n", line[:strings.IndexByte(line, '|')], 1000*ours, 1000*theirs, ours/theirs)
	}
	_ = requests.Close() // which ends the script; Wait reports any failure
	return python.Wait()
}
