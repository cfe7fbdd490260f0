package cpu

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pages is memory straight from the system. It lies outside the Go heap, where
// it would make the collector wait for as much garbage again.
//
// It asks for huge pages, which spare TLB misses and spread a buffer evenly over the sets
// of the caches. A block that is too small for its own is cut from a shared region.
type pages struct {
	unused []byte // the rest of that region; the allocator's lock guards it
}

const hugePage, regionBytes = 2 << 20, 32 << 20

func (p *pages) Obtain(bytes int) ([]byte, error) {
	if bytes >= 2*hugePage {
		return mapPages(bytes)
	}
	size := (bytes + os.Getpagesize() - 1) &^ (os.Getpagesize() - 1)
	if size > len(p.unused) {
		region, err := mapPages(regionBytes)
		if err != nil {
			return mapPages(bytes)
		}
		p.Return(p.unused)
		skip := int(-uintptr(pointer(region)) % hugePage)
		p.Return(region[:skip])
		p.unused = region[skip:]
	}
	block := p.unused[:bytes:bytes]
	p.unused = p.unused[size:]
	return block, nil
}

func mapPages(bytes int) ([]byte, error) {
	address, err := unix.MmapPtr(-1, 0, nil, uintptr(bytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	memory := unsafe.Slice((*byte)(address), bytes)
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only a hint
	return memory, nil
}

func (*pages) Return(memory []byte) {
	if len(memory) > 0 {
		_ = unix.MunmapPtr(pointer(memory), uintptr(len(memory))) // if it fails, the pages stay mapped and unused
	}
}
