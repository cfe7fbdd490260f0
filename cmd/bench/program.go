package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gonabla/gonabla/kernel/interp"
)

// programText exports cells as gonabla export does.
func programText(texts ...string) (string, error) {
	var cells []interp.Cell
	for _, text := range texts {
		cells = append(cells, interp.Cell{Text: text})
	}
	return interp.Export(context.Background(), cells)
}

// buildProgram compiles cells in the module of the working folder. The caller removes the program when it is done.
func buildProgram(texts ...string) (path string, remove func(), err error) {
	text, err := programText(texts...)
	if err != nil {
		return "", nil, err
	}
	folder, err := os.MkdirTemp("", "bench")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(folder) } // it is only a temporary folder
	file, path := filepath.Join(folder, "main.go"), filepath.Join(folder, "program.exe")
	if err = os.WriteFile(file, []byte(text), 0o600); err == nil {
		if output, failure := exec.Command("go", "build", "-o", path, file).CombinedOutput(); failure != nil {
			err = fmt.Errorf("go build: %w\n%s", failure, output)
		}
	}
	if err != nil {
		remove()
		return "", nil, err
	}
	return path, remove, nil
}

// ourSide returns the command that times a workload: from a cell or, with -program, from a compiled program.
func ourSide(name string) (command *exec.Cmd, remove func(), err error) {
	if command = ourCommand(name); !*program {
		return command, func() {}, nil
	}
	s, err := sourceOf(name)
	if err != nil {
		return nil, nil, err
	}
	path, remove, err := buildProgram(s.sizes, s.setup, fmt.Sprintf(timingCell, s.statement))
	command.Args = []string{path}
	return command, remove, err
}
