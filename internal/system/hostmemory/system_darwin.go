package hostmemory

import "golang.org/x/sys/unix"

// macOS compresses and swaps as it needs to, so what others hold sets no limit.
func systemSupply() func() supply {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		bytes = unknown
	}
	return fixedSupply(int(bytes))
}
