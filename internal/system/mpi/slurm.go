package mpi

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// stepSize names the number of tasks that one srun started. SLURM_NTASKS will not do:
// it counts those of the allocation, and sbatch and salloc give it to a single shell.
const stepSize = "SLURM_STEP_NUM_TASKS"

func inSlurmStep() bool { return number(stepSize) > 0 }

// slurmLaunch returns the launch of a process that has srun's variables.
func slurmLaunch() launch {
	size := number(stepSize)
	if size == 1 || underLoneShell() {
		return launch{}
	}
	l := rankOf(size, "SLURM_PROCID")
	l.localRank = number("SLURM_LOCALID")
	if cores, tasks := number("SLURM_CPUS_ON_NODE"), os.Getenv("SLURM_GTIDS"); cores > 0 && tasks != "" {
		// Slurm's binding stays as it is, since the other cores may be another job's.
		l.threads = func() int { return min(max(cores/(strings.Count(tasks, ",")+1), 1), runtime.GOMAXPROCS(0)) }
	}
	if !hasPMIxServer() {
		l.obstacle = fmt.Sprintf("srun started %d copies of this program with no way to reach each other, so each would do all the work; "+
			"use srun --mpi=pmix or mpirun for ranks, or srun -n 1 for one process", size)
	}
	return l
}

// underLoneShell detects a process that has the variables of a step of several tasks, yet runs only once.
// For example, "srun -n 4 --pty bash" opens one shell, and what is typed there (or sent from there to
// sbatch) inherits a size of 4. No variable tells the cases apart, so this looks at the task's process.
func underLoneShell() bool {
	task := number("SLURM_TASK_PID")
	if task == os.Getpid() {
		return false
	}
	input, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", task))
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", task))
	return strings.HasPrefix(input, "/dev/pts/") || strings.Contains(string(commandLine), "/slurm_script\x00")
}
