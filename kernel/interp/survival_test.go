package interp

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// Without its guard, each cell in this file ends the process.

func TestMisusedLockEndsOnlyTheCell(t *testing.T) {
	n := newNotebook(t)
	n.run("type embedsMutex struct{ sync.Mutex }\ntype embedsLocker struct{ sync.Locker }")
	for _, misuse := range []string{
		"l.Unlock()",
		"release := l.Unlock; release()",
		"sync.Locker.Unlock(l)",
		"defer l.Unlock()",
		"go l.Unlock(); select {}",
		"any(l).(interface{ Unlock() }).Unlock()",
		"sync.Locker(rw).Unlock()",
		"rw.RLocker().Unlock()",
		"rw.Lock(); rw.RUnlock()",
		"rw.RLock(); rw.Unlock()",
		"sync.Locker(new(embedsMutex)).Unlock()",
		"sync.Locker(embedsLocker{l}).Unlock()",
		"func release[L sync.Locker](l L) { l.Unlock() }; release(l)",
		"sync.NewCond(l).Wait()",
		"sync.NewCond(rw.RLocker()).Wait()",
		"sync.NewCond(new(embedsMutex)).Wait()",
		"interface{ Wait() }(sync.NewCond(rw)).Wait()",
	} {
		n.run("l, rw := sync.Locker(new(sync.Mutex)), new(sync.RWMutex)")
		if report := n.try(misuse).report; !strings.Contains(report, "unlock of unlocked mutex") {
			t.Errorf("%s gave %q", misuse, report)
		}
	}
}

func TestLockThroughAnInterfaceIsInterrupted(t *testing.T) {
	for _, locker := range []string{"&m", "&rw", "rw.RLocker()"} {
		n := newNotebook(t)
		n.run("var m sync.Mutex; var rw sync.RWMutex; m.Lock(); rw.Lock(); ended := make(chan bool)")
		n.interrupt("defer close(ended); ready(); sync.Locker(" + locker + ").Lock()")
		n.expect("select { case <-ended: case <-time.After(20*time.Second): panic(`still waiting`) }\nm.Unlock(); rw.Unlock(); m.Lock(); rw.Lock(); true", "true")
	}
}

func TestAbandonedCondWaitTakesNeitherSignalNorLock(t *testing.T) {
	n := newNotebook(t)
	n.run("var m sync.Mutex; c := sync.NewCond(&m); done := make(chan bool)")
	n.interrupt("m.Lock(); ready(); c.Wait(); m.Unlock()")
	n.expect(`
m.Lock()
go func() { c.Wait(); m.Unlock(); close(done) }()
m.Lock(); m.Unlock(); c.Signal()
select { case <-done: case <-time.After(20 * time.Second): panic("the signal was lost") }
m.Lock(); true`, "true")
}

func TestFlagErrorsEndOnlyTheCell(t *testing.T) {
	n := newNotebook(t)
	n.run(`set := flag.NewFlagSet("train", flag.ExitOnError); set.SetOutput(io.Discard); steps := set.Int("steps", 1, "")`)
	for text, want := range map[string]int{
		`set.Parse([]string{"-nope"})`: 2,
		`set.Parse([]string{"-h"})`:    0,
		`interface{ Parse([]string) error }(set).Parse([]string{"-steps", "x"})`:                                  2,
		`a, c := os.Args, flag.CommandLine; os.Args, flag.CommandLine = []string{"", "-nope"}, set; flag.Parse()`: 2,
	} {
		if err := n.try(text).err; err == nil || err.Name != exitName || err.ExitCode != want {
			t.Errorf("%s gave %+v", text, err)
		}
	}
	n.run("os.Args, flag.CommandLine = a, c")
	n.expect(`fmt.Sprint(set.Parse([]string{"-steps=5"}), *steps, set.ErrorHandling() == flag.ExitOnError)`, "<nil> 5 true")
	if err := n.try(`interface{ Fatal(...any) }(log.New(io.Discard, "", 0)).Fatal("no")`).err; err == nil || err.ExitCode != 1 {
		t.Errorf("Fatal through an interface gave %+v", err)
	}
}

