// Package chars classifies and normalises characters as Hugging Face's tokenizers library does.
//
// Package unicode will not do. The library's parts know several versions of Unicode, from 9 on,
// and Go's changes with its release. A newer accent or punctuation mark would get other tokens
// than those that a model was trained with.
package chars

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// A Class is a set of characters.
type Class uint16

// The low bits of a character's entry hold its general category, and the others its classes.
const (
	categoryMask Class = 1<<5 - 1

	// Control is what BERT removes from a text.
	Control Class = 1 << (iota + 4)
	Punctuation
	// Nonspacing is the accents that BERT strips, and Combining those that StripAccents does.
	Nonspacing
	Combining
	Numeric
	// Word is \w, as the Whitespace pre-tokenizer has it.
	Word
	// joinsPrevious and joinsNext are in one grapheme cluster with that neighbour.
	joinsPrevious
	joinsNext
	// normalizes is the characters that take part in Unicode normalisation.
	normalizes
)

var classes = map[string]Class{
	"Control": Control, "Punctuation": Punctuation, "Nonspacing": Nonspacing, "Combining": Combining,
	"Numeric": Numeric, "Word": Word, "Normalizes": normalizes, "JoinsPrevious": joinsPrevious, "JoinsNext": joinsNext,
}

//go:embed tables.txt
var source string

type tables struct {
	entries    [unicode.MaxRune + 1]Class
	lower      map[rune]rune
	categories []*unicode.RangeTable
	// examples has, for each category, a character that Go puts in it too.
	examples [categoryMask]rune
}

var load = sync.OnceValue(func() *tables {
	t := &tables{lower: map[rune]rune{}, categories: []*unicode.RangeTable{unicode.Cn}}
	for line := range strings.Lines(source) {
		fields := strings.Fields(line)
		class := classes[fields[0]]
		if category := unicode.Categories[fields[0]]; category != nil {
			if !slices.Contains(t.categories, category) {
				t.categories = append(t.categories, category)
			}
			class = Class(len(t.categories) - 1)
		}
		for _, field := range fields[1:] {
			if from, to, isPair := strings.Cut(field, ":"); isPair {
				t.lower[hex(from)] = hex(to)
			} else if class != 0 {
				from, to, _ := strings.Cut(field, "-")
				for r, last := hex(from), max(hex(from), hex(to)); r <= last; r++ {
					t.entries[r] |= class
				}
			}
		}
	}
	for r := unicode.MaxRune; r > 0; r-- { // the last, which a pattern is least likely to name
		if i := t.entries[r] & categoryMask; t.examples[i] == 0 && unicode.Is(t.categories[i], r) {
			t.examples[i] = r
		}
	}
	return t
})

func hex(digits string) rune {
	n, _ := strconv.ParseInt(digits, 16, 32)
	return rune(n)
}

// Has reports whether a character is in the class.
func (c Class) Has(r rune) bool { return load().entries[r]&c != 0 }

// Remove returns a text without the characters of the class.
func (c Class) Remove(text string) string {
	t := load()
	return strings.Map(func(r rune) rune {
		if t.entries[r]&c != 0 {
			return -1
		}
		return r
	}, text)
}

// ForPattern returns a text's characters for a regular expression to match. Where Go and the library
// disagree on a general category, a character of the library's category stands in.
func ForPattern(text string) []rune {
	t, runes := load(), []rune(text)
	for i, r := range runes {
		if category := t.entries[r] & categoryMask; r > unicode.MaxLatin1 && !unicode.Is(t.categories[category], r) {
			runes[i] = t.examples[category]
		}
	}
	return runes
}

// Lower returns a text in lower case.
func Lower(text string) string {
	t := load()
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII {
			return unicode.ToLower(r)
		}
		if lower, ok := t.lower[r]; ok {
			return lower
		}
		return r
	}, strings.ReplaceAll(text, "İ", "i\u0307")) // the one letter that becomes two
}
