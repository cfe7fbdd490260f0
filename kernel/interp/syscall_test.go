//go:build unix

package interp

import "testing"

func TestCellsMakeSystemCalls(t *testing.T) {
	n := newNotebook(t)
	n.expect(`
var usage syscall.Rusage
syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil && usage.Maxrss > 0`, "true")
	n.expect(`
page, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
page[4095] = 7
last := page[4095]
fmt.Sprint(err, last, syscall.Munmap(page))`, "<nil> 7 <nil>")
}
