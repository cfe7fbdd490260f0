//go:build unix && !linux

package cpu

import "syscall"

// pages is memory straight from the system. It lies outside the Go heap, where
// it would make the collector wait for as much garbage again.
type pages struct{}

func (pages) Obtain(bytes int) ([]byte, error) {
	return syscall.Mmap(-1, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
}

func (pages) Return(memory []byte) {
	_ = syscall.Munmap(memory) // if it fails, the pages stay mapped and unused
}
