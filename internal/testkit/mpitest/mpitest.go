// Package mpitest starts real ranks for tests and benchmarks, on this machine and over shared memory.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// Command returns mpirun for a number of ranks. The arguments are more of its flags,
// and then the program. A job that hangs is ended after some minutes.
func Command(t testing.TB, ranks int, args ...string) *exec.Cmd {
	t.Helper()
	line := slices.Concat(isolation(), []string{
		peer.Program(t, "mpirun"), "-n", strconv.Itoa(ranks), "--oversubscribe",
		"--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "osc", "^ucx", "--mca", "coll", "^ucc",
		"--mca", "mpi_yield_when_idle", "1", // other tests are running too
	})
	if os.Geteuid() == 0 || isolation() != nil {
		line = append(line, "--allow-run-as-root")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, line[0], append(line[1:], args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it ends its ranks
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// isolation returns the words that run a command on a network with only loopback, or nil
// if the system has no such thing. No flag keeps mpirun from listening on every interface.
var isolation = sync.OnceValue(func() []string {
	words := []string{"unshare", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
	if exec.Command(words[0], append(words[1:], "true")...).Run() != nil {
		return nil
	}
	return words
})
