package cluster_test

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(!slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.bench=") }))
	workertest.Main()
	holdTensorsIfAsked()
	os.Exit(m.Run())
}

func on(d tensor.Device, values ...float32) T { return tensor.Of(values).To(d) }

func expect(t *testing.T, got T, want ...float32) {
	t.Helper()
	if values := got.Float32s(); !slices.Equal(values, want) {
		t.Errorf("got %v, want %v", values, want)
	}
}

func expectOn(t *testing.T, d tensor.Device, got T, want ...float32) {
	t.Helper()
	if expect(t, got, want...); got.Device() != d {
		t.Errorf("the result is on %s, want %s", got.Device(), d)
	}
}

func expectError(t *testing.T, err error, code status.Code, words ...string) {
	t.Helper()
	if status.CodeOf(err) != code {
		t.Fatalf("got %v (%v), want %v", status.CodeOf(err), err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(x T) error { return tensor.Try(func() { x.Float32s() }) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("still waiting until %s; the tasks are %+v", what, cluster.Tasks())
		}
	}
}

// expectAllFreed waits until the workers hold nothing of what has been dropped.
func expectAllFreed(t *testing.T) {
	t.Helper()
	tensor.Sync()
	time.Sleep(300 * time.Millisecond) // so that the count is no older than the Sync
	eventually(t, "all is freed", func() bool {
		runtime.GC()
		return !slices.ContainsFunc(cluster.Tasks(), func(task cluster.Task) bool { return task.MemoryInUse > 512 }) // a generator stays
	})
}
