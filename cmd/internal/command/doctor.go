package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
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
		Long: `Doctor reports on the Go that built gonabla, JupyterLab and its widgets, the CPU's vector
instructions, each part of CUDA, and Open MPI. It succeeds whatever is missing.`,
		Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			findings := slices.Concat([]finding{goFinding()}, jupyterFindings(cmd.Context()), []finding{simdFinding()})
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

func jupyterFindings(ctx context.Context) []finding {
	path, err := exec.LookPath("jupyter-lab")
	if err != nil {
		return []finding{{"JupyterLab", "jupyter-lab is not on PATH", `Run "pip install jupyterlab jupyterlab_widgets" or "conda install -c conda-forge jupyterlab jupyterlab_widgets"`}}
	}
	return []finding{{name: "JupyterLab", detail: path}, widgetsFinding(ctx, path)}
}

// widgetsFinding asks a JupyterLab whether it has the extension that draws sliders and other controls.
func widgetsFinding(ctx context.Context, lab string) finding {
	const remedy = `Run "pip install jupyterlab_widgets" in JupyterLab's environment, or "pipx inject jupyterlab jupyterlab_widgets"`
	if target, err := filepath.EvalSymlinks(lab); err == nil { // pipx and uv link it from its environment
		lab = target
	}
	lister := filepath.Join(filepath.Dir(lab), "jupyter-labextension")
	listing, err := exec.CommandContext(ctx, lister, "list").CombinedOutput()
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line) // the name, the version, and "enabled" or "disabled", perhaps in colour
		if len(words) < 3 || words[0] != "@jupyter-widgets/jupyterlab-manager" {
			continue
		}
		if strings.Contains(words[2], "disabled") {
			return finding{"Widgets", "jupyterlab_widgets is disabled", `Run "jupyter labextension enable ` + words[0] + `"`}
		}
		return finding{name: "Widgets", detail: words[0] + " " + words[1]}
	}
	if err != nil {
		return finding{"Widgets", fmt.Sprintf("%s failed: %v", lister, err), remedy}
	}
	return finding{"Widgets", "JupyterLab lacks jupyterlab_widgets, so controls such as viz.Slider are only text", remedy}
}

func simdFinding() finding {
	level := devices.Host.Backend.(interface{ SIMDLevel() string }).SIMDLevel()
	f := finding{name: "SIMD", detail: fmt.Sprintf("%s, on %s with %d threads", level, runtime.GOARCH, runtime.GOMAXPROCS(0))}
	if os.Getenv("GONABLA_SIMD") == "off" {
		f.remedy = "Unset GONABLA_SIMD"
	}
	return f
}
