package machine

import "golang.org/x/sys/unix"

// systemSubstitutes covers golang.org/x/sys/unix, which most packages that touch a terminal import.
func systemSubstitutes() map[string]any {
	const prefix = "golang.org/x/sys/unix."
	return map[string]any{
		prefix + "Syscall":           unix.Syscall,
		prefix + "Syscall6":          unix.Syscall6,
		prefix + "RawSyscall":        unix.RawSyscall,
		prefix + "RawSyscall6":       unix.RawSyscall6,
		prefix + "SyscallNoError":    unix.SyscallNoError,
		prefix + "RawSyscallNoError": unix.RawSyscallNoError,
		prefix + "gettimeofday": func(tv *unix.Timeval) unix.Errno {
			errno, _ := unix.Gettimeofday(tv).(unix.Errno) //nolint:errorlint // it is never wrapped
			return errno
		},
		"syscall.prlimit":    unix.Prlimit,
		"runtime.vgetrandom": func([]byte, uint32) (n int, supported bool) { return 0, false },
		"runtime.getAuxv": func() (words []uintptr) {
			pairs, _ := unix.Auxv() // none means that there is none
			for _, pair := range pairs {
				words = append(words, pair[:]...)
			}
			return words
		},
	}
}
