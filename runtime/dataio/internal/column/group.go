package column

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// A Grouping divides rows into groups that agree in some columns.
type Grouping struct {
	// Of has the group of each row, or -1 for a row that is in none.
	Of []int32
	// Firsts has the first row of each group.
	Firsts []int32
}

// Group numbers the groups in the order of their first rows. A row with a missing
// value is in no group, unless keepMissing makes that a value like any other.
func Group(rows int, columns []*Column, keepMissing bool) Grouping {
	if len(columns) == 0 {
		return Grouping{make([]int32, rows), []int32{0}}
	}
	var g Grouping
	for j, c := range columns {
		scope.ExitIfCancelled()
		next := c.factorize()
		if keepMissing && slices.Contains(next.Of, -1) {
			next = factorize(next.Of, nil)
		}
		if j > 0 {
			pairs, skipped := Make[int64](rows), make([]bool, rows)
			for i, group := range next.Of {
				pairs[i], skipped[i] = int64(g.Of[i])*int64(len(next.Firsts))+int64(group), group < 0 || g.Of[i] < 0
			}
			next = factorize(pairs, skipped)
		}
		g = next
	}
	return g
}

// factorize groups the rows that have values. Integers and most text are their own keys, and need no copy.
func (c *Column) factorize() Grouping {
	switch c.Type {
	case Float:
		return factorize(c.keys(), c.missingRows())
	case Text:
		if len(c.Texts) > len(c.Codes) {
			c = c.Compact()
		}
		codes := c.Codes
		if firsts := NewIndex(c.Texts).Firsts; !IsSequence(firsts) {
			codes = Gather(firsts, codes)
		}
		return factorize(codes, c.missingRows())
	}
	return factorize(c.Ints, c.Null)
}

// missingRows marks the rows with no value. It may be nil if there are none.
func (c *Column) missingRows() (missing []bool) {
	if c.Type != Float && (c.Type != Text || !slices.Contains(c.Texts, "")) {
		return c.Null
	}
	if c.Type == Float && !slices.ContainsFunc(c.Floats, math.IsNaN) {
		return nil
	}
	missing = make([]bool, c.Len())
	for i := range missing {
		missing[i] = c.IsMissing(i)
	}
	return missing
}

// factorize groups rows by their keys. Keys in a narrow range index an array, and others a hash table.
func factorize[K key](keys []K, skipped []bool) Grouping {
	g := Grouping{Of: Make[int32](len(keys))}
	low, high := bounds(keys, skipped)
	var (
		direct []int32
		hashed keyTable
	)
	if span := uint64(high) - uint64(low); span < 4*uint64(len(keys)) {
		direct = Make[int32](int(span + 1))
	}
	for i, key := range keys {
		var group *int32 // counted from 1, so that 0 is a new one
		switch {
		case skipped != nil && skipped[i]:
			g.Of[i] = -1
			continue
		case direct != nil:
			group = &direct[uint64(key)-uint64(low)]
		default:
			group = hashed.find(uint64(key), len(g.Firsts))
		}
		if *group == 0 {
			g.Firsts = append(g.Firsts, int32(i))
			*group = int32(len(g.Firsts))
		}
		g.Of[i] = *group - 1
	}
	return g
}

// A keyTable is a hash table with linear probing. A Go map takes about three times as long.
type keyTable struct {
	slots []keySlot
	seed  uint64
}

type keySlot struct {
	key   uint64
	value int32
}

// find returns the place of a key's value, which is 0 if the key is new. The table has count keys.
func (t *keyTable) find(key uint64, count int) *int32 {
	if 2*count >= len(t.slots) {
		old := t.slots
		t.slots, t.seed = Make[keySlot](max(4*len(old), 256)), rand.Uint64()
		for _, slot := range old {
			if slot.value != 0 {
				*t.find(slot.key, 0) = slot.value
			}
		}
	}
	high, low := bits.Mul64(key^t.seed, 0x9e3779b97f4a7c15)
	for at := (high ^ low) * 0x9e3779b97f4a7c15 >> 24; ; at++ {
		if slot := &t.slots[at&uint64(len(t.slots)-1)]; slot.value == 0 || slot.key == key {
			slot.key = key
			return &slot.value
		}
	}
}

// Sorted renumbers the groups, in the memory of g, in the order of the columns that made them.
func (g Grouping) Sorted(columns []*Column) Grouping {
	keys := make([]*Column, len(columns))
	for j, c := range columns {
		keys[j] = c.Take(g.Firsts)
	}
	order, renumbered := Order(len(g.Firsts), keys, false), make([]int32, len(g.Firsts))
	for k, group := range order {
		renumbered[group] = int32(k)
	}
	Spans(len(g.Of), 1, func(from, to int) {
		for i, group := range g.Of[from:to] {
			if group >= 0 {
				g.Of[from+i] = renumbered[group]
			}
		}
	})
	return Grouping{g.Of, Gather(g.Firsts, order)}
}

