package pipeline

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/tokenizer/internal/chars"
)

// A charsMap is SentencePiece's table of replacements, the "Precompiled" normalizer. Its keys are in
// a double-array trie (the darts-clone format), whose values are offsets of strings that end in a zero byte.
type charsMap struct {
	units        []uint32
	replacements string
}

func newCharsMap(data []byte) (*charsMap, error) {
	damaged := errors.New("the precompiled_charsmap is damaged")
	if len(data) < 4 {
		return nil, damaged
	}
	size, data := int(binary.LittleEndian.Uint32(data)), data[4:]
	if size < 4 || size > len(data) || !utf8.Valid(data[size:]) {
		return nil, damaged
	}
	m := &charsMap{make([]uint32, size/4), string(data[size:])}
	_, err := binary.Decode(data, binary.LittleEndian, m.units)
	return m, err
}

// find returns the replacement for the shortest key that a text starts with.
func (m *charsMap) find(text string) (string, bool) {
	const hasLeaf, isLeaf = 1 << 8, 1 << 31
	offset := func(unit uint32) int { return int(unit >> 10 << (unit & (1 << 9) >> 6)) }
	node := offset(m.units[0])
	for i := 0; i < len(text) && text[i] != 0; i++ {
		if node ^= int(text[i]); node >= len(m.units) || m.units[node]&(isLeaf|0xff) != uint32(text[i]) {
			break
		}
		unit := m.units[node]
		if node ^= offset(unit); unit&hasLeaf != 0 && node < len(m.units) {
			replacement, _, _ := strings.Cut(m.replacements[min(int(m.units[node]&^isLeaf), len(m.replacements)):], "\x00")
			return replacement, utf8.ValidString(replacement)
		}
	}
	return "", false
}

// apply follows the tokenizers library, which differs from SentencePiece: it replaces the whole of
// a grapheme cluster of under six bytes that starts with a key, and each character of any other.
func (m *charsMap) apply(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for cluster := range chars.Graphemes(text) {
		if replacement, ok := m.find(cluster); ok && len(cluster) < 6 {
			out.WriteString(replacement)
			continue
		}
		for i, r := range cluster {
			if replacement, ok := m.find(cluster[i : i+utf8.RuneLen(r)]); ok {
				out.WriteString(replacement)
			} else {
				out.WriteRune(r)
			}
		}
	}
	return out.String()
}
