package cpu

import "syscall"

func adviseHugePages(memory []byte) {
	if len(memory) >= 4<<20 {
		_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // only a hint
	}
}
