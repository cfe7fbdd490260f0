// Package workertest starts real worker processes for tests, on loopback. They are
// copies of the test binary, whose TestMain must call [Main] first.
package workertest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Token is that of the workers, and of the test's own process.
const Token = "a token for tests alone"

const variable = "GONABLA_TEST_WORKER"

// Main returns in the test's own process. In a worker's, it serves until the test's has ended.
func Main() {
	os.Setenv("GONABLA_WORKER_TOKEN", Token)
	settings := strings.Fields(os.Getenv(variable))
	if len(settings) == 0 {
		return
	}
	limit, _ := strconv.ParseInt(settings[1], 10, 64)
	alloc.Poison.Store(settings[2] == "true")
	worker, err := cluster.Listen(settings[0], cluster.MemoryLimit(limit))
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("at", worker.Address())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// A Process is a worker, which is killed when its test ends.
type Process struct {
	*os.Process
	Address string

	limit int
	cmd   *exec.Cmd
}

// Start starts a worker with a limit on its memory, in bytes.
func Start(t testing.TB, limit int) *Process {
	t.Helper()
	p := &Process{Address: "127.0.0.1:0", limit: limit}
	p.Restart(t)
	t.Cleanup(p.Kill)
	return p
}

// Restart kills the worker, and starts another at its address.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Kill()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s %d %t", variable, p.Address, p.limit, alloc.Poison.Load())), os.Stderr
	var stdout io.Reader
	if _, err = cmd.StdinPipe(); err == nil {
		stdout, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p.cmd, p.Process = cmd, cmd.Process
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address, ok := strings.CutPrefix(strings.TrimSpace(line), "at ")
	if !ok {
		t.Fatalf("the worker did not start: %s", line)
	}
	p.Address = address
}

// Kill ends the worker with no warning, and waits for that.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.Process.Kill() // it may have died already
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}

// Cluster starts workers, and connects to them until the test ends. It returns them with their CPUs.
func Cluster(t testing.TB, n int, options ...cluster.Option) (workers []*Process, devices []tensor.Device) {
	t.Helper()
	var addresses []string
	for i := range n {
		workers = append(workers, Start(t, 1<<30))
		addresses, devices = append(addresses, workers[i].Address), append(devices, cluster.Device("worker", i, "CPU:0"))
	}
	Connect(t, cluster.Workers(addresses...), options...)
	return workers, devices
}

// Connect connects until the test ends. Unless an option says otherwise, it is patient enough for a loaded machine.
func Connect(t testing.TB, def cluster.ServerDef, options ...cluster.Option) {
	t.Helper()
	if err := cluster.Connect(def, append([]cluster.Option{cluster.Timeout(time.Minute)}, options...)...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Disconnect)
}
