package chars

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Graphemes yields the grapheme clusters of a text.
func Graphemes(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		shadow := strings.Map(knownToUniseg, text)
		for start, state := 0, -1; start < len(text); {
			size := 1
			if rest := shadow[start:]; len(rest) > 1 && rest[0]|rest[1] < utf8.RuneSelf && rest[0] != '\r' {
				state = -1
			} else {
				var cluster string
				cluster, _, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
				size = len(cluster)
			}
			if !yield(text[start : start+size]) {
				return
			}
			start += size
		}
	}
}

// knownToUniseg replaces a mark that is newer than uniseg's tables by an older one of the same length.
func knownToUniseg(r rune) rune {
	switch {
	case r < 0x800 || !(joinsPrevious | joinsNext).Has(r):
	case joinsNext.Has(r) && r > 0xffff:
		return 0x110bd
	case joinsPrevious.Has(r) && uniseg.GraphemeClusterCount("a"+string(r)) > 1:
		if r > 0xffff {
			return 0x101fd
		}
		return 0x20d0
	}
	return r
}
