package shell

import (
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Command returns the command for a line, with the names of files as its last arguments.
func Command(line string, files ...string) *exec.Cmd {
	command := exec.Command("cmd")
	// cmd does not read the escapes that package exec would add.
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: windowsCommandLine(line, files)}
	return command
}

// A group is a job object, which a process's children join too.
type group windows.Handle

func startGroup(command *exec.Cmd) (group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, os.NewSyscallError("CreateJobObject", err)
	}
	g := group(job)
	command.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED // or a quick child could miss the job
	if err = command.Start(); err == nil {
		if err = g.adopt(command.Process); err == nil {
			return g, nil
		}
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	g.release()
	return 0, err
}

// adopt puts a suspended process in the job, and lets it run.
func (g group) adopt(process *os.Process) (err error) {
	if ended := process.WithHandle(func(handle uintptr) {
		err = windows.AssignProcessToJobObject(windows.Handle(g), windows.Handle(handle))
	}); ended != nil {
		return ended
	}
	if err != nil {
		return os.NewSyscallError("AssignProcessToJobObject", err)
	}
	return os.NewSyscallError("ResumeThread", resume(uint32(process.Pid)))
}

// resume starts the one thread of a new process. Package os keeps no handle of
// it, so it is looked for among the system's.
func resume(pid uint32) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(threads)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil && entry.OwnerProcessID != pid; {
		err = windows.Thread32Next(threads, &entry)
	}
	if err != nil {
		return err
	}
	thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(thread)
	_, err = windows.ResumeThread(thread)
	return err
}

func (g group) kill()    { _ = windows.TerminateJobObject(windows.Handle(g), 1) }
func (g group) release() { _ = windows.CloseHandle(windows.Handle(g)) }
