package cell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/cell/syntax"
)

// pathArgument returns the path that a magic was given, which may be quoted and
// may start with ~.
func pathArgument(argument string) string {
	if unquoted, err := strconv.Unquote(argument); err == nil {
		argument = unquoted
	}
	if home, err := os.UserHomeDir(); err == nil && (argument == "~" || strings.HasPrefix(argument, "~/")) {
		return filepath.Join(home, argument[1:])
	}
	return argument
}

func changeFolder(_ *execution, argument string) error {
	if argument == "" {
		argument = "~"
	}
	if err := os.Chdir(pathArgument(argument)); err != nil {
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
	if i := strings.IndexAny(argument, "= \t"); i >= 0 {
		return os.Setenv(argument[:i], strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(argument[i:]), "=")))
	}
	value, ok := os.LookupEnv(argument)
	if !ok {
		return fmt.Errorf("%s is not set", argument)
	}
	fmt.Println(value)
	return nil
}

func writeFile(_ *Engine, _ context.Context, argument string, body *syntax.Source, _ int) Result {
	mode, verb := os.O_TRUNC, "wrote"
	if rest, ok := strings.CutPrefix(argument, "-a "); ok {
		mode, verb, argument = os.O_APPEND, "appended", strings.TrimSpace(rest)
	}
	// The magic's own line is blank, as is any before it but for comments.
	_, text, _ := strings.Cut(strings.TrimLeft(body.Text, "\r\n"), "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	path := pathArgument(argument)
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
