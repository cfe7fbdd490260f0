package hostmemory

import "golang.org/x/sys/unix"

func total() int {
	bytes, _ := unix.SysctlUint64("hw.memsize")
	return int(bytes)
}
