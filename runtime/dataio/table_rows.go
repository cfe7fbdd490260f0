package dataio

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/textorder"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Take returns the rows at some indices, in their order.
func (t *Table) Take(rows *tensor.Tensor) *Table {
	raw.Need("Take", rows)
	if !rows.DType().Is(backend.Integers) || rows.Rank() != 1 {
		raw.Failf("Take", "needs a vector of indices, not %v%v", rows.DType(), rows.Shape())
	}
	indices, count := rows.Ints(), t.need("Take").rows
	for k, i := range indices {
		if i < -count || i >= count {
			panic(status.Errorf(status.OutOfRange, "Take", "there is no row %d among %d", i, count))
		}
		indices[k] = (i + count) % count
	}
	return t.take(narrowed(indices))
}

func narrowed(rows []int) []int32 {
	narrow := make([]int32, len(rows))
	for k, i := range rows {
		narrow[k] = int32(i)
	}
	return narrow
}

func (t *Table) take(rows []int32) *Table {
	taken := &Table{columns: make([]*column.Column, len(t.columns)), rows: len(rows), dtype: t.dtype}
	selection := column.NewSelection(rows, len(t.columns), t.rows)
	column.Each(len(t.columns)+1, len(rows), func(j int) {
		if j < len(t.columns) {
			taken.columns[j] = selection.Take(t.columns[j])
		} else {
			taken.lines = selection.TakeInt32s(t.lines)
		}
	})
	return taken
}

func (t *Table) takeIf(keep func(i int) bool) *Table {
	var rows []int32
	for i := range t.rows {
		if keep(i) {
			rows = append(rows, int32(i))
		}
	}
	return t.take(rows)
}

// Filter returns the rows for which keep, a Bool for each row, is true:
//
//	trips.Filter(trips.Column("fare").Greater(0).And(trips.Column("payment").Equal("cash")))
func (t *Table) Filter(keep *tensor.Tensor) *Table {
	raw.Need("Filter", keep)
	if n := t.need("Filter").rows; keep.DType() != tensor.Bool || keep.Rank() == 0 || keep.Dim(0) != n || keep.Size() != n {
		advice := ""
		if keep.DType() == tensor.Float64 {
			advice = "; compare numbers, as with Greater(0), and for Booleans that have gaps use FillMissing first"
		}
		raw.Failf("Filter", "needs a Bool for each of the %d rows, not %v%v%s", n, keep.DType(), keep.Shape(), advice)
	}
	kept := keep.Bools()
	return t.takeIf(func(i int) bool { return kept[i] })
}

// Head returns the first n rows, or all if there are fewer.
func (t *Table) Head(n int) *Table { return t.take(column.Sequence(t.atMost("Head", n))) }

// Tail returns the last n rows, or all if there are fewer.
func (t *Table) Tail(n int) *Table {
	rows := column.Sequence(t.atMost("Tail", n))
	for k := range rows {
		rows[k] += int32(t.rows - len(rows))
	}
	return t.take(rows)
}

func (t *Table) atMost(op string, n int) int {
	if n < 0 {
		raw.Failf(op, "the count is %d, but cannot be negative", n)
	}
	return min(n, t.need(op).rows)
}

// Sort returns the rows in ascending order of the named columns, or with no names of all.
// Equal rows keep their order, and missing values come last. Text is in the order of its bytes.
// It panics at named text that holds dates or numbers which that order would misplace, such as "9" and "10".
func (t *Table) Sort(names ...string) *Table { return t.sort("Sort", names, false) }

// SortDescending is [Table.Sort] in descending order. Missing values still come last.
// To mix the two, sort by the lesser key first: t.SortDescending("fare").Sort("borough").
func (t *Table) SortDescending(names ...string) *Table { return t.sort("SortDescending", names, true) }

func (t *Table) sort(op string, names []string, descending bool) *Table {
	keys := t.findOrAll(op, names)
	for _, key := range keys[:len(names)] {
		t.needOrder(op, key, textorder.CheckSort)
	}
	return t.take(column.Order(t.rows, keys, descending))
}

// Distinct returns the different values of the named columns, or with no names the different rows, in the order
// in which they first come. A missing value counts as one.
func (t *Table) Distinct(names ...string) *Table {
	keys := t.findOrAll("Distinct", names)
	if len(keys) == 0 {
		return t
	}
	return t.withColumns(keys).needDistinctNames("Distinct").take(column.Group(t.rows, keys, true).Firsts)
}

// DropMissing returns the rows that have a value in each of the named columns, or with no names in all.
func (t *Table) DropMissing(names ...string) *Table {
	checked := t.findOrAll("DropMissing", names)
	return t.takeIf(func(i int) bool {
		return !slices.ContainsFunc(checked, func(c *column.Column) bool { return c.IsMissing(i) })
	})
}

// Split divides the rows into two tables, as [Split] does for tensors.
func (t *Table) Split(fraction float64) (first, rest *Table) {
	a, b := partition("Split", fraction, t.need("Split").rows)
	return t.take(narrowed(a.Rows())), t.take(narrowed(b.Rows()))
}
