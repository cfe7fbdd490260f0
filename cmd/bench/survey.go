package main

import (
	"bufio"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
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
func measure%d() float64 {
	%s
	work := %s
	best, calls := 1.0, 1
	for end := time.Now().Add(80 * time.Millisecond); time.Now().Before(end); calls = 1 + int(0.001/best) {
		start := time.Now()
		for range calls {
			work()
		}
		best = min(best, time.Since(start).Seconds()/float64(calls))
	}
	return best
}`

// surveyLines returns the cases whose names match a regular expression.
func surveyLines(pattern *regexp.Regexp) (lines []string) {
	for line := range strings.Lines(surveyText) {
		if name, _, _ := strings.Cut(line, " |"); line[0] != '#' && pattern.MatchString(name) {
			lines = append(lines, line)
		}
	}
	return lines
}

// surveyCode returns the Go statements that set a case up, and the function to repeat.
func surveyCode(line string) (setup, work string) {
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
	setup, statement := setup+fields[2][:last], strings.TrimSpace(fields[2][last:])
	if strings.HasPrefix(statement, "a.") || strings.HasPrefix(statement, "tensor.") {
		return setup, "func() T { return " + statement + " }"
	}
	return setup, "func() { " + statement + " }"
}

// surveyor returns an engine that is ready for the cases.
func surveyor() (*workload, error) {
	w := &workload{engine: interp.New()}
	_, err := w.execute(surveyPrelude)
	return w, err
}

// surveyTimer returns the function that times each case on our side, and the one that cleans up.
func surveyTimer(lines []string) (timer func(i int) (float64, error), remove func(), err error) {
	cells, names := []string{surveyPrelude}, ""
	for i, line := range lines {
		setup, work := surveyCode(line)
		cells, names = append(cells, fmt.Sprintf(surveyCell, i, setup, work)), names+fmt.Sprintf(`"%d": measure%[1]d, `, i)
	}
	if !*program {
		w, err := surveyor()
		return func(i int) (float64, error) { return w.number(fmt.Sprintf("%s\nmeasure%d()", cells[1+i], i)) }, func() {}, err
	}
	path, remove, err := buildProgram(append(cells, `map[string]func() float64{`+names+`}[os.Getenv("CASE")]()`)...)
	return func(i int) (float64, error) {
		command := exec.Command(path)
		command.Env, command.Stderr = append(os.Environ(), fmt.Sprint("CASE=", i)), os.Stderr
		output, err := command.Output()
		return figure(strings.TrimSpace(string(output))), err
	}, remove, err
}

// survey prints the time of each case over PyTorch's. A time is the median of the turns, each the best of many calls.
func survey(pattern *regexp.Regexp) error {
	lines := surveyLines(pattern)
	if len(lines) == 0 {
		return fmt.Errorf("no kind of work in survey.txt matches %v", pattern)
	}
	timer, remove, err := surveyTimer(lines)
	if err != nil {
		return err
	}
	defer remove()
	python := pythonCommand("-c", surveyScript)
	python.Stderr = os.Stderr
	requests, _ := python.StdinPipe() // these fail only on a command that has started
	answers, _ := python.StdoutPipe()
	if err := python.Start(); err != nil {
		return err
	}
	replies := bufio.NewReader(answers)
	fmt.Printf("%-34s %12s %12s %6s\n", "kind of work", "gonabla", "PyTorch", "ratio")
	var ratios []float64
	for i, line := range lines {
		ours, theirs := make([]float64, max(1, *rounds)), make([]float64, max(1, *rounds))
		for turn := range ours {
			if _, err = fmt.Fprint(requests, line); err == nil {
				_, err = fmt.Fscanln(replies, &theirs[turn])
			}
			if err != nil {
				return fmt.Errorf("python3: %w", err)
			}
			if ours[turn], err = timer(i); err != nil {
				return err
			}
		}
		ratios = append(ratios, median(ours)/median(theirs))
		fmt.Printf("%-34s %9.4g ms %9.4g ms %6.2f\n", line[:strings.IndexByte(line, '|')], 1000*median(ours), 1000*median(theirs), ratios[i])
	}
	slices.Sort(ratios)
	won, _ := slices.BinarySearch(ratios, 1)
	fmt.Printf("Faster in %d of %d; median %.2f (target 0.7), worst %.2f (target 1.5)\n", won, len(ratios), median(ratios), slices.Max(ratios))
	_ = requests.Close() // which ends the script; Wait reports any failure
	return python.Wait()
}
