package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/gonabla/gonabla/cmd/bench/internal/loops"
)

func TestWorkloadsRun(t *testing.T) {
	for _, name := range append(workloadNames(), "mlp_step_bf16_compiled") {
		t.Run(name, func(t *testing.T) {
			w, err := setUp(name)
			if err != nil {
				t.Fatal(err)
			}
			if isNaN, err := w.execute("math.IsNaN(" + w.statement + ".Sum().Item())"); isNaN != "false" {
				t.Errorf("got %q, %v", isNaN, err)
			}
		})
	}
}

func TestLoopsGiveTheCompiledAnswers(t *testing.T) {
	if testing.Short() {
		t.Skip("the loops are long")
	}
	for _, loop := range loops.All {
		w, err := defineLoop(loop.Name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := w.number(w.statement); got != float64(loop.Run()) {
			t.Errorf("%s gave %v, %v; compiled, it gives %v", loop.Name, got, err, loop.Run())
		}
	}
}

func TestSurveyCasesRun(t *testing.T) {
	if testing.Short() {
		t.Skip("the cases are large")
	}
	w, err := surveyor()
	for _, line := range surveyLines(regexp.MustCompile("")) {
		if setup, work := surveyCode(line); err == nil {
			_, err = w.execute("func() {\n" + setup + "\n" + work + "()\n}()")
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
}

func TestWorkloadsExportAsPrograms(t *testing.T) {
	if testing.Short() {
		t.Skip("it type-checks each workload")
	}
	for _, name := range workloadNames() {
		s, err := sourceOf(name)
		if err == nil {
			_, err = programText(s.sizes, s.setup, fmt.Sprintf(timingCell, s.statement))
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