func TestBusyMapCanBePrintedAndEncoded(t *testing.T) {
	turns := 60
	if testing.Short() {
		turns = 5
	}
	n := newNotebook(t)
	n.run(`
type stats struct { sync.Mutex; hidden, Shown map[int]any }
type middleware struct{ slog.Handler }
m := map[int]any{}
s := &stats{hidden: m, Shown: m}
logger := log.New(new(bytes.Buffer), "", 0)
text, structured := slog.NewTextHandler(io.Discard, nil), slog.NewJSONHandler(io.Discard, nil)
var stop atomic.Bool
go func() { for i := 0; !stop.Load(); i++ { m[i%300] = i; delete(m, (i+150)%300) } }()`)
	defer n.run("stop.Store(true)")
	for _, reader := range []string{
		`fmt.Sprint(s)`,
		`fmt.Sprintf("%T %p %#v %d", m, m, []any{m}, map[string]any{"a": [1]any{m}})`,
		`fmt.Appendln(nil, reflect.ValueOf(m))`,
		`fmt.Errorf("%w: %v", io.EOF, m)`,
		`logger.Printf("%v", m)`,
		`slog.New(text).With("m", m).Info("", slog.Group("g", "s", s))`,
		`slog.New(structured).Warn("", "s", []*stats{s})`,
		`slog.New(middleware{structured}).Error("", "m", m)`,
		`json.Marshal(map[string]*stats{"s": s})`,
		`json.NewEncoder(io.Discard).Encode(&m)`,
		`gob.NewEncoder(io.Discard).Encode(m)`,
		`reflect.DeepEqual(m, maps.Clone(m))`,
	} {
		n.run(fmt.Sprintf("for range %d { _ = func() bool { %s; return true }() }", turns, reader))
	}
	for range turns / 3 {
		n.run("viz.Show(m); s")
		n.run("[]*struct{ M map[int]any }{{m}}")
		n.try("panic(m)")
	}
}

func TestValueThatContainsItselfIsAnError(t *testing.T) {
	n := newNotebook(t)
	n.run(`
type named map[string]any
func (named) String() string { return "named" }
type ring struct{ Next *ring }
m, own, r := map[string]any{}, named{}, new(ring)
m["m"], own["own"], r.Next = m, own, r`)
	for _, text := range []string{
		`log.Print(m)`, `log.Default().Panicln(m)`, `log.Fatalf("%v", m)`, `slog.Info("", "m", m)`,
		`fmt.Sprintf("%T %v", m, m)`, `fmt.Sprintf("%[1]p %[1]v", m)`, `fmt.Sprintf("%p", [1]any{m})`, `fmt.Append(nil, &m)`,
		`fmt.Sprintf("%#v", own)`, `fmt.Sprintf("%d", own)`, `fmt.Sprint(reflect.ValueOf(m))`, `fmt.Sprintf("", m)`,
		`_, err := xml.Marshal(r); panic(err)`, `panic(gob.NewEncoder(io.Discard).Encode(r))`,
	} {
		if report := n.try(text).report; !strings.Contains(report, "contains itself") {
			t.Errorf("%s gave %q", text, report)
		}
	}
	n.expect(`_, err := json.Marshal(m); fmt.Sprintf("%T %v %t", m, own, err != nil)`, "map[string]interface {} named true")
}

func TestSequentialThatHoldsItselfEndsOnlyTheCell(t *testing.T) {
	n := newNotebook(t)
	n.run("model, x := nn.Sequential(nn.Linear(2, 2)), tensor.Ones(1, 2); model.Layers = append(model.Layers, model);")
	for _, use := range []string{"model.Forward(x)", "nn.Params(model)", "graph.Compile(model.Forward)(x)"} {
		if report := n.try(use).report; !strings.Contains(report, "holds itself") {
			t.Errorf("%s gave %q", use, report)
		}
	}
	// These may succeed or fail, but must return.
	for _, use := range []string{"model", "fmt.Sprint(model)", "%whos", `checkpoint.Save("mem://cyclic", checkpoint.State{"model": model})`, "json.Marshal(model)"} {
		n.try(use)
	}
	n.expect("len(model.Layers)", "2")
}

func TestBadAddressEndsOnlyTheCell(t *testing.T) {
	n := newNotebook(t)
	n.run("p := (*int)(unsafe.Pointer(uintptr(1) << 45))")
	for _, use := range []string{"*p = 1", "fmt.Sprint(unsafe.Slice(p, 3))", "go func() { *p++ }(); select {}"} {
		if report := n.try(use).report; !strings.Contains(report, "invalid memory address") {
			t.Errorf("%s gave %q", use, report)
		}
	}
}

func TestMisusedFinalizerEndsOnlyTheCell(t *testing.T) {
	n := newNotebook(t)
	n.run("import `runtime`; type box struct{ *int }; b, finalized := new(box), make(chan int, 9)")
	for _, arguments := range []string{"nil, nil", "*b, nil", "(*box)(nil), nil", "b, 1", "b, func() {}", "b, func(*int) {}"} {
		if report := n.try("runtime.SetFinalizer(" + arguments + ")").report; !strings.Contains(report, "runtime.SetFinalizer: ") {
			t.Errorf("%s gave %q", arguments, report)
		}
	}
	// The runtime has few goroutines for these calls, which a panic must not end.
	for _, register := range []string{"runtime.SetFinalizer(new(box), func(*box) { f() })", "runtime.AddCleanup(new(box), func(int) { f() }, 0)"} {
		for range max(runtime.GOMAXPROCS(0)/4, 1) + 1 {
			text := "func f() { panic(`late`) }\nfunc() { " + register + " }()\nfor range 500 { runtime.GC(); time.Sleep(10 * time.Millisecond) }"
			if report := n.try(text).report; !strings.Contains(report, "late") {
				t.Fatalf("%s gave %q", register, report)
			}
		}
	}
	n.run("for i := range 2 { runtime.SetFinalizer(b, func(any) error { finalized <- i; return nil }) }; b = nil")
	n.expect("for len(finalized) == 0 { runtime.GC() }; <-finalized", "1")
}

