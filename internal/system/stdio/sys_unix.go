//go:build unix

package stdio

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// newPipe returns a pipe with blocking ends, as standard files have. Those of
// os.Pipe are tied to Go's poller, which wakes a thread for every write and
// cannot follow a redirected descriptor.
func newPipe() (r, w *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), nil
}

// duplicate is dup(2).
func duplicate(file *os.File, name string) (dup *os.File, err error) {
	err = control(file, func(fd uintptr) error {
		copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			dup = os.NewFile(uintptr(copied), name)
		}
		return os.NewSyscallError("dup", err)
	})
	return dup, err
}

// redirect is dup2(2) of target over file, once any write to file has ended. macOS would break such a write
// with EPIPE, and on a standard file Go then exits.
func redirect(file, target *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Write(func(fd uintptr) bool { // holds the file's write lock
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		if err = unix.Dup2(int(target.Fd()), int(fd)); err == nil && int(fd) > unix.Stderr {
			unix.CloseOnExec(int(fd))
		}
		return true
	})
	return cmp.Or(closed, os.NewSyscallError("dup2", err))
}

// awaitReadable reports whether one of the files got data within the timeout.
func awaitReadable(timeout time.Duration, files ...*os.File) bool {
	polled := make([]unix.PollFd, len(files))
	for i, file := range files {
		polled[i] = unix.PollFd{Fd: int32(file.Fd()), Events: unix.POLLIN}
	}
	for {
		if n, err := unix.Poll(polled, int(timeout.Milliseconds())); err != unix.EINTR {
			return n > 0
		}
	}
}

func holdsData(r *os.File) bool { return awaitReadable(0, r) }

// hasUnread is holdsData for a pipe that another goroutine may be reading.
func hasUnread(r *os.File) bool { return holdsData(r) }

// EndReads ends the reads of a terminal that a cell left waiting, which would
// otherwise take the keys that are meant for the prompt.
func EndReads(terminal *os.File) {
	free := make(chan struct{})
	go func() {
		defer close(free)
		awaitReads(terminal)
	}()
	freed := func(timeout time.Duration) bool {
		select {
		case <-free:
			return true
		case <-time.After(timeout):
			return false
		}
	}
	if freed(probeInterval) {
		return
	}
	fd := int(terminal.Fd())
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return
	}
	// A change of settings wakes the readers. Linux then looks at the file's
	// flags again, and the BSDs at the least number of bytes to wait for.
	nonblocking := *settings
	nonblocking.Lflag &^= unix.ICANON
	nonblocking.Cc[unix.VMIN], nonblocking.Cc[unix.VTIME] = 0, 0
	_ = unix.SetNonblock(fd, true)
	_ = unix.IoctlSetTermios(fd, setTermios, &nonblocking)
	freed(time.Second)
	_ = unix.IoctlSetTermios(fd, setTermios, settings)
	_ = unix.SetNonblock(fd, false)
}
