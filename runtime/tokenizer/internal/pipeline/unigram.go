package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// unigram is SentencePiece's model. It takes the tokens whose log probabilities have the greatest sum.
type unigram struct {
	tokens   prefixTable
	scores   []float64
	bytes    byteTokens
	unk      int
	unkScore float64
}

// unkPenalty puts an unknown character that far below the least likely token.
const unkPenalty = 10

func newUnigram(file *ModelFile, v *Vocabulary) (*unigram, error) {
	var entries [][2]any
	decoder := json.NewDecoder(bytes.NewReader(file.Vocab))
	decoder.UseNumber()
	if err := decoder.Decode(&entries); err != nil {
		return nil, err
	}
	m := &unigram{tokens: make(prefixTable, 2*len(entries)), unk: missing, unkScore: math.Inf(1)}
	v.ids = make(map[string]int, len(entries))
	for id, entry := range entries {
		token, isText := entry[0].(string)
		number, isNumber := entry[1].(json.Number)
		if !isText || !isNumber {
			return nil, fmt.Errorf("entry %d of the vocabulary is not a token and a score", id)
		}
		score := parseScore(string(number))
		v.ids[token], v.tokens = id, append(v.tokens, token)
		m.tokens.add(token, id)
		m.scores, m.unkScore = append(m.scores, score), min(m.unkScore, score-unkPenalty)
	}
	if file.UnkID != nil {
		if m.unk = *file.UnkID; m.unk < 0 || m.unk >= len(entries) {
			return nil, fmt.Errorf("unk_id is %d, and there are %d tokens", m.unk, len(entries))
		}
	}
	m.bytes = newByteTokens(file, v.ids)
	return m, nil
}

// parseScore reads a number as the library's JSON parser does, which rounds the digits and then their quotient
// by a power of ten. That may be off in the last bit, and the last bit decides between "-" "--" and "--" "-".
func parseScore(number string) float64 {
	whole, fraction, _ := strings.Cut(number, ".")
	if digits, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
		return float64(digits) / math.Pow10(len(fraction))
	}
	score, _ := strconv.ParseFloat(number, 64)
	return score
}

// A latticeNode is the last token of the best way to reach a place in the word.
type latticeNode struct {
	score      float64
	length, id int32
}

// encode is the Viterbi algorithm.
func (m *unigram) encode(ids []int, word string, s *scratch) []int {
	s.lattice = slices.Grow(s.lattice[:0], len(word)+1)
	best := s.lattice[:len(word)+1]
	clear(best)
	for start, r := range word {
		offer := func(length, id int, score float64) {
			score += best[start].score
			if end := &best[start+length]; end.length == 0 || score > end.score {
				*end = latticeNode{score, int32(length), int32(id)}
			}
		}
		size, known := utf8.RuneLen(r), false
		m.tokens.each(word[start:], func(length, id int) {
			offer(length, id, m.scores[id])
			known = known || length == size
		})
		if !known {
			offer(size, m.unk, m.unkScore)
		}
	}
	before := len(ids)
	for end := len(word); end > 0; {
		id, start := int(best[end].id), end-int(best[end].length)
		if id != m.unk {
			ids, end = append(ids, id), start
			continue
		}
		for start > 0 && int(best[start].id) == m.unk { // unknown text in a row is one token
			start -= int(best[start].length)
		}
		text := word[start:end]
		switch id := lookUp(m.tokens, text); {
		case id != missing:
			ids = append(ids, id)
		case m.bytes.canSpell(text):
			for i := len(text) - 1; i >= 0; i-- {
				ids = append(ids, m.bytes[text[i]])
			}
		default:
			ids = append(ids, orFail(m.unk, text))
		}
		end = start
	}
	slices.Reverse(ids[before:])
	return ids
}
