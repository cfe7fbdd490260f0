//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp"
	"github.com/gonabla/gonabla/runtime/cluster"
)

// startWorker returns the command once it listens, and its address.
func startWorker(t *testing.T, args ...string) (*exec.Cmd, string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "gonabla", append([]string{"worker"}, args...)...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address, ok := strings.CutPrefix(strings.TrimSpace(line), "listening at ")
	if !ok || !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("the worker printed %q", line)
	}
	return cmd, address
}

func TestCellsOutliveTheirWorker(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for timeouts")
	}
	t.Setenv("GONABLA_WORKER_TOKEN", "a token for tests alone")
	t.Cleanup(cluster.Disconnect)
	worker, address := startWorker(t, "--listen", ":0", "--memory", "256")
	engine, ctx := interp.New(), t.Context()
	// run demands that a cell's value, or its error, has the words.
	run := func(text string, words ...string) {
		t.Helper()
		result := engine.Execute(ctx, 1, text)
		got := result.Value[display.Text]
		if result.Err != nil {
			got = fmt.Sprint("error: ", result.Err)
		}
		for _, word := range words {
			if !strings.Contains(got, word) || result.Err != nil && words[0] != "error: " {
				t.Fatalf("%s\ngave %s\nwant %q", text, got, word)
			}
		}
	}
	signal := func(s syscall.Signal) string {
		return fmt.Sprintf("p, _ := os.FindProcess(%d); for i := 0; ; i++ { if i == 5 { p.Signal(syscall.Signal(%d)) }; step() }", worker.Process.Pid, s)
	}
	resume := fmt.Sprintf("p.Signal(syscall.Signal(%d)); ", syscall.SIGCONT)
	const build = `w := tensor.Variable(tensor.Zeros(2).To(remote))
		opt := optim.SGD([]*tensor.Tensor{w}, 0.25)
		step := graph.Compile(func() *tensor.Tensor { return opt.Minimize(func() *tensor.Tensor { return w.Sub(goal).Square().Sum() }) })
		for range 40 { step() }
		w`
	run(`def, remote, goal := cluster.Workers("`+address+`"), cluster.Device("worker", 0, "CPU:0"), tensor.Of([]float32{3, 4})
		connect := func(timeout time.Duration) bool { return cluster.Connect(def, cluster.Timeout(timeout)) == nil }
		connect(time.Minute)`, "true")
	run(build, "3 4", "/job:worker/task:0")
	run(`cluster.PackVariables(w, tensor.Variable(goal.Neg()))`, "COMPOSITE:0", "3 4", "-3 -4")

	var interrupt context.CancelFunc
	ctx, interrupt = context.WithCancel(ctx)
	go func() {
		_, _ = syscall.Wait4(worker.Process.Pid, nil, syscall.WUNTRACED, nil) // until it is paused
		time.Sleep(200 * time.Millisecond)
		interrupt()
	}()
	run(signal(syscall.SIGSTOP), "error: ", "nterrupt")
	ctx = t.Context()
	run(resume+"w", "3 4")

	run("for !connect(2*time.Second) {}; "+signal(syscall.SIGSTOP), "error: ", "/job:worker/task:0", "has not answered")
	run("goal.Sum().Item()", "7")
	run(resume+"connect(time.Minute); for cluster.Tasks()[0].Err != nil { time.Sleep(time.Millisecond) }; w", "3 4")

	run(signal(syscall.SIGKILL), "error: ", "/job:worker/task:0", address)
	_ = worker.Wait() // it was killed
	run("w", "error: ", "/job:worker/task:0")
	definition := t.TempDir() + "/worker.txt"
	if err := os.WriteFile(definition, []byte(cluster.Workers(address).String()+`job_name: "worker"`), 0o600); err != nil {
		t.Fatal(err)
	}
	worker, _ = startWorker(t, "--server-def", definition)
	run("step()", "error: ", "has restarted")
	run(build, "3 4")

	if err := errors.Join(worker.Process.Signal(syscall.SIGTERM), worker.Wait()); err != nil {
		t.Errorf("the worker ended with %v", err)
	}
}
