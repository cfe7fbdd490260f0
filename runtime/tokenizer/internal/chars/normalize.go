package chars

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Normalize returns a text in a normal form. Characters that are newer than the library's tables stay as they are.
func Normalize(form norm.Form, text string) string {
	if form.QuickSpanString(text) == len(text) {
		return text
	}
	t := load()
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		known := span(text, func(r rune) bool { return t.entries[r]&normalizes == 0 })
		// The grapheme joiner does not take part, so one in the result is norm's mark of over 30 accents in a row.
		normal := form.String(text[:known])
		if strings.Contains(normal, norm.GraphemeJoiner) {
			normal = normalizeLong(form, text[:known])
		}
		inert := known + span(text[known:], func(r rune) bool { return t.entries[r]&normalizes != 0 })
		out.WriteString(normal)
		out.WriteString(text[known:inert])
		text = text[inert:]
	}
	return out.String()
}

// span returns the length of a text up to the first character that stops it.
func span(text string, stops func(rune) bool) int {
	if i := strings.IndexFunc(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

func combiningClass(r rune) uint8 { return norm.NFD.PropertiesString(string(r)).CCC() }

// normalizeLong is the algorithm of UAX #15 with no limit on the accents of a letter.
func normalizeLong(form norm.Form, text string) string {
	decomposer := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposer = norm.NFKD
	}
	var runes []rune
	for _, r := range text {
		runes = append(runes, []rune(decomposer.String(string(r)))...)
	}
	for start := 0; start < len(runes); start++ {
		end := start
		for end < len(runes) && combiningClass(runes[end]) != 0 {
			end++
		}
		slices.SortStableFunc(runes[start:end], func(a, b rune) int { return cmp.Compare(combiningClass(a), combiningClass(b)) })
		start = end
	}
	if form == decomposer {
		return string(runes)
	}
	composed, starter := runes[:0], -1
	for _, r := range runes {
		if last := len(composed) - 1; starter >= 0 && (last == starter || combiningClass(composed[last]) < combiningClass(r)) {
			if pair := []rune(norm.NFC.String(string([]rune{composed[starter], r}))); len(pair) == 1 {
				composed[starter] = pair[0]
				continue
			}
		}
		if combiningClass(r) == 0 {
			starter = len(composed)
		}
		composed = append(composed, r)
	}
	return string(composed)
}
