package interp

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"
)

// interrupt runs a cell, and interrupts it once it has set the environment
// variable by calling ready.
func (n *notebook) interrupt(text string) outcome {
	n.Helper()
	const signal = "GONABLA_TEST_READY"
	n.Setenv(signal, "")
	n.run(`func ready() { os.Setenv("` + signal + `", "1") }`)
	ctx, cancel := context.WithCancel(n.Context())
	defer cancel()
	go func() {
		for os.Getenv(signal) == "" && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(20 * time.Millisecond)
		cancel()
	}()
	o := n.tryWith(ctx, text)
	if o.err == nil || !o.err.Interrupted {
		n.Fatalf("not interrupted: %s", o.report)
	}
	return o
}

// blockers never end unless they are interrupted. Each may use the variables of setUpBlockers.
var blockers = map[string]string{
	"busy loop":     "for {}",
	"goto":          "func() { again: goto again }()",
	"recursion":     "var f func(int) int; f = func(n int) int { if n < 2 { return n }; return f(n-1) + f(n-2) }; f(90)",
	"sleep":         "time.Sleep(time.Hour)",
	"receive":       "<-never",
	"send":          "never <- 1",
	"select":        "select {}",
	"range":         "for range never {}",
	"mutex":         "held.Lock()",
	"read lock":     "written.RLock()",
	"wait group":    "group.Wait()",
	"callback":      "sort.Slice([]int{1, 2}, func(i, j int) bool { for {} })",
	"recovering":    "for { func() { defer func() { recover() }(); for {} }() }",
	"iterator":      "next, _ := iter.Pull(func(func(int) bool) { for {} }); next()",
	"long matmul":   "big := tensor.Ones(1, 1).Add(tensor.Zeros(4096, 4096)); for { big.MatMul(big) }",
	"shell command": "\n!sleep 1000\n",
}

const setUpBlockers = `
never := make(chan int)
var held sync.Mutex
var written sync.RWMutex
var group sync.WaitGroup
var cleaned, resumed atomic.Bool
held.Lock(); written.Lock(); group.Add(1)`

func TestInterruptEndsEveryWait(t *testing.T) {
	for name, blocker := range blockers {
		t.Run(name, func(t *testing.T) {
			n := newNotebook(t)
			n.run(setUpBlockers)
			n.interrupt("defer func() { cleaned.Store(true) }(); ready(); " + blocker + "\nresumed.Store(true)")
			n.run("for !cleaned.Load() { time.Sleep(time.Millisecond) }")
			n.expect("resumed.Load()", "false")
		})
	}
}

func TestAbandonedCallNeverResumes(t *testing.T) {
	n := newNotebook(t)
	n.run("reader, writer := io.Pipe(); ended := make(chan bool); resumed := false")
	n.interrupt("defer close(ended); ready(); reader.Read(make([]byte, 1)); resumed = true")
	n.expect("writer.Close(); <-ended; resumed", "false")
}

func TestInterruptedLockIsNotTaken(t *testing.T) {
	n := newNotebook(t)
	n.run("var m sync.Mutex; m.Lock()")
	n.interrupt("ready(); m.Lock()")
	n.expect("m.Unlock(); time.Sleep(10 * time.Millisecond); m.Lock(); true", "true")
}

func TestInterruptedIteratorDoesNotLookFinished(t *testing.T) {
	n := newNotebook(t)
	n.run(`
endless := func(yield func(int) bool) { yield(1); for {} }
next, stop := iter.Pull(endless)
paused, _ := iter.Pull(slices.Values([]int{1, 2}))
ended := make(chan bool)`)
	n.interrupt("defer close(ended); paused(); next(); ready(); next()")
	if o := n.try("<-ended; next()"); !strings.Contains(o.report, "an interrupt ended this iterator") {
		t.Errorf("got %q and the error %q", o.value, o.report)
	}
	n.expect("stop(); paused()", "2 true")
}

func TestInterruptSparesOlderCells(t *testing.T) {
	n := newNotebook(t)
	n.run(`
requests, replies := make(chan int), make(chan int)
go func() { for n := range requests { time.Sleep(time.Millisecond); replies <- n * n } }()
double := func(n int) int { return 2 * n }
childEnded := make(chan bool)`)
	o := n.interrupt("steps := 0\ngo func() { defer close(childEnded); ready(); for {} }()\nfor {\n\tsteps++\n}")
	n.expect("<-childEnded; requests <- double(3); fmt.Sprint(<-replies, steps > 0)", "36 true")
	if !strings.HasPrefix(o.report, "Interrupted: ") {
		t.Errorf("got %s", o.report)
	}
}

func TestInterruptKeepsTheWeights(t *testing.T) {
	n := newNotebook(t)
	n.run(`
model := nn.Linear(1, 1)
opt := optim.SGD(nn.Params(model), 0.1)
x := tensor.Linspace(-1, 1, 16).Reshape(16, 1)
loss := func() *tensor.Tensor { return model.Forward(x).Sub(x.Mul(3)).Square().Mean() }`)
	n.interrupt("for step := 0; ; step++ { if opt.Minimize(loss); step == 300 { ready() } }")
	n.expect("math.Round(model.Weight.Item()*100) / 100", "3")
	n.expect("opt.Minimize(loss).Item() < 1e-6", "true")
}

// BenchmarkInterrupt reports how long a cell takes to end after an interrupt.
func BenchmarkInterrupt(b *testing.B) {
	for name, blocker := range blockers {
		b.Run(name, func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				n := newNotebook(b)
				n.run(setUpBlockers)
				ctx, cancel := context.WithTimeout(b.Context(), 300*time.Millisecond)
				deadline, _ := ctx.Deadline()
				n.tryWith(ctx, blocker)
				longest = max(longest, time.Since(deadline))
				cancel()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(longest.Seconds()*1000, "ms-to-end")
		})
	}
}
