package pool

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	os.Exit(m.Run())
}

// onEveryThread runs f once on each thread, by holding each task until all have begun.
func onEveryThread(f func(task int)) {
	var begun sync.WaitGroup
	begun.Add(Threads())
	For(Threads(), func(task int) {
		begun.Done()
		begun.Wait()
		f(task)
	})
}

// onWorkers is onEveryThread without the caller, which it tells by its scope.
func onWorkers(f func()) {
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{})
	caller := scope.Current()
	onEveryThread(func(int) {
		if scope.Current() != caller {
			f()
		}
	})
}

func recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

func TestWorkersDoNotInheritScope(t *testing.T) {
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{Handlers: make([]scope.Handler, 1)})
	var withHandler atomic.Int32
	onEveryThread(func(int) { withHandler.Add(int32(len(scope.Current().Handlers))) })
	if got := withHandler.Load(); got != 1 {
		t.Errorf("%d threads see the caller's handler, want the caller alone", got)
	}
}

func TestEveryTaskRunsOnceWhenNestedAndConcurrent(t *testing.T) {
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for round := range 500 {
				outer, inner := round%7, round%5
				counts := make([]int, outer*inner)
				For(outer, func(i int) { For(inner, func(j int) { counts[i*inner+j]++ }) })
				for task, count := range counts {
					if count != 1 {
						t.Errorf("task %d of %d×%d ran %d times", task, outer, inner, count)
					}
				}
			}
		})
	}
	callers.Wait()
}

func TestPanicReachesCaller(t *testing.T) {
	for culprit := range Threads() {
		var ended atomic.Int32
		got := recovered(func() {
			onEveryThread(func(task int) {
				defer ended.Add(1)
				if task == culprit {
					panic(task)
				}
				time.Sleep(2 * spinTime)
			})
		})
		if got != culprit || int(ended.Load()) != Threads() {
			t.Errorf("task %d panicked: recovered %v after %d tasks had ended", culprit, got, ended.Load())
		}
	}
}

func TestWorkersSurviveGoexit(t *testing.T) {
	for range 2 {
		if got := recovered(func() { onWorkers(runtime.Goexit) }); got != errGoexit {
			t.Fatalf("recovered %v, want %v", got, errGoexit)
		}
	}
}

func TestIdleWorkersSleepThroughSingleTasks(t *testing.T) {
	onEveryThread(func(int) {})
	deadline := time.Now().Add(30 * time.Second)
	for _, w := range workers() {
		for !w.asleep.Load() {
			if time.Now().After(deadline) {
				t.Fatal("an idle worker never went to sleep")
			}
			time.Sleep(spinTime)
		}
		For(1, func(int) {
			if !w.asleep.Load() {
				t.Error("a single task woke a worker")
			}
		})
	}
}

func BenchmarkFor(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		For(Threads(), func(int) {})
	}
}