func TestLargeCompiledAllocationEndsOnlyTheCell(t *testing.T) {
	if !inSmallProcess(t) {
		return
	}
	n := newNotebook(t)
	n.run("line, endless := strings.Repeat(`s`, 1<<20), rand.NewChaCha8([32]byte{})")
	for _, text := range []string{
		"strings.Join(slices.Repeat([]string{line}, 600), ``);",
		"bytes.Join(make([][]byte, 600), []byte(line));",
		"io.Copy(new(strings.Builder), endless)",
		"new(bytes.Buffer).ReadFrom(endless)",
		"csv.NewReader(strings.NewReader(strings.Repeat(strings.Repeat(`,`, 999)+`\n`, 30_000))).ReadAll();",
		"tensor.Ones(2600, 2600).Inverse();",
	} {
		if report := n.try(text).report; !strings.Contains(report, "out of memory") {
			t.Errorf("%s gave %q", text, report)
		}
	}
	n.expect(`r := csv.NewReader(strings.NewReader("a,b\nc,d")); r.ReuseRecord = true; r.ReadAll()`, "[[a b] [c d]]")
	n.expect("var b bytes.Buffer; b.ReadFrom(strings.NewReader(`a`)); io.Copy(&b, strings.NewReader(`b`)); strings.Join([]string{b.String(), `c`}, `,`)", "ab,c")
}

// A snapshot must show no difference from its value.
func TestSnapshotsPrintAsCompiled(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	source := `package main
import ("encoding/json"; "errors"; "fmt"; "io"; "log"; "log/slog"; "math"; "os"; "reflect"; "strings"; "sync")
type table map[string]int
type counted map[string]int
func (c counted) String() string { c["calls"]++; return fmt.Sprint(c["calls"]) }
type guarded struct { mu sync.Mutex; n int }
func (g *guarded) MarshalJSON() ([]byte, error) { g.n++; return json.Marshal(g.n) }
type inner struct{ Promoted table }
type outer struct {
	inner
	hidden map[float64]any
	Nil, Empty table
	List []any
	Array [2]table
	Own counted
	Omitted *outer ` + "`json:\"-\"`" + `
}
func main() {
	t := table{"a": 1, "b": 2}
	o := &outer{inner{t}, map[float64]any{math.NaN(): t, 1: counted{}}, nil, table{}, []any{1, t, nil}, [2]table{1: t}, counted{}, nil}
	for _, format := range []string{"%v", "%+v", "%#v", "%d", "%5v", "%T", "%[1]v %[1]T", "%*v", "", "%[2]v"} {
		fmt.Printf(format+"\n", o)
	}
	fmt.Println(o.Own, o.Own, reflect.ValueOf(t), &t, errors.Unwrap(fmt.Errorf("%v %w", t, io.EOF)))
	address := fmt.Sprintf("%#x", reflect.ValueOf(t).Pointer())
	fmt.Println(fmt.Sprintf("%p", t) == address, strings.HasPrefix(fmt.Sprintf("%[1]p %[1]v", t), address))
	o.Omitted = o
	holder := &struct{ T table; G guarded }{T: t}
	for _, value := range []any{o, holder, holder} {
		fmt.Println(json.NewEncoder(os.Stdout).Encode(value))
	}
	log.New(os.Stdout, "p ", 0).Println(t, 1, 2)
	log.New(io.Discard, "", 0).Print(o.Own)
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey { return slog.Attr{} }
		return a
	}}
	for _, h := range []slog.Handler{slog.NewTextHandler(os.Stdout, options), slog.NewJSONHandler(os.Stdout, options)} {
		l := slog.New(h).With("t", t).WithGroup("g")
		l.Debug("hidden", "own", o.Own)
		l.Warn("shown", "err", io.EOF, slog.Group("inner", "list", o.List), "own", o.Own, "odd")
		fmt.Printf("%T\n", slog.New(h).With("t", t).Handler())
	}
}`
	printsAsCompiled(t, "snapshots.go", source, exec.Command(compileProgram(t, source)))
}
