package main

import (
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
		if setup, statement := surveyCode(line); err == nil {
			_, err = w.execute("func() {\n" + setup + "\n" + statement + "\n}()")
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
}
