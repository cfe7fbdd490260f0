package cell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/cell/syntax"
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
	if err := os.Chdir(expandHome(syntax.PathArgument(argument))); err != nil {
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

func writeFile(_ *Engine, _ context.Context, cell *syntax.Source, _ int) Result {
	path, appends, text := syntax.WriteFileArguments(cell.Text)
	mode, verb := os.O_TRUNC, "wrote"
	if appends {
		mode, verb = os.O_APPEND, "appended"
	}
	path = expandHome(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return magicResult(err)
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err == nil {
		fmt.Printf("%s %d bytes to %s\n", verb, len(text), path)
	}
	return magicResult(err)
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
