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

// fewRows is how many rows are quicker to sort by comparisons than by radix.
const fewRows = 192

// Order returns the rows sorted by the columns, the first of which counts most.
// Equal rows keep their order, and missing values come last in either direction.
func Order(rows int, columns []*Column, descending bool) []int32 {
	order := Sequence(rows)
	for _, c := range slices.Backward(columns) {
		scope.ExitIfCancelled()
		keys := c.keys(true)
		if descending {
			for i, key := range keys {
				keys[i] = ^key
			}
		}
		sortRows(c.moveMissingLast(order), keys)
	}
	return order
}

// moveMissingLast partitions rows stably, and returns the part that has values.
func (c *Column) moveMissingLast(rows []int32) []int32 {
	present := rows[:0]
	var missing []int32
	for _, i := range rows {
		if c.IsMissing(int(i)) {
			missing = append(missing, i)
		} else {
			present = append(present, i)
		}
	}
	copy(rows[len(present):], missing)
	return present
}

// keys returns an integer for each row, which is equal where the values are, and if ordered is set
// is also in their order. The keys of missing values mean nothing.
func (c *Column) keys(ordered bool) []uint64 {
	const sign = 1 << 63
	keys := make([]uint64, c.Len())
	switch c.Type {
	case Float:
		for i, v := range c.Floats {
			b := math.Float64bits(v + 0) // which turns -0 into 0
			keys[i] = b ^ (uint64(int64(b)>>63) | sign)
		}
	case Text:
		if len(c.Texts) > len(c.Codes) {
			c = c.Compact()
		}
		number := numberTexts
		if ordered {
			number = rankTexts
		}
		numbers := number(c.Texts)
		for i, code := range c.Codes {
			keys[i] = uint64(numbers[code])
		}
	default:
		for i, v := range c.Ints {
			keys[i] = uint64(v) ^ sign
		}
	}
	return keys
}

// sortRows sorts rows stably by their keys. It is a radix sort of the 32 highest bits
// in which the keys differ, which then sorts each run of ties by the remaining bits.
func sortRows(rows []int32, keys []uint64) {
	if len(rows) < fewRows {
		slices.SortStableFunc(rows, func(a, b int32) int { return cmp.Compare(keys[a], keys[b]) })
		return
	}
	packed := make([]uint64, len(rows))
	for k, i := range rows {
		packed[k] = keys[i]
	}
	low := slices.Min(packed)
	width := bits.Len64(slices.Max(packed) - low)
	if width == 0 {
		return
	}
	dropped := max(width-32, 0)
	for k, i := range rows {
		packed[k] = (packed[k]-low)>>dropped<<32 | uint64(i)
	}
	const digit = 11
	spare := make([]uint64, len(rows))
	for shift := 32; shift < 32+width-dropped; shift += digit {
		var starts [1 << digit]int32
		for _, p := range packed {
			starts[p>>(shift&63)%(1<<digit)]++
		}
		total := int32(0)
		for d, count := range starts {
			starts[d], total = total, total+count
		}
		for _, p := range packed {
			start := &starts[p>>(shift&63)%(1<<digit)]
			spare[*start] = p
			*start++
		}
		packed, spare = spare, packed
	}
	for k, p := range packed {
		rows[k] = int32(p)
	}
	for from, to := 0, 0; dropped > 0 && from < len(rows); from = to {
		for to++; to < len(rows) && packed[to]>>32 == packed[from]>>32; to++ {
		}
		if to-from > 1 {
			sortRows(rows[from:to], keys)
		}
	}
}

// rankTexts numbers the distinct texts in rising order.
func rankTexts(texts []string) []int32 {
	order, ranks := Sequence(len(texts)), make([]int32, len(texts))
	sortTexts(order, texts, make([]uint64, len(texts)), 0)
	for k := 1; k < len(order); k++ {
		if ranks[order[k]] = ranks[order[k-1]]; texts[order[k]] != texts[order[k-1]] {
			ranks[order[k]]++
		}
	}
	return ranks
}

// sortTexts sorts rows whose texts agree in their first bytes, by eight more bytes at a time.
func sortTexts(rows []int32, texts []string, keys []uint64, agreed int) {
	if len(rows) < 16 || agreed >= 64 {
		slices.SortFunc(rows, func(a, b int32) int { return strings.Compare(texts[a], texts[b]) })
		return
	}
	for _, i := range rows {
		var word [8]byte
		copy(word[:], texts[i][min(agreed, len(texts[i])):])
		keys[i] = binary.BigEndian.Uint64(word[:])
	}
	sortRows(rows, keys)
	for from, to := 0, 0; from < len(rows); from = to {
		for to++; to < len(rows) && keys[rows[to]] == keys[rows[from]]; to++ {
		}
		if to-from > 1 {
			sortTexts(rows[from:to], texts, keys, agreed+8)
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
