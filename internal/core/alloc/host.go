package alloc

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/system/hostmemory"
)

// host is the allocator that shares the machine's memory with the Go heap.
var host atomic.Pointer[Allocator[[]byte]]

// NewHost returns the process's one allocator of the machine's own memory. It is
// thrifty, and it and Go's collector each leave room for the other.
func NewHost(source Source[[]byte]) *Allocator[[]byte] {
	a := New(tracked{source}, hostmemory.Total())
	a.Thrifty, a.onHost = true, true
	host.Store(a)
	hostmemory.LimitHeap()
	return a
}

// tracked is a Source whose memory counts as the process's.
type tracked struct{ Source[[]byte] }

func (t tracked) Obtain(bytes int) ([]byte, error) {
	memory, err := t.Source.Obtain(bytes)
	hostmemory.Track(len(memory))
	return memory, err
}

func (t tracked) Return(memory []byte) {
	t.Source.Return(memory)
	hostmemory.Track(-len(memory))
}

// Reclaim gives the system all garbage, the Go heap's and the host allocator's,
// and returns the usage that is left.
func Reclaim() hostmemory.Usage {
	a := host.Load()
	if a == nil {
		debug.FreeOSMemory()
	} else {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.reclaim()
	}
	return hostmemory.MeasureAfresh()
}

// Reserve makes room for an allocation on the Go heap, or says that there is none.
func Reserve(bytes int) error {
	if hostmemory.Measure().Free-bytes >= hostmemory.Margin() {
		return nil
	}
	if usage := Reclaim(); usage.Free-bytes < hostmemory.Margin()/2 {
		return hostExhausted(bytes, usage)
	}
	return nil
}

func hostExhausted(bytes int, usage hostmemory.Usage) error {
	return fmt.Errorf("out of memory: %d MiB wanted, with %v, of which %d MiB must stay free",
		(bytes-1)>>20+1, usage, hostmemory.Margin()/2>>20)
}

// hostIsTight reports whether a new block would leave less than spare bytes free.
func (a *Allocator[M]) hostIsTight(size, spare int) bool {
	return a.onHost && hostmemory.Measure().Free-size < spare
}
