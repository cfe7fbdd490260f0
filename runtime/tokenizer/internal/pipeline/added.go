package pipeline

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/tokenizer/internal/chars"
)

// An AddedToken is found in a text before the model sees it, and is never split.
type AddedToken struct {
	ID      int    `json:"id"`
	Content string `json:"content"`
	// SingleWord keeps it from matching within a word.
	SingleWord bool `json:"single_word"`
	// LStrip and RStrip make it take the white space on its left and right.
	LStrip bool `json:"lstrip"`
	RStrip bool `json:"rstrip"`
	// Normalized has it sought in the normalised text, and not in the raw one.
	Normalized bool `json:"normalized"`
	Special    bool `json:"special"`
}

// addTokens numbers the tokens as the library does, whatever ids they claim: one that the model
// lacks gets the next id. A token that is listed again takes the later settings.
func (p *Pipeline) addTokens(tokens []AddedToken, splitSpecial bool) {
	p.addedIDs, p.added = map[string]int{}, map[int]AddedToken{}
	next := len(p.ids)
	if p.Kind == "Unigram" { // its list may hold a token twice
		next = len(p.tokens)
	}
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		id, known := p.ID(token.Content)
		if !known {
			id = next
		}
		token.ID, next = id, max(next, id+1)
		token.Special = token.Special || p.IsSpecial(id)
		p.addedIDs[token.Content], p.added[id] = id, token
		for len(p.tokens) <= id {
			p.tokens = append(p.tokens, "")
		}
		p.tokens[id] = token.Content
	}
	p.raw = matcher{patterns: prefixTable{}, tokens: p.added, splitSpecial: splitSpecial}
	p.normalized = matcher{patterns: prefixTable{}, tokens: p.added, splitSpecial: splitSpecial}
	for _, token := range p.Added() {
		if token.Normalized {
			p.tokens[token.ID] = p.normalize(piece{text: token.Content}).text // it decodes as the text that it matches
			p.normalized.add(p.tokens[token.ID], token.ID)
		} else {
			p.raw.add(token.Content, token.ID)
		}
	}
}

// Added returns the added tokens in order of id.
func (v *Vocabulary) Added() []AddedToken {
	return slices.SortedFunc(maps.Values(v.added), func(a, b AddedToken) int { return a.ID - b.ID })
}

// A matcher finds added tokens: the leftmost first, and of those the longest.
type matcher struct {
	firstBytes   [256]bool
	patterns     prefixTable
	tokens       map[int]AddedToken
	splitSpecial bool
}

func (m *matcher) add(pattern string, id int) {
	if pattern != "" && lookUp(m.patterns, pattern) == missing {
		m.firstBytes[pattern[0]] = true
		m.patterns.add(pattern, id)
	}
}

// split reports the added tokens in a text and the pieces between them, in order.
func (m *matcher) split(in piece, found func(id int), between func(piece)) {
	text, done := in.text, 0
	for at := 0; at < len(text) && len(m.patterns) > 0; {
		start, end, id := at, at, missing
		if m.firstBytes[text[at]] {
			m.patterns.each(text[at:], func(length, match int) { end, id = start+length, match })
		}
		if at = max(end, at+1); id == missing {
			continue
		}
		token := m.tokens[id]
		if token.Special && m.splitSpecial || token.SingleWord && withinWord(text, start, end) {
			continue
		}
		if token.LStrip && done < start {
			start = done + len(strings.TrimRightFunc(text[done:start], unicode.IsSpace))
		}
		if token.RStrip {
			end = max(end, done)
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		if token.LStrip && end <= done { // it is white space that the token before has taken
			continue
		}
		if done < start {
			between(in.slice(done, start))
		}
		found(id)
		done = end
	}
	if done < len(text) {
		between(in.slice(done, len(text)))
	}
}

func withinWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return chars.Word.Has(before) || chars.Word.Has(after)
}
