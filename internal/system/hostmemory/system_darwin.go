package hostmemory

import "golang.org/x/sys/unix"

// macOS compresses and swaps as it needs to, so what others hold sets no limit.
func systemCapacity() func() capacity {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		bytes = unknown
	}
	return fixedCapacity(int(bytes))
}
