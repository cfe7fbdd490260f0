package loops

import "strings"

// Words builds a text and counts its words.
func Words() int { return words(300000) }

func words(n int) int {
	var b strings.Builder
	s := uint32(1)
	for range n {
		s = s*1664525 + 1013904223
		b.WriteByte(byte('a' + s>>24%26))
		b.WriteByte(byte('a' + s>>16%26))
		b.WriteByte(' ')
	}
	counts := map[string]int{}
	for _, w := range strings.Fields(b.String()) {
		counts[w]++
	}
	return len(counts)
}
