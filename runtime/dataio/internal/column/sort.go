package column

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// Order returns the rows sorted by the columns, the first of which counts most.
// Equal rows keep their order, and missing values come last in either direction.
func Order(rows int, columns []*Column, descending bool) []int32 {
	order, spare := Sequence(rows), makeKeyed(rows)
	for j, c := range slices.Backward(columns) {
		scope.ExitIfCancelled()
		keys, present := c.keys(), moveMissingLast(order, c.missingRows())
		if j < len(columns)-1 || len(present) < rows {
			keys = Gather(keys, present)
		}
		for i := 0; descending && i < len(keys); i++ {
			keys[i] = ^keys[i]
		}
		keyed{keys, present}.sort(spare)
	}
	return order
}

// moveMissingLast partitions rows stably, and returns the part that has values.
func moveMissingLast(rows []int32, isMissing []bool) []int32 {
	if isMissing == nil {
		return rows
	}
	present := rows[:0]
	var missing []int32
	for _, i := range rows {
		if isMissing[i] {
			missing = append(missing, i)
		} else {
			present = append(present, i)
		}
	}
	copy(rows[len(present):], missing)
	return present
}

// keys returns an integer for each row, in the order of the values. The keys of missing values mean nothing.
func (c *Column) keys() []uint64 {
	const sign = 1 << 63
	var numbers []int32
	if c.Type == Text {
		if len(c.Texts) > len(c.Codes) {
			c = c.Compact()
		}
		numbers = rankTexts(c.Texts)
	}
	keys := Make[uint64](c.Len())
	Spans(len(keys), 1, func(from, to int) {
		switch span := keys[from:to]; c.Type {
		case Float:
			for i, v := range c.Floats[from:to] {
				b := math.Float64bits(v + 0) // which turns -0 into 0
				span[i] = b ^ (uint64(int64(b)>>63) | sign)
			}
		case Text:
			for i, code := range c.Codes[from:to] {
				span[i] = uint64(numbers[code])
			}
		default:
			for i, v := range c.Ints[from:to] {
				span[i] = uint64(v) ^ sign
			}
		}
	})
	return keys
}

// keyed is rows, and the key of each.
type keyed struct {
	keys []uint64
	rows []int32
}

func makeKeyed(n int) keyed { return keyed{Make[uint64](n), Make[int32](n)} }

func (s keyed) slice(from, to int) keyed { return keyed{s.keys[from:to], s.rows[from:to]} }

// sort sorts stably, with spare memory of at least the same size. It is a radix sort from the highest bits
// in which the keys differ. So after one pass the parts fit the cache, and each core can take some.
func (s keyed) sort(spare keyed) {
	const fewRows, mostBits = 32, 11
	n := len(s.keys)
	if n <= fewRows {
		s.insertionSort()
		return
	}
	low, high := bounds(s.keys, nil)
	if low == high {
		return
	}
	d := digit{low, max(bits.Len64(high-low)-min(bits.Len(uint(n))-1, mostBits), 0)}
	parts := d.of(high) + 1
	if n >= cachedRows {
		starts := partition(n, parts,
			func(from, to int, counts []int32) { s.slice(from, to).count(d, counts) },
			func(from, to int, starts []int32) { s.slice(from, to).place(d, starts, spare) })
		Each(parts, n/parts, func(k int) { s.finishPart(spare, starts[k], starts[k+1]) })
		return
	}
	var few [257]int32 // which spares the small parts an allocation
	ends := slices.Grow(few[:0], parts+1)[:parts+1]
	s.count(d, ends[1:])
	for k := range parts {
		ends[k+1] += ends[k]
	}
	s.place(d, ends, spare) // which moves each part's start to its end
	copy(s.keys, spare.keys)
	copy(s.rows, spare.rows)
	for k, from := 0, 0; k < parts && d.shift > 0; k++ {
		if to := int(ends[k]); to > from+1 {
			s.slice(from, to).sort(spare)
		}
		from = int(ends[k])
	}
}

// finishPart takes a part back from the spare memory, and sorts it.
func (s keyed) finishPart(spare keyed, from, to int32) {
	s, spare = s.slice(int(from), int(to)), spare.slice(int(from), int(to))
	copy(s.keys, spare.keys)
	copy(s.rows, spare.rows)
	s.sort(spare)
}

// A digit is the highest bits of a key's distance from the least one.
type digit struct {
	low   uint64
	shift int
}

func (d digit) of(key uint64) int { return int((key - d.low) >> (d.shift & 63)) }

func (s keyed) count(d digit, counts []int32) {
	for _, key := range s.keys {
		counts[d.of(key)]++
	}
}

func (s keyed) place(d digit, starts []int32, into keyed) {
	for i, key := range s.keys {
		start := &starts[d.of(key)]
		into.keys[*start], into.rows[*start] = key, s.rows[i]
		*start++
	}
}

type key interface{ int32 | int64 | uint64 }

// bounds returns the least and the greatest of the keys that are not skipped, or zeros.
func bounds[K key](keys []K, skipped []bool) (low, high K) {
	first := 0
	if skipped != nil {
		first = slices.Index(skipped, false)
	}
	if first < 0 || len(keys) == 0 {
		return 0, 0
	}
	low, high = keys[first], keys[first]
	for i, key := range keys {
		if skipped == nil || !skipped[i] {
			low, high = min(low, key), max(high, key)
		}
	}
	return low, high
}

func (s keyed) insertionSort() {
	for i, key := range s.keys {
		row := s.rows[i]
		for ; i > 0 && s.keys[i-1] > key; i-- {
			s.keys[i], s.rows[i] = s.keys[i-1], s.rows[i-1]
		}
		s.keys[i], s.rows[i] = key, row
	}
}

// rankTexts numbers the distinct texts in rising order.
func rankTexts(texts []string) []int32 {
	order, ranks := Sequence(len(texts)), make([]int32, len(texts))
	keyed{Make[uint64](len(texts)), order}.sortTexts(makeKeyed(len(texts)), texts, 0)
	for k := 1; k < len(order); k++ {
		if ranks[order[k]] = ranks[order[k-1]]; texts[order[k]] != texts[order[k-1]] {
			ranks[order[k]]++
		}
	}
	return ranks
}

// sortTexts sorts rows whose texts agree in their first bytes, by eight more bytes at a time.
func (s keyed) sortTexts(spare keyed, texts []string, agreed int) {
	if len(s.rows) < 16 || agreed >= 64 {
		slices.SortFunc(s.rows, func(a, b int32) int { return strings.Compare(texts[a], texts[b]) })
		return
	}
	for k, i := range s.rows {
		var word [8]byte
		copy(word[:], texts[i][min(agreed, len(texts[i])):])
		s.keys[k] = binary.BigEndian.Uint64(word[:])
	}
	s.sort(spare)
	for from, to := 0, 0; from < len(s.rows); from = to {
		for to++; to < len(s.rows) && s.keys[to] == s.keys[from]; to++ {
		}
		if to-from > 1 {
			s.slice(from, to).sortTexts(spare, texts, agreed+8)
		}
	}
}

// Compare orders the values in two rows, neither of which is missing.
func (c *Column) Compare(a, b int) int {
	switch c.Type {
	case Float:
		return cmp.Compare(c.Floats[a], c.Floats[b])
	case Text:
		return strings.Compare(c.Text(a), c.Text(b))
	}
	return cmp.Compare(c.Ints[a], c.Ints[b])
}
