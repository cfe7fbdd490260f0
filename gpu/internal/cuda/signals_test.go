//go:build linux && !nogpu

package cuda_test

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// olderVariable lists folders that each hold an NVRTC of 13.0 or before.
const olderVariable = "GONABLA_OLDER_NVRTC"

// Each NVRTC gets a process of its own, which a failure may kill.
func TestCompilingLeavesSignalsAlone(t *testing.T) {
	if os.Getenv("GONABLA_TEST_AS_CHILD") != "" {
		compileUnderSignals(t)
		return
	}
	if testing.Short() {
		t.Skip("it runs NVRTC")
	}
	inChild := func(t *testing.T, path string) {
		child := exec.Command(os.Args[0], "-test.run=^TestCompilingLeavesSignalsAlone$", "-test.v")
		child.Env = append(os.Environ(), "GONABLA_TEST_AS_CHILD=1", cuda.PathVariable+"="+path)
		output, err := child.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Error(err)
		}
	}
	t.Run("usual", func(t *testing.T) { inChild(t, os.Getenv(cuda.PathVariable)) })
	t.Run("older", func(t *testing.T) {
		folders := filepath.SplitList(os.Getenv(olderVariable))
		if len(folders) == 0 {
			peer.Missing(t, olderVariable+" is not set")
		}
		for _, folder := range folders {
			if found, _ := filepath.Glob(filepath.Join(folder, "lib", "libnvrtc.so.*")); len(found) == 0 {
				t.Fatalf("%s has no NVRTC", folder)
			}
			inChild(t, folder)
		}
	})
}

// dispositions returns each signal's handler and flags.
func dispositions() (all [32][2]uintptr) {
	for number := range all {
		var action [4]uintptr
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0) // 0 is no signal
		all[number] = [2]uintptr(action[:])
	}
	return all
}

func compileUnderSignals(t *testing.T) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM)
	interrupt := func() {
		for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			if err := syscall.Kill(os.Getpid(), number); err != nil {
				t.Fatal(err)
			}
			<-caught
		}
	}
	before := dispositions()
	compiler, err := cuda.LoadCompiler(cuda.Folders(), cuda.NewestMajor)
	if err != nil {
		peer.Missing(t, err.Error())
	}
	t.Logf("NVRTC %d.%d", compiler.Major, compiler.Minor)

	var compiles sync.WaitGroup
	for range 3 {
		compiles.Go(func() { compiler.Compile(`extern "C" __global__ void k(double* x) { *x = lgamma(*x); }`, 80) })
	}
	ended := make(chan struct{})
	go func() {
		compiles.Wait()
		close(ended)
	}()
	for compiling := true; compiling; interrupt() {
		select {
		case <-ended:
			compiling = false
		case <-time.After(time.Millisecond):
		}
	}
	if after := dispositions(); after != before {
		t.Errorf("the handlers and their flags went from\n%x to\n%x", before, after)
	}
}
