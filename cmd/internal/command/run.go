package command

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/console"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/kernel/interp"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func newRun() *cobra.Command {
	var flags notebookFlags
	cmd := &cobra.Command{
		Use:   "run FILE [-o OUT] [-p NAME VALUE]... [ARGUMENT...]",
		Short: "Run a notebook, a Go program or a cell, with no Jupyter",
		Long: `Run runs FILE: a notebook (.ipynb), a package main program, or any other text as
one cell. The ARGUMENTs are in os.Args.

A notebook runs in its own folder, if that is local, and stops at its first error.
OUT gets it with its outputs, as a notebook or as a web page that needs no other
file. FILE and OUT may be URIs, such as gs://bucket/tour.ipynb. As in papermill,
-p overrides a default in the cell that is tagged parameters.

Under Open MPI's mpirun, every rank runs FILE. Output and OUT come from rank 0,
and errors from any rank, with its number.

The exit status is 1 after an error, 2 after a panic, 130 after Ctrl-C, and
otherwise what os.Exit was given.`,
		Example:               "  gonabla run tour.ipynb -o tour.html\n  gonabla run train.go -epochs 3",
		Args:                  oneFile("a file to run", math.MaxInt),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			file, args := args[0], args[1:]
			if isNotebook(file) {
				if args, err = flags.take(args); err != nil {
					return err
				}
			} else if flags.output != "" {
				return fmt.Errorf("-o is for notebooks, and %s is not an .ipynb file", file)
			} else if flags.parameters != nil {
				return fmt.Errorf("-p is for notebooks, and %s is not an .ipynb file", file)
			}
			if len(args) > 0 && args[0] == "--" {
				args = args[1:]
			}
			setArgs(file, args)
			if mpi.Rank() != 0 {
				flags.output = ""
			}
			return asRank(func() error {
				if isNotebook(file) {
					return runNotebook(cmd.Context(), file, flags)
				}
				return runFile(cmd.Context(), file)
			})
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after FILE are its own
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "write the executed notebook to `OUT`, an .ipynb or .html file")
	cmd.Flags().StringArrayVarP(&flags.parameters, "parameter", "p", nil, "set a variable of the notebook's parameters cell, as `NAME=VALUE`")
	return cmd
}

func isNotebook(file string) bool { return strings.EqualFold(filepath.Ext(file), ".ipynb") }

// notebookFlags are run's own flags, which for a notebook may also follow its name.
type notebookFlags struct {
	output string
	// parameters are each NAME=VALUE.
	parameters []string
}

// take removes the flags from a notebook's arguments, up to any "--".
func (f *notebookFlags) take(args []string) (rest []string, err error) {
	for i := 0; i < len(args); i++ {
		name, value, found := strings.Cut(args[i], "=")
		isOutput := name == "-o" || name == "--output"
		if args[i] == "--" {
			return append(rest, args[i+1:]...), nil
		}
		if !isOutput && name != "-p" && name != "--parameter" {
			rest = append(rest, args[i])
			continue
		}
		if !found && i+1 < len(args) {
			i++
			value, found = args[i], true
		}
		switch {
		case isOutput && !found:
			return nil, errors.New(name + " needs the name of an .ipynb or .html file")
		case isOutput:
			f.output = value
		case !strings.Contains(value, "=") && i+1 < len(args):
			i++
			f.parameters = append(f.parameters, value+"="+args[i])
		default:
			f.parameters = append(f.parameters, value)
		}
	}
	if slices.ContainsFunc(f.parameters, func(p string) bool { return !strings.Contains(p, "=") }) {
		return nil, errors.New("-p needs a name and a value, as in -p rate=0.1")
	}
	return rest, nil
}

// interruptible returns a context that Ctrl-C or SIGTERM cancels. A second
// signal ends the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func runFile(ctx context.Context, file string) error {
	source, err := vfs.ReadFile(file)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	stderr, screen := os.Stderr, console.New(os.Stdout, os.Stderr)
	display.SetSink(screen)
	var result interp.Result
	screen.Cell(func() { result = interp.New().RunFile(ctx, file, string(source)) })
	screen.Show("", result.Value)
	return report(stderr, result.Err)
}

// report prints a cell's failure, and returns the exit status that it calls for.
func report(stderr *os.File, failure *interp.Error) error {
	if failure == nil {
		return nil
	}
	if !isExit(failure) {
		fmt.Fprintln(stderr, strings.Join(failure.Traceback(console.Colour(stderr)), "\n"))
	}
	if failure.Interrupted {
		return exitStatus(interruptedStatus)
	}
	return exitStatus(failure.ExitCode)
}

// isExit reports whether the code called os.Exit, about which a compiled
// program would print nothing.
func isExit(failure *interp.Error) bool { return failure.Name == "Exit" }
