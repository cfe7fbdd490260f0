package interp

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// harmlessVariables are those whose values a bare %env shows. Outputs are saved with a
// notebook, notebooks are shared, and a secret can have any name, so all others are
// hidden. None that may hold a URL belongs here, since a URL may hold a password.
var harmlessVariables = strings.Fields(`
	HOME HOSTNAME LOGNAME OLDPWD PATH PWD SHELL SHLVL TMPDIR TZ USER
	COLORTERM COLUMNS DISPLAY EDITOR LINES NO_COLOR PAGER TERM TERM_PROGRAM VISUAL
	LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR DYLD_LIBRARY_PATH LD_LIBRARY_PATH
	APPDATA COMSPEC LOCALAPPDATA NUMBER_OF_PROCESSORS OS PATHEXT SYSTEMROOT TEMP TMP USERNAME USERPROFILE
	CGO_ENABLED GOARCH GOBIN GOCACHE GODEBUG GOGC GOMAXPROCS GOMEMLIMIT GOMODCACHE GOOS GOPATH GOROOT GOTOOLCHAIN
	GONABLA_CUDA_PATH GONABLA_DEVICE GONABLA_HISTORY GONABLA_IMAGES GONABLA_MEMORY GONABLA_MPI_LIBRARY GONABLA_SIMD
	CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES OMP_NUM_THREADS
	CONDA_DEFAULT_ENV CONDA_PREFIX PYTHONPATH VIRTUAL_ENV JPY_PARENT_PID JUPYTER_DATA_DIR JUPYTER_PATH JUPYTER_PLATFORM_DIRS
	OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE
	SLURM_ARRAY_TASK_ID SLURM_CPUS_PER_TASK SLURM_JOB_ID SLURM_LOCALID SLURM_NTASKS SLURM_PROCID`)

func environment(_ *execution, argument string) error {
	if argument == "" {
		listEnvironment()
		return nil
	}
	if name, value, sets := syntax.EnvArgument(argument); sets {
		return os.Setenv(name, value)
	}
	value, ok := os.LookupEnv(argument)
	if !ok {
		return fmt.Errorf("%s is not set", argument)
	}
	fmt.Fprintln(display.Stdout(), value)
	return nil
}

func listEnvironment() {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		// Windows spells PATH as Path.
		if value != "" && !slices.Contains(harmlessVariables, strings.ToUpper(name)) {
			value = "<hidden>"
		}
		fmt.Fprintf(display.Stdout(), "%s=%s\n", name, value)
	}
}
