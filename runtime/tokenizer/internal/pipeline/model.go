package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/status"
)

// ModelFile is the "model" of a tokenizer.json. Each type uses some of the fields.
type ModelFile struct {
	Type         string          `json:"type,omitempty"`
	Vocab        json.RawMessage `json:"vocab"`
	Merges       json.RawMessage `json:"merges,omitempty"`
	UnkToken     *string         `json:"unk_token,omitempty"`
	UnkID        *int            `json:"unk_id,omitempty"`
	Prefix       string          `json:"continuing_subword_prefix"`
	Suffix       string          `json:"end_of_word_suffix"`
	LongestWord  *int            `json:"max_input_chars_per_word,omitempty"`
	Dropout      float64         `json:"dropout,omitempty"`
	FuseUnk      bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
}

// UnmarshalJSON refuses a setting that it does not know.
func (m *ModelFile) UnmarshalJSON(data []byte) error {
	type plain ModelFile
	return decodeStrictly(data, (*plain)(m))
}

// kind returns the type, which older files leave to be told from the fields.
func (m *ModelFile) kind() string {
	switch {
	case m.Type != "":
		return m.Type
	case m.Merges != nil:
		return "BPE"
	case m.LongestWord != nil:
		return "WordPiece"
	case m.Vocab[0] == '[':
		return "Unigram"
	}
	return "WordLevel"
}

// A model turns words into ids.
type model interface {
	// encode appends the ids of a word, which is not empty.
	encode(ids []int, word string, s *scratch) []int
}

// scratch is memory that the words of one text use in turn.
type scratch struct {
	bytes   []byte
	symbols []symbol
	queue   mergeQueue
	lattice []latticeNode
}

// A Vocabulary relates tokens to their ids.
type Vocabulary struct {
	// ids has the model's tokens, and addedIDs the added ones.
	ids, addedIDs map[string]int
	// tokens is by id, and has "" where the ids have a gap.
	tokens []string
	added  map[int]AddedToken
}

// ID returns a token's id.
func (v *Vocabulary) ID(token string) (int, bool) {
	id, ok := v.addedIDs[token]
	if !ok {
		id, ok = v.ids[token]
	}
	return id, ok
}

// Token returns the token of an id, or "".
func (v *Vocabulary) Token(id int) string {
	if id < 0 || id >= len(v.tokens) {
		return ""
	}
	return v.tokens[id]
}

// IsSpecial reports whether an id is that of a special token.
func (v *Vocabulary) IsSpecial(id int) bool { return v.added[id].Special }

// Size returns one more than the greatest id.
func (v *Vocabulary) Size() int { return len(v.tokens) }

// maxGap bounds the ids that no token has, so that a small file cannot ask for much memory.
const maxGap = 1 << 20

func (v *Vocabulary) read(data []byte) error {
	if err := json.Unmarshal(data, &v.ids); err != nil {
		return err
	}
	ids := slices.AppendSeq([]int{0}, maps.Values(v.ids))
	if slices.Min(ids) < 0 || slices.Max(ids) > len(v.ids)+maxGap {
		return fmt.Errorf("the ids of the %d tokens run from %d to %d", len(v.ids), slices.Min(ids), slices.Max(ids))
	}
	v.tokens = make([]string, min(slices.Max(ids)+1, len(v.ids)*maxGap))
	for token, id := range v.ids {
		v.tokens[id] = max(v.tokens[id], token)
	}
	return nil
}

