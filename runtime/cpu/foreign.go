package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A foreign buffer is memory that someone else allocated.
type foreign struct {
	data    unsafe.Pointer
	release func()
}

// The garbage collector does not count foreign memory, so it is shown to Go's pacer. If
// foreignPace bytes of it gather all the same, a collection finds those that can be released.
const foreignPace = 256 << 20

// foreignGrowth is the bytes that have been wrapped, less those released, since such a collection.
var foreignGrowth atomic.Int64

// Wrap returns a buffer over the caller's memory. It calls release once, when
// the buffer is freed or, on a goroutine of its own, after it becomes unreachable.
func (*device) Wrap(data unsafe.Pointer, bytes int, release func()) backend.Buffer {
	if foreignGrowth.Add(int64(bytes)) >= max(foreignPace, 4*int64(bytes)) {
		foreignGrowth.Store(0)
		runtime.GC()
	} else if bytes >= largeBytes {
		alloc.AddPressure(bytes, foreignPace/4)
	}
	b := &foreign{data, sync.OnceFunc(func() {
		if left := foreignGrowth.Add(-int64(bytes)); left < 0 {
			foreignGrowth.CompareAndSwap(left, 0)
		}
		release()
	})}
	runtime.AddCleanup(b, func(release func()) { go release() }, b.release)
	return b
}

// Shared marks the buffer as one that other code may write.
func (*foreign) Shared() {}
