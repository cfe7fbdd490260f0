// Package mpi calls Open MPI without cgo. The library is loaded only in a process
// that mpirun started beside others.
package mpi

import (
	"os"
	"runtime"
	"strconv"
)

// Threads must be settled before the first op, which sizes the CPU's pool.
func init() {
	if neighbours := number("OMPI_COMM_WORLD_LOCAL_SIZE"); neighbours > 0 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(shareOfCores(neighbours))
	}
}

// Rank returns the number that a launcher gave this process, or 0. It loads nothing.
func Rank() int {
	return max(number("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"), 0)
}

// LocalRank returns the number of this process among the ranks on its machine, or 0.
func LocalRank() int { return max(number("OMPI_COMM_WORLD_LOCAL_RANK"), 0) }

// Launched reports whether this process may be one of several that an MPI launcher started.
func Launched() bool {
	size := launchedSize()
	return size > 1 || size < 0 && number("PMIX_RANK") >= 0 // a bare PMIx launcher gives no size
}

// launchedSize returns the number of ranks by the launcher's word, or -1.
func launchedSize() int { return number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE") }

// launcherFits reports whether Open MPI can talk to the launcher, as it can to its
// own mpirun and to others that speak PMIx.
func launcherFits() bool { return number("OMPI_COMM_WORLD_SIZE", "PMIX_RANK") >= 0 }

// number returns the first of some environment variables that holds one, or -1.
func number(names ...string) int {
	for _, name := range names {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
			return n
		}
	}
	return -1
}
