package hostmemory

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Linux grants more than this, and kills the process when it is touched.
func total() int {
	limit := unknown
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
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
