package interp

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/vfs"
)

// hasRows checks a report against patterns in which T is a time, and spaces stand for any number.
func hasRows(t *testing.T, report string, rows ...string) {
	t.Helper()
	for _, row := range rows {
		pattern := strings.NewReplacer(" T", ` +[\d.]+ [nµm]?s`, " %", ` +[\d.]+%`, " ", " +").Replace(row)
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(report) {
			t.Errorf("no row is like %q in\n%s", row, report)
		}
	}
}

func TestProfile(t *testing.T) {
	for name, wrap := range map[string]string{"eager": "", "compiled": "graph.Compile"} {
		t.Run(name, func(t *testing.T) {
			n := newNotebook(t)
			n.try("w := tensor.Variable(tensor.Randn(100, 100))\n" +
				"func loss() *tensor.Tensor {\n\ty := w.MatMul(w)\n\treturn y.Sum()\n}\n" +
				"step := " + wrap + "(func() *tensor.Tensor { v, g := gradients.ValueAndGrad(loss, w); return g[0].Sub(v) })\nstep();")
			o := n.try("%%profile\nfor range 5 { step() }\ntime.Sleep(200 * time.Millisecond)\n7")
			if o.value != "7" {
				t.Errorf("the cell gave %+v", o)
			}
			if wrap == "" {
				hasRows(t, o.stdout, `MatMul T % T T 15 600 KB CPU:0`)
			} else { // one product takes in the ops that follow it
				hasRows(t, o.stdout, `MatMul T % T T 10 400 KB CPU:0`, `FusedMatMul T % T - 5 200 KB CPU:0`)
			}
			hasRows(t, o.stdout,
				`cell 1, line 3 T % T T .* y := w\.MatMul\(w\)$`,
				`cell 2, line 3 T % - - T 0 - time\.Sleep`)
		})
	}
}

func TestProfileShowsCopiesAndWritesATraceAfterAPanic(t *testing.T) {
	n := newNotebook(t)
	o := n.try("%%profile mem://profile.json\nx := tensor.Ones(10_000).To(\"CPU:1\")\nx.Exp()\npanic(1)")
	if o.err == nil {
		t.Error("the panic was lost")
	}
	hasRows(t, o.stdout, `copy from CPU:0 T % T - 1 - CPU:1`, `Exp T % T - 1 40 KB CPU:1`, `wrote mem://profile.json`)
	data, err := vfs.ReadFile("mem://profile.json")
	if err != nil {
		t.Fatal(err)
	}
	var trace struct {
		TraceEvents []struct {
			Name, Ph string
			Dur      float64
			Args     map[string]any
		}
	}
	if err := json.Unmarshal(data, &trace); err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, e := range trace.TraceEvents {
		if e.Name == "Exp" && e.Ph == "X" && e.Dur > 0 && e.Args["line"] == "cell 1, line 3" && e.Args["inputs"] == "[float32[10000]]" {
			found++
		}
	}
	if found != 1 {
		t.Errorf("the trace has %d such events of Exp:\n%s", found, data)
	}
	if o := n.try("%%profile\nundefined()"); o.stdout != "" || o.err == nil {
		t.Errorf("a cell that does not compile gave %+v", o)
	}
}
