package interp

import (
	"os/exec"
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
		n.run("for range 60 { _ = func() bool { " + reader + "; return true }() }")
	}
	for range 20 {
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

// A snapshot must show no difference from its value.
func TestSnapshotsPrintAsCompiled(t *testing.T) {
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
