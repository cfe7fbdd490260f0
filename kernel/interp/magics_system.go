package interp

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	systemshell "github.com/gonabla/gonabla/internal/system/shell"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// expandHome replaces the ~ that starts a path.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}

func changeFolder(_ *execution, argument string) error {
	if argument == "" {
		argument = "~"
	}
	folder := expandHome(syntax.PathArgument(argument))
	if strings.Contains(folder, "://") {
		scheme, path, err := vfs.Resolve(folder)
		if err != nil || scheme != "" {
			return cmp.Or(err, fmt.Errorf("%s: the working folder must be a local one", folder))
		}
		folder = path
	}
	if err := os.Chdir(folder); err != nil {
		return err
	}
	folder, err := os.Getwd()
	if err == nil {
		fmt.Fprintln(display.Stdout(), folder)
	}
	return err
}

// transfer runs a magic's reading or writing as a cell would: an interrupt ends
// it, and it may call a filesystem that a cell declared.
func (e *Engine) transfer(ctx context.Context, f func() error) Result {
	var err error
	if failure := e.newExecution().run(ctx, func() { err = f() }); failure != nil {
		return Result{Err: failure}
	}
	return magicResult(err)
}

func writeFile(e *Engine, ctx context.Context, cell *syntax.Source, _ int) Result {
	path, appends, text := syntax.WriteFileArguments(cell.Text)
	path, verb := expandHome(path), "wrote"
	result := e.transfer(ctx, func() error {
		if !appends {
			return vfs.WriteFile(path, []byte(text))
		}
		file, err := vfs.Append(path)
		if err != nil {
			return err
		}
		_, err = io.WriteString(file, text)
		return cmp.Or(err, file.Close())
	})
	if appends {
		verb = "appended"
	}
	if result.Err == nil {
		fmt.Fprintf(display.Stdout(), "%s %d bytes to %s\n", verb, len(text), path)
	}
	return result
}

// setFlags is GoNB's %% line, which starts a program there. So the flags get their defaults first.
func setFlags(_ *execution, line string) error {
	flag.Visit(func(f *flag.Flag) { _ = f.Value.Set(f.DefValue) }) // a type of the user's may refuse it
	return machine.ParseFlags(flag.CommandLine, strings.Fields(line))
}

// shell runs a command until it ends or the cell is interrupted. As in a shell, a
// command that fails does not stop what follows.
func shell(run *execution, line string) error {
	command := systemshell.Command(line)
	command.Stdout, command.Stderr = display.Stdout(), os.Stderr
	err := systemshell.Run(command, run.task.Done())
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		warn("%s: %v", line, err)
		return nil
	}
	return err
}
