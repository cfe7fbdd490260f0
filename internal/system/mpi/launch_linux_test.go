package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// launchWith reads a launch from the variables given, and no other launcher's.
func launchWith(t *testing.T, variables string) launch {
	ofLaunchers := regexp.MustCompile(`^(OMPI|PMIX?|MV2|SLURM)_`)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); ofLaunchers.MatchString(name) {
			t.Setenv(name, "") // which restores it afterwards
			os.Unsetenv(name)
		}
	}
	for entry := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return readLaunch()
}

// task starts a process that stands for a Slurm task, and returns the variable that names it.
func task(t *testing.T, name string, stdin *os.File) string {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo; (read line <&3); exit", name)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	cmd.Stdin, cmd.ExtraFiles = stdin, []*os.File{r}
	started, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = started.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		w.Close()
		_ = cmd.Wait()
	})
	return " SLURM_TASK_PID=" + strconv.Itoa(cmd.Process.Pid)
}

// The variables are those that Slurm 22.05 and Open MPI 5 set.
func TestLaunchers(t *testing.T) {
	terminal, prompt, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer prompt.Close()
	const (
		server  = " PMIX_SERVER_URI41=pmix-server.86;tcp4://127.0.0.1:1"
		first   = "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_PTY_PORT=1"
		last    = "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 SLURM_LOCALID=1"
		alone   = "alone"
		usePMIx = "srun --mpi=pmix"
	)
	for _, c := range []struct{ name, variables, want, obstacle string }{
		{"no launcher", "", alone, ""},
		{"mpirun -n 1", "OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0 PMIX_RANK=0" + server, alone, ""},
		{"mpirun in a job", "OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_LOCAL_RANK=2 " + last, "6 of 8, local 2", ""},
		{"MPICH in a job", "PMI_SIZE=8 PMI_RANK=5 " + last, "5 of 8, local 0", "another MPI"},
		{"a stray PMI_RANK", "PMI_RANK=2", alone, ""},
		{"a stray PMIX_RANK", "PMIX_RANK=2", alone, ""},
		{"another PMIx launcher", "PMIX_RANK=2" + server, "2 of 0, local 0", ""},
		{"salloc", "SLURM_NTASKS=4", alone, ""},
		{"salloc's interactive step", "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", alone, ""},
		{"sbatch", "SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_LOCALID=0", alone, ""},
		{"srun", last, "3 of 4, local 1", usePMIx},
		{"srun of a script", first + task(t, "wrapper", nil), "0 of 4, local 0", usePMIx},
		{"srun --mpi=pmi2", last + " PMI_SIZE=4 PMI_RANK=3 PMI_JOBID=3.0", "3 of 4, local 1", usePMIx},
		{"srun --mpi=pmix", last + " PMIX_RANK=3" + server, "3 of 4, local 1", ""},
		{"srun --mpi=pmix -n 1", "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 PMIX_RANK=0" + server, alone, ""},
		{"the prompt of srun --pty", first + " PMIX_RANK=0" + server + task(t, "bash", prompt), alone, ""},
		{"sbatch from that prompt", first + task(t, "/var/spool/job00009/slurm_script", nil), alone, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := launchWith(t, c.variables)
			got := fmt.Sprintf("%d of %d, local %d", l.rank, l.size, l.localRank)
			if !l.several && l.rank == 0 && l.localRank == 0 {
				got = alone
			}
			if got != c.want || !strings.Contains(l.obstacle, c.obstacle) || (l.obstacle == "") != (c.obstacle == "") {
				t.Errorf("got %s with the obstacle %q, want %s with %q", got, l.obstacle, c.want, c.obstacle)
			}
		})
	}
}

func TestSlurmTasksDivideTheStepsCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for cores, want := range map[int]int{2: 1, 12: 4, 48: 8} {
		l := launchWith(t, fmt.Sprint("SLURM_STEP_NUM_TASKS=6 SLURM_PROCID=4 SLURM_GTIDS=3,4,5 SLURM_CPUS_ON_NODE=", cores))
		if got := l.threads(); got != want {
			t.Errorf("one of 3 tasks on %d cores has %d threads, want %d", cores, got, want)
		}
	}
}
