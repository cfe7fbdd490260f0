package kernel

import (
	"strings"
	"testing"
)

func TestHistoryForgetsTheOldest(t *testing.T) {
	var h history
	for number := 1; number <= maxEntries+5; number++ {
		h.add(entry{number, "x", "1"})
	}
	want(t, []int{len(h.entries), h.entries[0].number}, "[10000 6]")

	large := strings.Repeat("x", 1<<20)
	for number := range 9 {
		h.add(entry{number, large, ""})
	}
	h.add(entry{9, large + large, "too much"})
	want(t, []int{len(h.entries), h.entries[0].number, h.entries[7].number}, "[8 1 8]")
}
