//go:build unix

package parallel_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/workertest"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestAnInterruptEndsTheWaitForAPausedWorker(t *testing.T) {
	workers, remote := workertest.Cluster(t, 2)
	d := parallel.Device(remote...)
	w := tensor.Variable(tensor.Ones(2).To(d))
	opt := optim.SGD([]T{w}, 1)
	step := func() { opt.Minimize(func() T { return w.Sum() }) }
	signal := func(s syscall.Signal) {
		if err := workers[1].Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	for name, f := range map[string]func(){
		"a read": func() { w.Float32s() }, "a collective": func() { parallel.AllReduce(w, parallel.Sum).Float32s() },
		"a step": step, "a compiled step": graph.Compile(step),
	} {
		f()
		tensor.Sync()
		signal(syscall.SIGSTOP)
		task := scope.NewTask()
		time.AfterFunc(50*time.Millisecond, task.Cancel)
		if !interrupted(task, func() {
			for { // the signal may take a while to arrive
				f()
			}
		}) {
			t.Errorf("%s returned", name)
		}
		signal(syscall.SIGCONT)
		tensor.Sync()
		w.Float32s() // which fails unless the components are equal
	}
}
