package main

import "testing"

func TestWorkloadsRun(t *testing.T) {
	for _, name := range workloadNames() {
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
