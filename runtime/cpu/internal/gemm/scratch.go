package gemm

import (
	"runtime"
	"sync"
	"unsafe"
)

// scratch is the memory of one running task.
type scratch[T Float] struct {
	a, b, c, sums []T
	// packedFor is the serial number of the product whose slab is in b, or 0.
	packedFor uint64
}

// scratchBytes is enough for either precision.
const scratchBytes = 1 << 20

// The first scratches lie outside Go's heap, where each would let as much garbage gather again.
// A page takes no memory until it is used.
var (
	staticRooms [16][scratchBytes]byte
	staticUse   struct {
		sync.Mutex
		taken [len(staticRooms)]bool
	}
)

// takeScratch returns a scratch for a task of the product with a serial number, or 0.
func (e *engine[T]) takeScratch(product uint64) *scratch[T] {
	if s, ok := e.scratch.Get().(*scratch[T]); ok {
		if s.packedFor != product {
			s.packedFor = 0
		}
		return s
	}
	s := new(scratch[T])
	room := roomFor(s)
	cut := func(n int) []T { // begins on a cache line
		room = room[-uintptr(unsafe.Pointer(&room[0]))%panelBytes:]
		part := room[:n*sizeOf[T]()]
		room = room[len(part):]
		return unsafe.Slice((*T)(unsafe.Pointer(&part[0])), n)
	}
	width := panelCols[T]()
	s.a, s.b = cut(bandRows/stripRows*packedSize[T](stripRows, deepSlab)), cut(slabPanels*packedSize[T](width, deepSlab))
	s.c, s.sums = cut(stripRows*slabPanels*width), cut(stageSize)
	return s
}

// roomFor returns memory that is the scratch's for as long as that is reachable.
func roomFor[T Float](s *scratch[T]) []byte {
	staticUse.Lock()
	defer staticUse.Unlock()
	for i, taken := range staticUse.taken {
		if !taken {
			staticUse.taken[i] = true
			runtime.AddCleanup(s, releaseRoom, i)
			return staticRooms[i][:]
		}
	}
	return make([]byte, scratchBytes)
}

func releaseRoom(i int) {
	staticUse.Lock()
	defer staticUse.Unlock()
	staticUse.taken[i] = false
}
