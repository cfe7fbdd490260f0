// Package shell runs a line of text as a command of the system's shell: /bin/sh,
// or cmd on Windows.
package shell

import "os/exec"

// Run runs a command from [Command] until it ends or cancel is closed. Cancelling
// ends it with all the processes that it started, and is no error. A command that
// ends by itself may leave processes running in the background.
func Run(command *exec.Cmd, cancel <-chan struct{}) error {
	processes, err := startGroup(command)
	if err != nil {
		return err
	}
	defer processes.release()
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-cancel:
		processes.kill()
		return nil
	}
}

// windowsCommandLine wraps a line in quotes that /S makes cmd strip. Without /S,
// cmd would strip the line's own first and last quote if it began with one.
func windowsCommandLine(line string, files []string) string {
	for _, file := range files {
		line += ` "` + file + `"` // no name of a file has a quote
	}
	return `cmd /S /C "` + line + `"`
}