// members lists the rows group by group: those of group k are rows[starts[k]:starts[k+1]].
func members(of []int32, groups int) (rows, starts []int32) {
	starts = make([]int32, groups+2)
	for _, group := range of {
		if group >= 0 {
			starts[group+2]++
		}
	}
	for k := 2; k < len(starts); k++ {
		starts[k] += starts[k-1]
	}
	rows = make([]int32, starts[groups+1])
	for i, group := range of {
		if group >= 0 {
			rows[starts[group+1]] = int32(i)
			starts[group+1]++
		}
	}
	return rows, starts[:groups+1]
}

// Match pairs the rows of two tables whose keys are equal, in the order of the left one and then of the
// right. Missing keys match nothing. If keepLeft is set, a left row with no match is paired with -1.
// It calls check with the number of pairs before it makes them. leftRows is nil if it would be all the rows in turn.
func Match(left, right []*Column, keepLeft bool, check func(pairs int) error) (leftRows, rightRows []int32, err error) {
	if rightRows := lookUpIDs(left, right); rightRows != nil {
		return pairLookedUp(rightRows, keepLeft, check)
	}
	both := make([]*Column, len(left))
	for j := range both {
		if both[j], err = Concat(left[j], right[j]); err != nil {
			return nil, nil, err
		}
	}
	g := Group(both[0].Len(), both, false)
	lefts := g.Of[:left[0].Len()]
	rows, starts := members(g.Of[len(lefts):], len(g.Firsts))
	unmatched := []int32{}
	if keepLeft {
		unmatched = []int32{-1}
	}
	matches := func(group int32) []int32 {
		if group < 0 || starts[group] == starts[group+1] {
			return unmatched
		}
		return rows[starts[group]:starts[group+1]]
	}
	// Most joins look a key up in a table that has it once. That takes one step for each left row.
	only, isLookup := slices.Repeat([]int32{-1}, len(g.Firsts)), true
	for group := range only {
		if found := matches(int32(group)); len(found) > 0 {
			only[group], isLookup = found[0], isLookup && len(found) == 1
		}
	}
	if isLookup {
		return pairLookedUp(gatherOr(only, lefts, -1), keepLeft, check)
	}
	pairs := 0
	for _, group := range lefts {
		pairs += len(matches(group))
	}
	if err := check(pairs); err != nil {
		return nil, nil, err
	}
	leftRows, rightRows = Make[int32](pairs)[:0], Make[int32](pairs)[:0]
	for i, group := range lefts {
		for _, k := range matches(group) {
			leftRows, rightRows = append(leftRows, int32(i)), append(rightRows, k)
		}
	}
	return leftRows, rightRows, nil
}

// lookUpIDs returns the right row for each left one, or -1, if the key is one column of integers that are
// distinct on the right and lie in a narrow range. Else it returns nil. It reads the left column once, on all cores.
func lookUpIDs(left, right []*Column) []int32 {
	l, r := left[0], right[0]
	if len(left) > 1 || l.Type != Int || r.Type != Int || l.Null != nil || r.Null != nil {
		return nil
	}
	low, high := bounds(r.Ints, nil)
	span := uint64(high) - uint64(low)
	if span >= 4*uint64(len(r.Ints)) {
		return nil
	}
	rowOf := slices.Repeat([]int32{-1}, int(span+2)) // the last is for keys out of the range
	for i, key := range r.Ints {
		if rowOf[key-low] >= 0 {
			return nil
		}
		rowOf[key-low] = int32(i)
	}
	rows := Make[int32](len(l.Ints))
	Spans(len(rows), 1, func(from, to int) {
		for i, key := range l.Ints[from:to] {
			rows[from+i] = rowOf[min(uint64(key)-uint64(low), span+1)]
		}
	})
	return rows
}

// pairLookedUp is the result of Match, given the one right row for each left one, or -1.
func pairLookedUp(found []int32, keepLeft bool, check func(pairs int) error) (leftRows, rightRows []int32, err error) {
	if keepLeft || !slices.Contains(found, -1) {
		return nil, found, check(len(found))
	}
	leftRows = slices.DeleteFunc(Sequence(len(found)), func(i int32) bool { return found[i] < 0 })
	return leftRows, Gather(found, leftRows), check(len(leftRows))
}
