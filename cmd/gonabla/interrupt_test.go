//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestCtrlCEndsARunAndKeepsItsOutput(t *testing.T) {
	const spin = `fmt.Println(6 * 7); for {}`
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"spin.txt":   spin,
		"spin.ipynb": `{"nbformat": 4, "cells": [{"cell_type": "code", "source": "` + spin + `"}]}`,
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, args := range [][]string{{}, {"run", "spin.txt"}, {"run", "spin.ipynb", "-o", "out.ipynb"}} {
		cmd := exec.CommandContext(t.Context(), "gonabla", args...)
		cmd.Stdin = strings.NewReader(spin + "\nos.Exit(0)\n")
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); line != "42\n" || cmd.ProcessState.ExitCode() != 130 {
			t.Errorf("gonabla %v printed %q and ended with %v", args, line, err)
		}
	}
	if saved, _ := os.ReadFile("out.ipynb"); !strings.Contains(string(saved), `"42\n"`) {
		t.Errorf("the interrupted notebook is %s", saved)
	}
}
