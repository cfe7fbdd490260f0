package mpi

import (
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// shareOfCores returns the threads of one of the ranks on this machine. By default
// mpirun may bind a rank to a single core, however many stay idle, so a binding to
// less than the rank's share is undone.
func shareOfCores(ranks int) int {
	var own, launcherCores unix.CPUSet
	if unix.SchedGetaffinity(0, &own) != nil || unix.SchedGetaffinity(os.Getppid(), &launcherCores) != nil || own == launcherCores {
		return max(runtime.GOMAXPROCS(0)/ranks, 1)
	}
	if share := max(launcherCores.Count()/ranks, 1); share <= own.Count() {
		return min(share, runtime.GOMAXPROCS(0))
	}
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = unix.SchedSetaffinity(id, &launcherCores) // if it is refused, the count below says so
	}
	runtime.SetDefaultGOMAXPROCS()
	return max(runtime.GOMAXPROCS(0)/ranks, 1)
}
