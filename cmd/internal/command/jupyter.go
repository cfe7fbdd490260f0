package command

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/cmd/internal/notebook"
	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/kernel"
	"github.com/gonabla/gonabla/notebooks"
)

// tourFile is where lab puts the tour, in the current folder.
const tourFile = "gonabla-tour.ipynb"

const noJupyterLab = `JupyterLab was not found on PATH. Any one of these installs it:

    pipx install jupyterlab && pipx inject jupyterlab jupyterlab_widgets
    uv tool install jupyterlab --with jupyterlab_widgets
    pip install jupyterlab jupyterlab_widgets
    conda install -c conda-forge jupyterlab jupyterlab_widgets

Without it, "gonabla" gives a REPL, and "gonabla run FILE.ipynb -o FILE.html" runs a notebook`

func newKernel() *cobra.Command {
	return &cobra.Command{
		Use:   "kernel CONNECTION_FILE",
		Short: "Be the kernel, as Jupyter starts it",
		Long: `Kernel serves Jupyter's protocol at the addresses in CONNECTION_FILE. You need not run
it yourself: use gonabla lab, or gonabla install and then any Jupyter client.`,
		// Some Jupyter programs pass their own arguments on to the kernel.
		Args:               oneFile("Jupyter's connection file; to open a notebook, use gonabla lab", math.MaxInt),
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			setArgs(os.Args[0], nil)
			return kernel.Serve(cmd.Context(), args[0])
		},
	}
}

func newInstall() *cobra.Command {
	var user, sysPrefix bool
	var prefix string
	cmd := &cobra.Command{
		Use:   "install [--user | --sys-prefix | --prefix DIR]",
		Short: "Register the kernel with Jupyter",
		Long: `Install registers this program as the Jupyter kernel "gonabla", for JupyterLab,
VS Code and any other client. Jupyter need not be there yet.`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if sysPrefix {
				if prefix, err = pythonPrefix(); err != nil {
					return err
				}
			}
			dir, err := kernel.Install(prefix)
			if err != nil {
				return fmt.Errorf("cannot register the kernel: %w", err)
			}
			fmt.Println("Registered the kernel gonabla in", dir)
			return nil
		},
	}
	cmd.Flags().BoolVar(&user, "user", false, "for the current user (the default)")
	cmd.Flags().BoolVar(&sysPrefix, "sys-prefix", false, "for the active Python environment")
	cmd.Flags().StringVar(&prefix, "prefix", "", "under `DIR`/share/jupyter")
	cmd.MarkFlagsMutuallyExclusive("user", "sys-prefix", "prefix")
	return cmd
}

func pythonPrefix() (string, error) {
	for _, python := range []string{"python3", "python"} {
		if out, err := exec.Command(python, "-c", "import sys; print(sys.prefix)").Output(); err == nil {
			return strings.TrimSpace(string(out)), nil
		}
	}
	return "", errors.New("--sys-prefix needs python3 or python on PATH; name the environment with --prefix DIR")
}

func newLab() *cobra.Command {
	return &cobra.Command{
		Use:   "lab [FILE] [-- JUPYTER_OPTION...]",
		Short: "Open JupyterLab with the kernel registered",
		Long: `Lab registers the kernel and opens FILE, a notebook or a folder, in JupyterLab.
A notebook that does not exist is made. With no FILE it opens the tour, which it
writes to ` + tourFile + ` unless that is there already.`,
		Example:               "  gonabla lab\n  gonabla lab model.ipynb -- --no-browser --port 9000",
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			files, _ := splitAtDash(cmd, args)
			return cobra.MaximumNArgs(1)(cmd, files)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return lab(splitAtDash(cmd, args)) },
	}
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func lab(files, options []string) error {
	program, err := exec.LookPath("jupyter-lab")
	if err != nil {
		return errors.New(noJupyterLab)
	}
	file, content := tourFile, []byte(notebooks.Tour())
	if len(files) > 0 {
		file = files[0]
		if content, err = notebook.New().JSON(); err != nil {
			return err
		}
	}
	if _, err = os.Stat(file); errors.Is(err, fs.ErrNotExist) && isNotebook(file) {
		err = atomicfile.Write(file, content, 0o666)
	}
	if err != nil {
		return err
	}
	if _, err := kernel.Install(""); err != nil {
		return fmt.Errorf("cannot register the kernel: %w", err)
	}
	return runInForeground(exec.Command(program, append([]string{file}, options...)...))
}

// runInForeground gives a program the terminal, and returns its exit status.
func runInForeground(program *exec.Cmd) error {
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if err := program.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			if s != os.Interrupt { // which the terminal has sent it too
				_ = program.Process.Signal(s) // fails only if it has ended
			}
		}
	}()
	err := program.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitStatus(exit.ExitCode())
	}
	return err
}
