// Package hostmemory says how much memory the process may hold, and how much of
// that is left. A process that runs out is killed, by the system or by the Go
// runtime, so an allocation that cannot fit must be refused before it is tried.
//
// In a container of 1 GiB, [Margin] is 64 MiB. As free memory falls below so many margins:
//
//	2    Go's collector and the tensor allocator reuse garbage rather than grow
//	1    the engine interrupts a cell that is still growing
//	1/2  large allocations are refused
package hostmemory

import (
	"fmt"
	"os"
	"strconv"
	"sync"
)

// Variable names the environment variable that gives the process's memory in MiB.
// It takes the place of all that the system says.
const Variable = "GONABLA_MEMORY"

// unknown is assumed where the system does not say.
const unknown = 1 << 40

// A capacity is an amount of memory, and what all processes together have left of it.
type capacity struct{ total, available int }

var readCapacity = sync.OnceValue(func() func() capacity {
	text := os.Getenv(Variable)
	if text == "" {
		return systemCapacity()
	}
	mebibytes, err := strconv.ParseInt(text, 10, 32)
	if err != nil || mebibytes <= 0 {
		fmt.Fprintf(os.Stderr, "warning: %s=%q is ignored: it must be a number of MiB, such as 4096\n", Variable, text)
		return systemCapacity()
	}
	return fixedCapacity(int(mebibytes) << 20)
})

// fixedCapacity is for memory of which it is not known what other processes hold.
func fixedCapacity(total int) func() capacity {
	return func() capacity { return capacity{total, total} }
}

// Total returns the bytes that the process can hold: the physical memory, on Linux
// and Windows with the swap space, and within the limit of a container or a batch job.
var Total = sync.OnceValue(func() int { return readCapacity()().total })

// Margin returns the bytes that are kept free, for what allocates without asking
// and for the cells that save a user's work.
func Margin() int { return min(max(Total()/16, 32<<20), 512<<20) }
