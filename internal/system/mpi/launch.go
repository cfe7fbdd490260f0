// Package mpi calls Open MPI without cgo, for training on several processes (ranks).
//
//	w, err := mpi.Join() // nil if this process runs alone
//	w.Rendezvous(op, mpi.Collective{Activity: "summing"}, func(c mpi.Comm) { mpi.Sum(c, values) })
//
// [Rank] and [LocalRank] only read the environment that mpirun or Slurm's srun has set. The library is
// loaded by [Join], and only if that environment shows other ranks.
package mpi

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A launch is what a launcher has told this process through its environment.
// The zero launch is that of a process that is alone.
type launch struct {
	// several is set if there may be other ranks.
	several bool
	// size is the number of ranks, or 0 if the launcher does not say.
	rank, size int
	// localRank is this rank's number among those on its machine.
	localRank int
	// threads returns this rank's share of the cores. It is nil if that is unknown.
	threads func() int
	// obstacle says why Open MPI cannot reach the other ranks, and what to do, or is "".
	obstacle string
}

var launched = readLaunch()

// Threads must be settled before the first op, which sizes the CPU's pool.
func init() {
	if launched.threads != nil && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(launched.threads())
	}
}

// Rank returns the number that a launcher gave this process, or 0. It loads nothing.
func Rank() int { return launched.rank }

// LocalRank returns the number of this process among the ranks on its machine, or 0.
func LocalRank() int { return launched.localRank }

// readLaunch asks the innermost launcher first: an mpirun in a Slurm job passes
// Slurm's variables on to its ranks, and they describe mpirun's own helpers.
func readLaunch() launch {
	if size := number("OMPI_COMM_WORLD_SIZE"); size > 0 {
		l := rankOf(size, "OMPI_COMM_WORLD_RANK")
		l.localRank = number("OMPI_COMM_WORLD_LOCAL_RANK")
		if neighbours := number("OMPI_COMM_WORLD_LOCAL_SIZE"); neighbours > 0 {
			l.threads = func() int { return shareOfCores(neighbours) }
		}
		return l
	}
	// srun --mpi=pmi2 sets PMI_SIZE too, and is known by its PMI_JOBID.
	if size := number("PMI_SIZE", "MV2_COMM_WORLD_SIZE"); size > 0 && (os.Getenv("PMI_JOBID") == "" || !inSlurmStep()) {
		l := rankOf(size, "PMI_RANK", "MV2_COMM_WORLD_RANK")
		if !hasPMIxServer() {
			l.obstacle = fmt.Sprintf("this is one of %d processes from the launcher of another MPI, such as MPICH or Intel's; start them with Open MPI's mpirun", size)
		}
		return l
	}
	if inSlurmStep() {
		return slurmLaunch()
	}
	if hasPMIxServer() { // which alone knows the size
		return launch{several: true, rank: number("PMIX_RANK")}
	}
	return launch{}
}

func rankOf(size int, rankVariables ...string) launch {
	if size == 1 {
		return launch{}
	}
	return launch{several: true, size: size, rank: number(rankVariables...)}
}

// hasPMIxServer reports whether the launcher speaks PMIx, as Open MPI needs. The
// name of the server's address ends in the protocol's version.
func hasPMIxServer() bool {
	return os.Getenv("PMIX_RANK") != "" &&
		slices.ContainsFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PMIX_SERVER_URI") })
}

// number returns the first of some environment variables that holds a count, or 0.
func number(names ...string) int {
	for _, name := range names {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil && n >= 0 {
			return n
		}
	}
	return 0
}
