package cell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/cell/syntax"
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
		fmt.Println(folder)
	}
	return err
}

func environment(_ *execution, argument string) error {
	if argument == "" {
		// Outputs are saved with a notebook, and notebooks are shared.
		for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
			name, _, _ := strings.Cut(entry, "=")
			isIn := func(word string) bool { return strings.Contains(strings.ToUpper(name), word) }
			if slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, isIn) {
				entry = name + "=<hidden>"
			}
			fmt.Println(entry)
		}
		return nil
	}
	if name, value, sets := syntax.EnvArgument(argument); sets {
		return os.Setenv(name, value)
	}
	value, ok := os.LookupEnv(argument)
	if !ok {
		return fmt.Errorf("%s is not set", argument)
	}
	fmt.Println(value)
	return nil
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
		fmt.Printf("%s %d bytes to %s\n", verb, len(text), path)
	}
	return result
}

// shell runs a command until it ends or the cell is interrupted. As in a shell, a
// command that fails does not stop what follows.
func shell(run *execution, line string) error {
	command := shellCommand(line)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			warn("%s: %v", line, err)
		}
	case <-run.task.Done():
		killShell(command)
	}
	return nil
}
