// Package texts cuts text between its characters.
package texts

import "unicode/utf8"

// Shorten returns a text of at most so many characters, of which the last is "…" if any were left out.
func Shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > max(most, 1) {
		return string(runes[:max(most-1, 0)]) + "…"
	}
	return text
}

// WholeLength returns the length of a text without a last character that lacks some of its bytes.
func WholeLength[T string | []byte](text T) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune([]byte(text[i:])) {
			return i
		}
	}
	return len(text)
}
