package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
)

// A foreign buffer is memory that someone else allocated.
type foreign struct {
	data    unsafe.Pointer
	release func()
}

// The garbage collector does not count foreign memory, so a collection is started
// after every foreignPace bytes of it, to find the buffers that can be released.
const foreignPace = 256 << 20

var foreignBytes atomic.Int64

// Wrap returns a buffer over the caller's memory. It calls release once, when
// the buffer is freed or, on a goroutine of its own, after it becomes unreachable.
func (*device) Wrap(data unsafe.Pointer, bytes int, release func()) backend.Buffer {
	if foreignBytes.Add(int64(bytes)) >= foreignPace {
		foreignBytes.Store(0)
		runtime.GC()
	}
	b := &foreign{data, sync.OnceFunc(release)}
	runtime.AddCleanup(b, func(release func()) { go release() }, b.release)
	return b
}

// Shared marks the buffer as one that other code may write.
func (*foreign) Shared() {}
