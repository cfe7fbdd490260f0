package cpu

import "testing"

// PackedBytes returns the size of the packed copies that are kept.
func PackedBytes() (bytes int) {
	packCache.Lock()
	defer packCache.Unlock()
	eachPacked(func(e *packEntry) { bytes += e.copy.bytes })
	return bytes
}

// LimitPacked empties the cache of packed weights, and limits it until the test ends. It counts the requests for room.
func LimitPacked(t *testing.T, bytes int) (asked *int) {
	usual, asked := packLimit, new(int)
	t.Cleanup(func() { packLimit = usual })
	packLimit = func() int { *asked++; return bytes }
	dropAllPacked()
	return asked
}
