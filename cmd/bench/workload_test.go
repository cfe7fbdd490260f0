package main

import (
	"regexp"
	"testing"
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
