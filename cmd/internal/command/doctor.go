package command

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/kernel/interp"
)

func newDoctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what was found, and how to get what was not",
		Long: `Doctor reports on the Go that built gonabla, JupyterLab, the CPU's vector instructions,
each part of CUDA, and Open MPI. It succeeds whatever is missing.`,
		Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			findings := []finding{goFinding(), jupyterFinding(), simdFinding()}
			for _, part := range gpu.Parts() {
				findings = append(findings, finding{"CUDA " + part.Name, part.Detail, part.Remedy})
			}
			for _, f := range append(findings, mpiFinding()) {
				f.print(cmd.OutOrStdout())
			}
		},
	}
}

// A finding is in order if it needs no remedy.
type finding struct{ name, detail, remedy string }

func (f finding) print(w io.Writer) {
	const line = "%-8s %-12s %s\n"
	if f.remedy == "" {
		fmt.Fprintf(w, line, "ok", f.name, f.detail)
		return
	}
	fmt.Fprintf(w, line, "missing", f.name, f.detail)
	fmt.Fprintf(w, line, "", "", f.remedy)
}

func goFinding() finding {
	if err := interp.Verify(); err != nil {
		cause, remedy, _ := strings.Cut(err.Error(), "\n")
		return finding{"Go", cause, remedy}
	}
	return finding{name: "Go", detail: "built with " + runtime.Version()}
}

func jupyterFinding() finding {
	path, err := exec.LookPath("jupyter-lab")
	if err != nil {
		return finding{"JupyterLab", "jupyter-lab is not on PATH", `Run "pipx install jupyterlab" or "conda install -c conda-forge jupyterlab"`}
	}
	return finding{name: "JupyterLab", detail: path}
}

func simdFinding() finding {
	level := devices.Host.Backend.(interface{ SIMDLevel() string }).SIMDLevel()
	f := finding{name: "SIMD", detail: fmt.Sprintf("%s, on %s with %d threads", level, runtime.GOARCH, runtime.GOMAXPROCS(0))}
	if os.Getenv("GONABLA_SIMD") == "off" {
		f.remedy = "Unset GONABLA_SIMD"
	}
	return f
}
