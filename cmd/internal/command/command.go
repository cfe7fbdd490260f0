// Package command is gonabla's command line. It is apart from cmd/gonabla so
// that the programs that gonabla build writes can have it too.
package command

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/repl"
	_ "github.com/gonabla/gonabla/runtime/vfs/gcs" // gs:// is built in
	_ "github.com/gonabla/gonabla/runtime/vfs/hf"  // and hf://
	_ "github.com/gonabla/gonabla/runtime/vfs/web" // and http(s)://
)

// Exit statuses, besides those that cells give.
const (
	failedStatus      = 1
	usageStatus       = 2
	interruptedStatus = 130
)

// An exitStatus ends a command that has nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command that os.Args names, and exits.
func Main() {
	stderr := os.Stderr
	root := newRoot()
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	status, isStatus := errors.AsType[exitStatus](err)
	switch {
	case err == nil, isStatus:
	case started:
		fmt.Fprintln(stderr, "gonabla:", err)
		status = failedStatus
	default:
		fmt.Fprintf(stderr, "gonabla: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		status = usageStatus
	}
	os.Exit(int(status))
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	cobra.MousetrapHelpText = "" // a double click on Windows opens the REPL
	root := &cobra.Command{
		Use:   "gonabla",
		Short: "Go notebooks with tensors and gradients",
		Long: `gonabla runs Go cells with tensors and gradients: in Jupyter, at a prompt, or from a file.

With no command it starts the REPL, where %help lists the magics. Piped input is read
as if it were typed. For a tour in JupyterLab, run gonabla lab.

GONABLA_DEVICE chooses where tensors go, such as GPU:0 or auto.`,
		Version:       fmt.Sprintf("%s (%s %s/%s)", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := repl.Run(cmd.Context())
			if err != nil {
				return err
			}
			return exitStatus(status)
		},
	}
	root.AddCommand(newLab(), newRun(), newExport(), newDashboard(), newInstall(), newKernel(), newBuild(), newWorker(), newDoctor())
	return root
}

// oneFile accepts the name of a file, and then at most extra other arguments.
func oneFile(what string, extra int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		case len(args)-1 > extra:
			return fmt.Errorf("%s takes one file, and was also given %q", cmd.Name(), args[1])
		}
		return nil
	}
}

// setArgs gives cells the command line of a program of their own.
func setArgs(name string, args []string) {
	os.Args = append([]string{name}, args...)
	flag.CommandLine.Init(name, flag.CommandLine.ErrorHandling())
}
