package pipeline

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
)

// bpe is byte-pair encoding. It starts from a word's characters, and merges neighbours in the order that was learnt.
type bpe struct {
	ids            map[string]int
	merges         map[[2]int32]merge
	prefix, suffix string
	bytes          byteTokens
	unk            int
	// Without hasUnk, an unknown character is dropped. With fuseUnk, a run of them is one token.
	hasUnk, fuseUnk bool
	// wholeWords takes a word that is a token as it is, whatever the merges would make of it.
	wholeWords bool
}

// A merge makes one token of two. The lowest rank goes first.
type merge struct{ rank, id int32 }

func newBPE(file *ModelFile, ids map[string]int) (*bpe, error) {
	if file.Dropout != 0 {
		return nil, unknown("BPE's dropout, which makes the tokens random,")
	}
	pairs, err := readMerges(file.Merges)
	if err != nil {
		return nil, fmt.Errorf("the merges cannot be read: %w", err)
	}
	m := &bpe{
		ids: ids, merges: make(map[[2]int32]merge, len(pairs)), prefix: file.Prefix, suffix: file.Suffix, bytes: newByteTokens(file, ids),
		hasUnk: file.UnkToken != nil, fuseUnk: file.FuseUnk, wholeWords: file.IgnoreMerges,
	}
	if m.hasUnk {
		m.unk = lookUp(ids, *file.UnkToken)
	}
	for rank, pair := range pairs {
		if len(pair) != 2 || len(pair[1]) < len(m.prefix) {
			return nil, fmt.Errorf("the merge %q is not of two tokens", pair)
		}
		left, right, both := lookUp(ids, pair[0]), lookUp(ids, pair[1]), lookUp(ids, pair[0]+pair[1][len(m.prefix):])
		if min(left, right, both) == missing {
			return nil, fmt.Errorf("the merge %q needs a token that the vocabulary lacks", pair)
		}
		m.merges[[2]int32{int32(left), int32(right)}] = merge{int32(rank), int32(both)}
	}
	return m, nil
}

var listOfLists = lazyregexp.New(`^\[\s*\[`)

// readMerges takes pairs, or the older "left right".
func readMerges(data []byte) (pairs [][]string, err error) {
	if listOfLists().Match(data) {
		err = json.Unmarshal(data, &pairs)
		return pairs, err
	}
	var lines []string
	err = json.Unmarshal(data, &lines)
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			pairs = append(pairs, strings.Split(line, " "))
		}
	}
	return pairs, err
}

// A symbol is a token in the linked list of a word. One that has been merged into its left neighbour has the id missing.
type symbol struct{ id, previous, next int32 }

func (m *bpe) encode(ids []int, word string, s *scratch) []int {
	if m.wholeWords {
		if id, ok := m.ids[word]; ok {
			return append(ids, id)
		}
	}
	symbols, queue := m.characters(s.symbols[:0], word), s.queue[:0]
	mergeAt := func(left int32) (merge, bool) {
		if left < 0 || int(symbols[left].next) == len(symbols) {
			return merge{}, false
		}
		found, ok := m.merges[[2]int32{symbols[left].id, symbols[symbols[left].next].id}]
		return found, ok
	}
	offer := func(left int32) {
		if found, ok := mergeAt(left); ok {
			queue.push(candidate{found, left})
		}
	}
	for i := range int32(len(symbols)) {
		offer(i)
	}
	for len(queue) > 0 {
		best := queue.pop()
		if now, ok := mergeAt(best.left); !ok || now.id != best.id { // an earlier merge took one of the two
			continue
		}
		left := &symbols[best.left]
		right := &symbols[left.next]
		left.id, left.next, right.id = best.id, right.next, missing
		if int(left.next) < len(symbols) {
			symbols[left.next].previous = best.left
		}
		offer(left.previous)
		offer(best.left)
	}
	for _, symbol := range symbols {
		if symbol.id != missing {
			ids = append(ids, int(symbol.id))
		}
	}
	s.symbols, s.queue = symbols, queue
	return ids
}

// characters appends the symbols that a word starts as.
func (m *bpe) characters(symbols []symbol, word string) []symbol {
	add := func(id int) {
		n := int32(len(symbols))
		symbols = append(symbols, symbol{int32(id), n - 1, n + 1})
	}
	pending := "" // an unknown character whose token has not been added
	flush := func() {
		if pending != "" {
			add(orFail(m.unk, pending))
			pending = ""
		}
	}
	for start, r := range word {
		end := start + utf8.RuneLen(r)
		token := word[start:end]
		if start > 0 && m.prefix != "" {
			token = m.prefix + token
		}
		if end == len(word) && m.suffix != "" {
			token += m.suffix
		}
		switch id, known := m.ids[token]; {
		case known:
			flush()
			add(id)
		case m.bytes.canSpell(token):
			for i := range len(token) {
				add(m.bytes[token[i]])
			}
		case m.hasUnk:
			if !m.fuseUnk {
				flush()
			}
			pending = token
		}
	}
	flush()
	return symbols
}

// A candidate is a merge of the symbol at left with the next.
type candidate struct {
	merge
	left int32
}

func (c candidate) before(other candidate) bool {
	return c.rank < other.rank || c.rank == other.rank && c.left < other.left
}

// A mergeQueue is a binary heap. container/heap would allocate for each candidate.
type mergeQueue []candidate

func (q *mergeQueue) push(c candidate) {
	heap := append(*q, c)
	for i := len(heap) - 1; i > 0 && heap[i].before(heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
	*q = heap
}

func (q *mergeQueue) pop() candidate {
	heap, last := *q, len(*q)-1
	best := heap[0]
	heap[0], heap = heap[last], heap[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
	*q = heap
	return best
}
