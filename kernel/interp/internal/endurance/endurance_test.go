package endurance

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/kernel"
)

var (
	cellCount = flag.Int("cells", 600, "how many cells to send")
	seed      = flag.Uint64("seed", 1, "the seed of the choice of cells")
)

// kernelVariable names a connection file, and makes the test's program a kernel.
const kernelVariable = "GONABLA_ENDURANCE_KERNEL"

func TestMain(m *testing.M) {
	if file := os.Getenv(kernelVariable); file == "" {
		m.Run()
	} else if err := kernel.Serve(context.Background(), file); err != nil {
		panic(err)
	}
}

const (
	checkpoints = 10
	// mangledTime is how long a mangled cell may run. Some never end.
	mangledTime = 150 * time.Millisecond
	// Go never frees a type, so a cell that declares new ones costs a little for good.
	// The slack is for the history and the compiled functions, which fill up first.
	heapPerCell, heapSlack = 1 << 10, 16 << 20
	// These are the workers of tensor ops, and connections that are just closing.
	goroutineSlack = 8
)

// A run is a client that chooses what to send.
type run struct {
	*client
	random         *rand.Rand
	mangler        *mangler
	valid, hostile []script
	counts         map[string]int
	cells          int
}

func TestEndurance(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills stacks and races on purpose")
	}
	r := &run{random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{}}
	r.valid, r.hostile = readScripts(t, "valid.txt"), append(readScripts(t, "hostile.txt"), outsized()...)
	r.mangler = newMangler(r.random, r.valid)
	session := map[string]string{}
	for _, s := range readScripts(t, "session.txt") {
		session[s.name] = s.cells[0].code
	}
	r.client = startKernel(t)

	r.run(session["start"])
	outputs, trained := r.run(session["outputs"]), r.run(session["train a twin"])
	first := r.measure(session["measure"], 1<<30)
	t.Logf("%6d cells: %v", 0, first)
	r.tryEverything()

	var middle, last usage
	for i := 1; i <= checkpoints; i++ {
		for r.cells < *cellCount*i/checkpoints {
			r.step()
		}
		r.run(session["release"])
		if got := r.run(session["outputs"]); got != outputs {
			t.Fatalf("after %d cells the model gives\n%s, and at first it gave\n%s", r.cells, got, outputs)
		}
		last = r.measure(session["measure"], first.goroutines+runtime.NumCPU()+goroutineSlack)
		t.Logf("%6d cells: %v", r.cells, last)
		if i == checkpoints/2 {
			middle = last
		}
	}
	t.Log(r.counts)
	if allowed := heapSlack + heapPerCell**cellCount/2; last.heap-middle.heap > allowed {
		t.Errorf("the heap grew by %d bytes in the second half, and may by %d", last.heap-middle.heap, allowed)
	}
	if last.files > middle.files+goroutineSlack {
		t.Errorf("the open files grew from %d to %d in the second half", middle.files, last.files)
	}
	if got := r.run(session["train"]); got != trained || !strings.HasPrefix(got, "learnt true") {
		t.Errorf("training gives\n%s, and a twin at the start gave\n%s", got, trained)
	}
	r.await(control, r.send(control, "shutdown_request", object{}))
	select {
	case <-r.exited:
		if !r.kernel.ProcessState.Success() {
			r.fail("the kernel ended with " + r.kernel.ProcessState.String())
		}
	case <-time.After(patience):
		r.fail("the kernel does not shut down")
	}
}

// tryEverything sends each script and each abuse once, so that no seed misses one.
func (r *run) tryEverything() {
	for _, s := range r.valid {
		r.play("valid", s)
	}
	for _, s := range r.hostile {
		start := time.Now()
		r.play("hostile", s)
		if elapsed := time.Since(start); elapsed > 300*time.Millisecond {
			r.Logf("%.1f s for %s", elapsed.Seconds(), s.name)
		}
	}
	for _, abuse := range abuses {
		abuse(r)
	}
	r.sendOversized()
}

func (r *run) step() {
	switch n := r.random.IntN(100); {
	case n < 30:
		r.play("valid", pick(r.random, r.valid))
	case n < 75:
		r.cells++
		o := r.finish(r.submit(r.mangled()), mangledTime, r.interrupt)
		r.counts["mangled "+o.content.Status+o.content.Ename]++
		if strings.Contains(o.String(), "a fault of") || o.content.Ename == "RequestError" {
			r.Errorf("%s\n%v", r.last, o)
		}
	case n < 85:
		if s := pick(r.random, r.hostile); !s.heavy || r.random.IntN(10) == 0 {
			r.play("hostile", s)
		}
	case n < 97:
		r.askForHelp()
	default:
		r.counts["abuses"]++
		pick(r.random, abuses)(r)
	}
}

func (r *run) mangled() string {
	return r.mangler.mangle(pick(r.random, r.valid).cells[0].text(mangledSuffix))
}

func (r *run) play(sort string, s script) {
	suffix := "V" + strconv.Itoa(r.random.IntN(4))
	for _, c := range s.cells {
		r.cells++
		r.counts[sort]++
		var stop func()
		if c.want == interrupted {
			r.counts["interrupts"]++
			stop = pick(r.random, []func(){r.interrupt, r.signal})
		}
		code := strings.ReplaceAll(c.text(suffix), "¶", strconv.Itoa(r.cells))
		o := r.finish(r.submit(code), time.Duration(r.random.IntN(40))*time.Millisecond, stop)
		if !strings.Contains(o.String(), c.want) || sort == "valid" && o.content.Status != "ok" {
			r.Errorf("%s: want %q, got %.500v", s.name, c.want, o)
		}
	}
}

func (r *run) signal() {
	if r.kernel.Process.Signal(os.Interrupt) != nil { // Windows has none
		r.interrupt()
	}
}

// askForHelp sends an editor's request, which runs nothing, at any place in any text.
func (r *run) askForHelp() {
	r.counts["help"]++
	if r.last = r.mangled(); r.random.IntN(10) == 0 {
		if s := pick(r.random, r.hostile); !s.heavy || r.random.IntN(10) == 0 {
			r.last = s.cells[0].text(mangledSuffix)
		}
	}
	kind := pick(r.random, []string{"complete_request", "inspect_request", "is_complete_request"})
	cursor := r.random.IntN(len(r.last)+10) - 5
	if o := r.finish(r.send(shell, kind, object{"code": r.last, "cursor_pos": cursor}), 0, nil); o.content.Status == "error" {
		r.Errorf("%s at %d of\n%.2000s\n%v", kind, cursor, r.last, o)
	}
}

// A usage is what the kernel holds after a collection.
type usage struct{ heap, mapped, goroutines, files int }

func (u usage) String() string {
	return fmt.Sprintf("live heap %.1f MiB, from the system %d MiB, %d goroutines, %d files", float64(u.heap)/(1<<20), u.mapped>>20, u.goroutines, u.files)
}

// measure waits until the kernel has at most so many goroutines.
func (r *run) measure(code string, goroutines int) (u usage) {
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		_, err := fmt.Sscan(r.run(code), &u.heap, &u.mapped, &u.goroutines, &u.files)
		r.check(err)
		if u.goroutines <= goroutines {
			return u
		}
		if time.Since(start) > patience/4 {
			r.Fatalf("%d goroutines stay:\n%s", u.goroutines, r.run(`pprof.Lookup("goroutine").WriteTo(os.Stdout, 1)`))
		}
	}
}
