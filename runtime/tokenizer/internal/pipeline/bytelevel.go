package pipeline

import (
	"strings"
	"sync"
)

// Byte-level BPE writes each byte as a visible character: itself if it is one in Latin-1, and
// otherwise the next from U+0100 on. A space is "Ġ".
var byteRunes, runeBytes = func() (runes [256]rune, bytes map[rune]byte) {
	next := rune(256)
	bytes = map[rune]byte{}
	for b := range rune(256) {
		if runes[b] = b; b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			runes[b] = next
			next++
		}
		bytes[runes[b]] = byte(b)
	}
	return runes, bytes
}()

func toByteLevel(text string) string {
	var out strings.Builder
	out.Grow(2 * len(text))
	for i := range len(text) {
		out.WriteRune(byteRunes[text[i]])
	}
	return out.String()
}

// fromByteLevel leaves alone a token with any other character, which must be an added one.
func fromByteLevel(token string) string {
	var out strings.Builder
	for _, r := range token {
		b, ok := runeBytes[r]
		if !ok {
			return token
		}
		out.WriteByte(b)
	}
	return out.String()
}

var gpt2Words = sync.OnceValues(func() (pattern, error) {
	return compileRegex(`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`)
})

// byteLevelSettings are in the ByteLevel post-processor and decoder too, where they change no token.
var byteLevelSettings = []string{"add_prefix_space", "trim_offsets", "use_regex"}

func newByteLevel(s Stage) (steps []splitter, err error) {
	c := struct {
		AddPrefixSpace bool `json:"add_prefix_space"`
		UseRegex       bool `json:"use_regex"`
	}{UseRegex: true}
	if err := s.read(&c, "trim_offsets"); err != nil {
		return nil, err
	}
	if c.AddPrefixSpace {
		steps = append(steps, func(words []piece, in piece) []piece {
			return append(words, piece{" " + strings.TrimPrefix(in.text, " "), in.first})
		})
	}
	if c.UseRegex {
		p, err := gpt2Words()
		if err != nil {
			return nil, err
		}
		steps = append(steps, splitBy(p, isolated, false))
	}
	return append(steps, func(words []piece, in piece) []piece { return append(words, piece{toByteLevel(in.text), in.first}) }), nil
}
