package command

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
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
	var output string
	cmd := &cobra.Command{
		Use:   "run FILE [-o OUT] [ARGUMENT...]",
		Short: "Run a notebook, a Go program or a cell, with no Jupyter",
		Long: `Run runs FILE: a notebook (.ipynb), a package main program, or any other text as
one cell. The ARGUMENTs are in os.Args.

A notebook runs in its own folder, if that is local, and stops at its first error.
OUT gets it with its outputs, as a notebook or as a web page that needs no other
file. FILE and OUT may be URIs, such as gs://bucket/tour.ipynb.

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
				if args, err = takeOutputFlag(args, &output); err != nil {
					return err
				}
			} else if output != "" {
				return fmt.Errorf("-o is for notebooks, and %s is not an .ipynb file", file)
			}
			if len(args) > 0 && args[0] == "--" {
				args = args[1:]
			}
			setArgs(file, args)
			if mpi.Rank() != 0 {
				output = ""
			}
			return asRank(func() error {
				if isNotebook(file) {
					return runNotebook(cmd.Context(), file, output)
				}
				return runFile(cmd.Context(), file)
			})
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after FILE are its own
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the executed notebook to `OUT`, an .ipynb or .html file")
	return cmd
}

func isNotebook(file string) bool { return strings.EqualFold(filepath.Ext(file), ".ipynb") }

// takeOutputFlag removes -o from a notebook's arguments, up to any "--".
func takeOutputFlag(args []string, output *string) (rest []string, err error) {
	for i := 0; i < len(args); i++ {
		switch name, value, joined := strings.Cut(args[i], "="); {
		case args[i] == "--":
			return append(rest, args[i+1:]...), nil
		case name != "-o" && name != "--output":
			rest = append(rest, args[i])
		case joined:
			*output = value
		case i+1 == len(args):
			return nil, errors.New(name + " needs the name of an .ipynb or .html file")
		default:
			i++
			*output = args[i]
		}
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