func (p *Pipeline) setModel(file *ModelFile) (err error) {
	if len(file.Vocab) == 0 {
		return errors.New("there is no vocabulary")
	}
	switch p.Kind = file.kind(); p.Kind {
	case "Unigram":
		p.model, err = newUnigram(file, &p.Vocabulary)
		return err
	case "BPE", "WordPiece", "WordLevel":
	default:
		return unknown(fmt.Sprintf("the type %q", p.Kind))
	}
	if err := p.read(file.Vocab); err != nil {
		return err
	}
	if p.Kind == "BPE" {
		p.model, err = newBPE(file, p.ids)
		return err
	}
	unk := missing
	if file.UnkToken != nil {
		unk = lookUp(p.ids, *file.UnkToken)
	}
	switch {
	case p.Kind == "WordLevel":
		p.model = wordLevel{p.ids, unk}
	case file.LongestWord == nil:
		return errors.New("WordPiece needs max_input_chars_per_word")
	default:
		longestToken := 0
		for token := range p.ids {
			longestToken = max(longestToken, len(token))
		}
		p.model = &wordPiece{p.ids, unk, file.Prefix, *file.LongestWord, longestToken}
	}
	return nil
}

// missing stands for the id of a token that the vocabulary lacks.
const missing = -1

func lookUp(ids map[string]int, token string) int {
	if id, ok := ids[token]; ok {
		return id
	}
	return missing
}

// orFail returns the id of the token for unknown text. A file may lack one, and be sound for the texts that it is meant for.
func orFail(unk int, text string) int {
	if unk == missing {
		panic(status.Errorf(status.InvalidArgument, "tokenizer", "the vocabulary has neither %.40q nor a token for unknown text", text))
	}
	return unk
}

// byteTokens has the ids of the tokens <0x00> to <0xFF>, which spell what has no other token. It is nil for a model that does not use them.
type byteTokens []int

func newByteTokens(file *ModelFile, ids map[string]int) (tokens byteTokens) {
	for b := 0; file.ByteFallback && b < 256; b++ {
		tokens = append(tokens, lookUp(ids, fmt.Sprintf("<0x%02X>", b)))
	}
	return tokens
}

func (t byteTokens) canSpell(text string) bool {
	return t != nil && !slices.ContainsFunc([]byte(text), func(b byte) bool { return t[b] == missing })
}

// A prefixTable is a trie in the form of a map. It has each token's id, and missing for each other start of a token.
type prefixTable map[string]int

func (t prefixTable) add(token string, id int) {
	t[token] = id
	for end := len(token); end > 0; {
		_, size := utf8.DecodeLastRuneInString(token[:end])
		end -= size
		if _, known := t[token[:end]]; known || end == 0 {
			return
		}
		t[token[:end]] = missing
	}
}

// each yields the length and the id of each token that a text starts with, from the shortest.
func (t prefixTable) each(text string, yield func(length, id int)) {
	for start, r := range text {
		end := start + utf8.RuneLen(r)
		id, known := t[text[:end]]
		if !known {
			return
		}
		if id != missing {
			yield(end, id)
		}
	}
}

// wordLevel has a token for each whole word.
type wordLevel struct {
	ids map[string]int
	unk int
}

func (m wordLevel) encode(ids []int, word string, _ *scratch) []int {
	if id, ok := m.ids[word]; ok {
		return append(ids, id)
	}
	return append(ids, orFail(m.unk, word))
}

// wordPiece takes the longest token that a word starts with, again and again. Those after the first bear a prefix.
type wordPiece struct {
	ids    map[string]int
	unk    int
	prefix string
	// longestWord counts characters, and longestToken bytes.
	longestWord, longestToken int
}

func (m *wordPiece) encode(ids []int, word string, s *scratch) []int {
	before := len(ids)
	if utf8.RuneCountInString(word) > m.longestWord {
		return append(ids, orFail(m.unk, word))
	}
	for rest, prefix := word, ""; rest != ""; prefix = m.prefix {
		s.bytes = append(append(s.bytes[:0], prefix...), rest[:min(len(rest), m.longestToken)]...)
		end := len(s.bytes) - len(prefix)
		for ; end > 0; end-- {
			if end < len(rest) && !utf8.RuneStart(rest[end]) {
				continue
			}
			if id, ok := m.ids[string(s.bytes[:len(prefix)+end])]; ok {
				ids = append(ids, id)
				break
			}
		}
		if end == 0 {
			return append(ids[:before], orFail(m.unk, word))
		}
		rest = rest[end:]
	}
	return ids
}
