//go:build linux && !nogpu

package gpu

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
)

// ownMemory returns a source that carves, beside that of GPU:0, and a way to ask what the driver has left.
func ownMemory(t *testing.T) (m *memory, available func() int) {
	StandIn(t)
	d, old := Open(t, "GPU:0").(*device), maxSlabPiece
	maxSlabPiece = usualSlabPiece
	t.Cleanup(func() { maxSlabPiece = old })
	return newMemory(d.queue, d.gpu), func() (bytes int) {
		must(t, d.do(func() { bytes = d.stream.Available() }))
		return bytes
	}
}

func TestSmallBlocksShareAllocations(t *testing.T) {
	m, available := ownMemory(t)
	before, random := available(), rand.New(rand.NewPCG(1, 2))
	var held []cuda.Address
	sizes := map[cuda.Address]int{}
	giveBack := func(n int) {
		random.Shuffle(len(held), func(i, k int) { held[i], held[k] = held[k], held[i] })
		for _, address := range held[:n] {
			m.Return(address)
			delete(sizes, address)
		}
		held = held[n:]
	}
	for range 5 {
		for range 300 {
			bytes := leastBlock + random.IntN(maxSlabPiece>>random.IntN(8))
			address, err := m.Obtain(bytes)
			must(t, err)
			if sizes[address] != 0 || address%256 != 0 {
				t.Fatalf("%#x is in use, or misaligned", address)
			}
			held, sizes[address] = append(held, address), bytes
		}
		starts := slices.Sorted(maps.Keys(sizes))
		for i, start := range starts[1:] {
			if starts[i]+cuda.Address(sizes[starts[i]]) > start {
				t.Fatalf("the blocks at %#x and %#x overlap", starts[i], start)
			}
		}
		giveBack(len(held) / 2)
	}
	if slabs := len(slices.Compact(slices.SortedFunc(maps.Values(m.owners), func(a, b *slab) int { return int(a.start - b.start) }))); slabs > 20 {
		t.Errorf("%d blocks took %d slabs", len(held), slabs)
	}
	if giveBack(len(held)); available() != before {
		t.Errorf("%d bytes were not given back", before-available())
	}
}

func TestAFullDeviceCanStillLoadKernels(t *testing.T) {
	m, _ := ownMemory(t)
	for bytes := 64 << 20; bytes >= 256<<10; {
		if address, err := m.Obtain(bytes); err == nil {
			defer m.Return(address)
		} else {
			bytes /= 2
		}
	}
	source, entry := renumber.source()
	must(t, system.opened["GPU:0"].do(func() { m.stream.Load(append([]byte(source), 0), entry) }))
}

func TestThePageCacheIsFreeMemoryOnAnIntegratedDevice(t *testing.T) {
	s, d := StandIn(t), Open(t, "GPU:0").(*device)
	s.PretendIntegrated(d.gpu.Memory)
	defer s.PretendIntegrated(0)
	gpus, err := system.driver.Devices()
	must(t, err)
	m := newMemory(d.queue, gpus[0])
	address, err := m.Obtain(8 << 20)
	must(t, err)
	m.Return(address)
}
