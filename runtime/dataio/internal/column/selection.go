package column

import "sync"

// A Selection takes the same rows from many columns.
//
// Reading a long column in a random order misses the cache at every row. So such rows are first grouped by
// the block of the column that they lie in. A column is then read block by block, and put in order from there.
type Selection struct {
	rows []int32
	// Row k is byBlock[places[k]]. Both are nil if the rows are read directly.
	byBlock, places []int32
	// spares has memory for each type of value, which holds it between the two steps.
	spares [3]sync.Pool
}

const blockRows, cachedRows = 1 << 14, 1 << 18

// NewSelection prepares to take some rows from a number of columns of a length.
func NewSelection(rows []int32, columns, length int) *Selection {
	s := &Selection{rows: rows}
	if columns < 4 || min(len(rows), length) < cachedRows || isLocal(rows) {
		return s
	}
	s.byBlock, s.places = Make[int32](len(rows)), Make[int32](len(rows))
	partition(len(rows), length/blockRows+1, func(from, to int, counts []int32) {
		for _, i := range rows[from:to] {
			counts[uint32(i)/blockRows]++
		}
	}, func(from, to int, starts []int32) {
		for k, i := range rows[from:to] {
			start := &starts[uint32(i)/blockRows]
			s.byBlock[*start], s.places[from+k] = i, *start
			*start++
		}
	})
	return s
}

// isLocal reports whether most rows, in a sample, lie near the one before, as they do after a filter.
func isLocal(rows []int32) bool {
	const samples = 64
	near := 0
	for k := range samples {
		at := k * (len(rows) - 1) / samples
		if step := rows[at+1] - rows[at]; step > -blockRows && step < blockRows {
			near++
		}
	}
	return 2*near > samples
}

// Take returns the selected values of a column.
func (s *Selection) Take(c *Column) *Column {
	return &Column{c.Meta, pick(s, &s.spares[0], c.Floats), pick(s, &s.spares[1], c.Ints), Gather(c.Null, s.rows), s.TakeInt32s(c.Offsets), s.TakeInt32s(c.Codes), c.Texts}
}

// TakeInt32s returns the selected values of a slice. Nil stays nil.
func (s *Selection) TakeInt32s(values []int32) []int32 { return pick(s, &s.spares[2], values) }

func pick[T any](s *Selection, spares *sync.Pool, values []T) []T {
	if s.places == nil || values == nil {
		return Gather(values, s.rows)
	}
	spare, _ := spares.Get().(*[]T)
	if spare == nil {
		spare = new(Make[T](len(s.rows)))
	}
	defer spares.Put(spare)
	gatherInto(*spare, values, s.byBlock)
	return Gather(*spare, s.places)
}
