package interp

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTensorsThatNoVariableHoldsAreCollected(t *testing.T) {
	n := newNotebook(t)
	n.run(`
var made []weak.Pointer[tensor.Tensor]
func note(x *tensor.Tensor) *tensor.Tensor { made = append(made, weak.Make(x)); return x }
func alive() (count int) {
	runtime.GC()
	for _, pointer := range made {
		if pointer.Value() != nil { count++ }
	}
	return count
}`)
	n.expect("y := note(note(note(tensor.Ones(4)).Exp()).Log()); func keep() {}; alive()", "1")
	n.expect("y = nil; alive()", "0")
	n.expect("y := note(tensor.Ones(4)); alive()", "1")
	n.expect(`y := "another type"`, "")
	n.expect("alive()", "0")
	n.expect(`
most := 0
for range 20 {
	x := note(tensor.Ones(4))
	gradients.Grad(func(w *tensor.Tensor) *tensor.Tensor { return w.Mul(x) })(note(tensor.Ones(4)))
	most = max(most, alive())
}
most <= 2`, "true")
	n.expect("alive()", "0")
}

func TestTapeStaysOpenBetweenCells(t *testing.T) {
	n := newNotebook(t)
	n.run("x := tensor.Variable(tensor.Full(3.0)); tape := gradients.NewTape()")
	n.run("y := x.Square()")
	n.expect("tape.Gradient(y, x)[0].Item()", "6")
	if len(n.handlers) != 0 {
		t.Errorf("%d scopes are still open", len(n.handlers))
	}
}

func TestFailedCellClosesItsOwnScopes(t *testing.T) {
	n := newNotebook(t)
	n.run("x := tensor.Variable(tensor.Full(3.0)); outer := gradients.NewTape()")
	if n.try("inner := gradients.NewTape(); panic(1)").err == nil || len(n.handlers) != 1 {
		t.Fatalf("%d scopes are open", len(n.handlers))
	}
	n.expect("y := x.Square(); fmt.Sprint(inner.Gradient(y, x)[0] == nil, outer.Gradient(y, x)[0].Item())", "true 6")
}

func TestRedefinitionWhileAGoroutineCalls(t *testing.T) {
	n := newNotebook(t)
	n.run("func version() int { return 0 }; seen := make(chan int); go func() { for version() < 20 {}; seen <- version() }()")
	for i := 1; i <= 20; i++ {
		n.run(fmt.Sprintf("func version() int { return %d }", i))
	}
	n.expect("<-seen", "20")
}

func TestOldFunctionsAreCompiledAgain(t *testing.T) {
	n := newNotebook(t)
	n.run("total := 0; func add() { total++ }; add()")
	n.run(strings.Repeat("func() { total++ }()\n", 650))
	n.expect("add(); total", "652")
}

// BenchmarkLongSession times a trivial cell at the start of a session and after
// 5,000 cells that each define something, and reports the heap then.
func BenchmarkLongSession(b *testing.B) {
	for b.Loop() {
		engine := New()
		execute := func(text string) {
			if result := engine.Execute(b.Context(), 1, text); result.Err != nil {
				b.Fatal(text, result.Err)
			}
		}
		trivial := func() float64 {
			times := make([]float64, 500)
			for i := range times {
				started := time.Now()
				execute("x + 1")
				times[i] = time.Since(started).Seconds() * 1e6
			}
			slices.Sort(times)
			return times[len(times)/2]
		}
		execute("x := 1")
		first := trivial()
		for i := range 5000 {
			execute(fmt.Sprintf([]string{
				"v%d := x + 1",
				"func f%d(n int) int { return n * x }\nf%[1]d(2)",
				"type t%d struct{ n int }\nfunc (t t%[1]d) String() string { return fmt.Sprint(t.n) }\nt%[1]d{1}",
				"xs := []int{3, %d, 2}\nslices.Sort(xs)",
				"w := tensor.Ones(4).Mul(%d)",
			}[i%5], i))
		}
		last := trivial()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(first, "µs-at-first")
		b.ReportMetric(last/first, "last/first")
		b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
		runtime.KeepAlive(engine)
	}
}
