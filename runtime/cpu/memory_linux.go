package cpu

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// systemMemory returns the bytes that the process can hold. Linux grants more
// than that, and kills the process when it is touched.
func systemMemory() int {
	limit := 1 << 40
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		limit = int(info.Totalram+info.Totalswap) * int(info.Unit)
	}
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path) // absent outside a container
		if bytes, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			limit = min(limit, bytes)
		}
	}
	return limit
}

func adviseHugePages(memory []byte) {
	if len(memory) >= 4<<20 {
		_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // only a hint
	}
}
