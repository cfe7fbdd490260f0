package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
	"github.com/gonabla/gonabla/runtime/status"
)

const slabBytes = 2 << 20

// maxSlabPiece is the size up to which blocks are cut from slabs, since an allocation
// by the driver costs more than a small op. Tests lower it, to have each buffer's bounds checked.
var maxSlabPiece = 64 << 10

// memory is the allocator's source. The allocator's lock guards it.
type memory struct {
	*queue
	integrated bool
	// reserve is left free: loading a kernel, a graph or more of cuBLAS takes
	// memory too, and the driver cannot ask the allocator for its garbage.
	reserve int
	open    map[int][]*slab // those with pieces left, by the size of a piece
	owners  map[cuda.Address]*slab
}

// A slab is one allocation, in pieces of one size.
type slab struct {
	start cuda.Address
	piece int
	free  []cuda.Address
}

func newMemory(q *queue, gpu cuda.Device) *memory {
	return &memory{queue: q, integrated: gpu.Integrated, reserve: min(gpu.Memory/64, 512<<20), open: map[int][]*slab{}, owners: map[cuda.Address]*slab{}}
}

func (m *memory) Obtain(bytes int) (address cuda.Address, err error) {
	defer status.Catch(&err)
	if bytes > maxSlabPiece {
		return m.allocate(bytes), nil
	}
	piece := powerOfTwo(bytes)
	if len(m.open[piece]) == 0 {
		s := &slab{start: m.allocate(slabBytes), piece: piece}
		for offset := slabBytes - piece; offset >= 0; offset -= piece {
			s.free = append(s.free, s.start+cuda.Address(offset))
		}
		m.open[piece] = append(m.open[piece], s)
	}
	open := m.open[piece]
	s := open[len(open)-1]
	address, s.free = s.free[len(s.free)-1], s.free[:len(s.free)-1]
	if len(s.free) == 0 {
		m.open[piece] = open[:len(open)-1]
	}
	m.owners[address] = s
	return address, nil
}

func (m *memory) Return(address cuda.Address) {
	s := m.owners[address]
	if s == nil {
		m.release(address)
		return
	}
	delete(m.owners, address)
	switch s.free = append(s.free, address); len(s.free) {
	case 1:
		m.open[s.piece] = append(m.open[s.piece], s)
	case slabBytes / s.piece:
		m.open[s.piece] = slices.DeleteFunc(m.open[s.piece], func(other *slab) bool { return other == s })
		m.release(s.start)
	}
}

func (m *memory) available() int {
	if m.integrated { // the driver counts the page cache as used, though the system gives that up on demand
		return max(m.stream.Available(), hostmemory.MeasureAfresh().Free)
	}
	return m.stream.Available()
}

func (m *memory) allocate(bytes int) cuda.Address {
	m.stream.Enter()
	defer m.stream.Leave()
	if m.available()-bytes < m.reserve {
		fail(status.ResourceExhausted, "out of memory")
	}
	return m.stream.Alloc(bytes)
}

func (m *memory) release(address cuda.Address) {
	var err error // a context that fails here fails the next launch too, which reports it
	defer status.Catch(&err)
	m.stream.Enter()
	defer m.stream.Leave()
	m.synchronize()
	m.stream.Free(address)
}
