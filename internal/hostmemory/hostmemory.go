// Package hostmemory says how much memory the machine has. The Go runtime ends
// the process when an allocation fails, so one that cannot fit must be refused
// before it is tried.
package hostmemory

import "sync"

// unknown is assumed where the system does not say.
const unknown = 1 << 40

// Total returns the bytes that the process can hold: the physical memory, on
// Linux with the swap space and within the container's limit.
var Total = sync.OnceValue(func() int {
	if bytes := total(); bytes > 0 {
		return bytes
	}
	return unknown
})
