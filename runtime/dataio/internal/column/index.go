package column

import (
	"hash/maphash"
	"math/bits"
)

// An Index finds texts in a list. It is a hash table with linear probing, a third the size of a Go map.
type Index struct {
	// Firsts has, for each text, the position of the first that equals it.
	Firsts []int32
	texts  []string
	// A slot has the top half of a hash, which spares most comparisons, and a position plus one.
	slots []uint64
}

// NewIndex returns the index of texts, which must not change.
func NewIndex(texts []string) *Index {
	x := &Index{Make[int32](len(texts)), texts, Make[uint64](1 << bits.Len(uint(len(texts)*3/2)))}
	hashes := Make[uint64](len(texts))
	Spans(len(texts), 8, func(from, to int) {
		for i := from; i < to; i++ {
			hashes[i] = maphash.String(textSeed, texts[i])
		}
	})
	for i, hash := range hashes {
		slot := x.slotOf(texts[i], hash)
		if *slot == 0 {
			*slot = hash>>32<<32 | uint64(i+1)
		}
		x.Firsts[i] = int32(*slot) - 1
	}
	return x
}

// Find returns the first position of a text, or -1.
func (x *Index) Find(text string) int {
	return int(int32(*x.slotOf(text, maphash.String(textSeed, text)))) - 1
}

func (x *Index) slotOf(text string, hash uint64) *uint64 {
	for at := hash; ; at++ {
		if slot := &x.slots[at&uint64(len(x.slots)-1)]; *slot == 0 || *slot>>32 == hash>>32 && x.texts[int32(*slot)-1] == text {
			return slot
		}
	}
}
