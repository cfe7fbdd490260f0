package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/tokenizer/internal/chars"
)

// A splitter is a pre-tokenizer. It appends the words of a piece, none of them empty.
type splitter func(words []piece, in piece) []piece

func newSplitters(s Stage) ([]splitter, error) {
	spaces := splitBy(eachOf(unicode.IsSpace), removed, false)
	switch s.Type() {
	case "Sequence":
		return sequence(s, "pretokenizers", newSplitters)
	case "ByteLevel":
		return newByteLevel(s)
	case "Metaspace":
		m, err := readMetaspace(s)
		return m.splitters(), err
	case "WhitespaceSplit":
		return []splitter{spaces}, s.read(&struct{}{})
	case "Whitespace":
		return []splitter{spaces, splitBy(eachOf(chars.Word.Has), contiguous, false)}, s.read(&struct{}{})
	case "BertPreTokenizer":
		return []splitter{spaces, splitBy(eachOf(chars.Punctuation.Has), isolated, false)}, s.read(&struct{}{})
	case "Punctuation":
		var c struct{ Behavior behavior }
		err := s.read(&c)
		return []splitter{splitBy(eachOf(chars.Punctuation.Has), c.Behavior, false)}, err
	case "Digits":
		var c struct {
			Individual bool `json:"individual_digits"`
		}
		err, digits := s.read(&c), contiguous
		if c.Individual {
			digits = isolated
		}
		return []splitter{splitBy(eachOf(chars.Numeric.Has), digits, false)}, err
	case "CharDelimiterSplit":
		var c struct{ Delimiter character }
		err := s.read(&c)
		return []splitter{splitBy(eachOf(func(r rune) bool { return r == rune(c.Delimiter) }), removed, false)}, err
	case "Split":
		var c struct {
			Pattern  patternFile
			Behavior behavior
			Invert   bool
		}
		if err := s.read(&c); err != nil {
			return nil, err
		}
		p, err := c.Pattern.compile()
		return []splitter{splitBy(p, c.Behavior, c.Invert)}, err
	}
	if s == nil {
		return nil, nil
	}
	return nil, unknown(fmt.Sprintf("the type %q", s.Type()))
}

// A character is a setting that holds exactly one.
type character rune

func (c *character) UnmarshalText(text []byte) error {
	r, size := utf8.DecodeRune(text)
	if *c = character(r); size == 0 || size < len(text) {
		return fmt.Errorf("%q is not one character", text)
	}
	return nil
}

// A behavior says what becomes of the delimiters in a split.
type behavior int

const (
	isolated behavior = iota
	removed
	contiguous
	mergedWithPrevious
	mergedWithNext
)

var behaviors = map[string]behavior{
	"Isolated": isolated, "Removed": removed, "Contiguous": contiguous, "MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
}

func (b *behavior) UnmarshalText(text []byte) error {
	var known bool
	if *b, known = behaviors[string(text)]; !known {
		return unknown(fmt.Sprintf("the behavior %q", text))
	}
	return nil
}

// joins reports whether two neighbours, each a delimiter or not, belong to one word.
func (b behavior) joins(left, right bool) bool {
	return b == contiguous && left == right || b == mergedWithPrevious && !left && right || b == mergedWithNext && left && !right
}

// splitBy cuts at delimiters, which are a pattern's matches or, with invert, what lies between them.
func splitBy(p pattern, b behavior, invert bool) splitter {
	return func(words []piece, in piece) []piece {
		start, end := 0, 0 // of the word so far
		begun, wasDelimiter := false, false
		finish := func() {
			if start < end && (b != removed || !wasDelimiter) {
				words = append(words, in.slice(start, end))
			}
			start = end
		}
		extend := func(to int, isDelimiter bool) {
			if begun && !b.joins(wasDelimiter, isDelimiter) {
				finish()
			}
			end, begun, wasDelimiter = to, true, isDelimiter
		}
		p(in.text, func(from, to int) {
			if end < from {
				extend(from, invert)
			}
			extend(to, !invert)
		})
		if end < len(in.text) {
			extend(len(in.text), invert)
		}
		finish()
		return words
	}
}

// metaspace writes spaces as a visible mark, "▁", as SentencePiece does.
type metaspace struct {
	Replacement character
	// Prepend says which pieces get a mark in front: "always", "first" or "never".
	Prepend string `json:"prepend_scheme"`
	// AddPrefixSpace is the older form of Prepend.
	AddPrefixSpace bool `json:"add_prefix_space"`
	Split          bool
}

func readMetaspace(s Stage) (metaspace, error) {
	m := metaspace{Prepend: "always", AddPrefixSpace: true, Split: true}
	if err := s.read(&m, "str_rep"); err != nil {
		return m, err
	}
	if !m.AddPrefixSpace {
		m.Prepend = "never"
	}
	switch {
	case m.Replacement == 0:
		return m, errors.New("a Metaspace needs a replacement")
	case m.Prepend != "always" && m.Prepend != "first" && m.Prepend != "never":
		return m, unknown(fmt.Sprintf("the prepend_scheme %q", m.Prepend))
	}
	return m, nil
}

func (m metaspace) splitters() []splitter {
	mark := string(m.Replacement)
	steps := []splitter{func(words []piece, in piece) []piece {
		in.text = strings.ReplaceAll(in.text, " ", mark)
		if (m.Prepend == "always" || m.Prepend == "first" && in.first) && !strings.HasPrefix(in.text, mark) {
			in.text = mark + in.text
		}
		return append(words, in)
	}}
	if m.Split {
		steps = append(steps, splitBy(literal(mark), mergedWithNext, false))
	}
	return steps
}
