package dataio

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/textorder"
)

// Groups is a table's rows, divided by the values of some key columns. Each of its methods returns a table
// with a row for each group: the keys, sorted, and then what was computed. Missing values are skipped.
type Groups struct {
	table    *Table
	keys     []*column.Column
	grouping column.Grouping
}

// GroupBy divides the rows by the named columns. As in pandas, a row with a missing key is in no group:
// to keep such rows, use [Table.FillMissing] first. With no names, the whole table is one group.
func (t *Table) GroupBy(names ...string) *Groups { return t.groupBy("GroupBy", names) }

func (t *Table) groupBy(op string, names []string) *Groups {
	keys := t.findAll(op, names)
	return &Groups{t, keys, column.Group(t.rows, keys, false).Sorted(keys)}
}

func (g *Groups) need(op string) *Groups {
	if g == nil || g.table == nil {
		raw.Failf(op, "the groups are nil or zero; make them with GroupBy")
	}
	return g
}

// String returns the number of groups and their keys.
func (g *Groups) String() string {
	if g == nil || g.table == nil {
		return "<nil>"
	}
	return fmt.Sprintf("Groups  %s by %s", counted(len(g.grouping.Firsts), "group"), listed(namesOf(g.keys)))
}

// An Aggregate reduces the values of a column in each group to one, for [Groups.Aggregate] and [Table.Pivot].
type Aggregate struct {
	name, column string
	// anyType is set if the column need not hold numbers, and orders if the result depends on the order of its values.
	anyType, orders bool
	reduce          func(column.Grouping, *column.Column) (*column.Column, error)
}

func newAggregate(kind, name string, anyType bool, reduce func(column.Grouping, *column.Column) *column.Column) Aggregate {
	return Aggregate{name + "_" + kind, name, anyType, false, func(g column.Grouping, c *column.Column) (*column.Column, error) { return reduce(g, c), nil }}
}

// Named gives the aggregate's result a name, in place of one such as "fare_mean".
func (a Aggregate) Named(name string) Aggregate {
	a.name = name
	return a
}

// Count counts the values of a column that are not missing.
func Count(name string) Aggregate { return newAggregate("count", name, true, column.Grouping.Count) }

// CountDistinct counts the different values of a column.
func CountDistinct(name string) Aggregate {
	return newAggregate("distinct", name, true, column.Grouping.CountDistinct)
}

// Sum adds up a column. The sum of no values is 0, and that of integers or Booleans is an exact integer.
func Sum(name string) Aggregate {
	return Aggregate{name + "_sum", name, false, false, column.Grouping.Sum}
}

// Mean averages a column.
func Mean(name string) Aggregate { return newAggregate("mean", name, false, column.Grouping.Mean) }

// Std is a column's sample standard deviation, which divides by one less than the count.
func Std(name string) Aggregate { return newAggregate("std", name, false, column.Grouping.Std) }

// Min is the least value of a column of any type.
func Min(name string) Aggregate { return extreme("min", name, false) }

// Max is the greatest value of a column of any type.
func Max(name string) Aggregate { return extreme("max", name, true) }

func extreme(kind, name string, greatest bool) Aggregate {
	a := newAggregate(kind, name, true, func(g column.Grouping, c *column.Column) *column.Column { return g.Extreme(c, greatest) })
	a.orders = true
	return a
}

// Median is a column's middle value, or the mean of the two in the middle.
func Median(name string) Aggregate { return Quantile(name, 0.5).Named(name + "_median") }

// Quantile is the value that a share q of a column lies below, by linear interpolation between the nearest two.
func Quantile(name string, q float64) Aggregate {
	if !(q >= 0 && q <= 1) {
		raw.Failf("Quantile", "the share must lie from 0 to 1, not at %v", q)
	}
	return newAggregate(fmt.Sprintf("%.6g%%", 100*q), name, false, func(g column.Grouping, c *column.Column) *column.Column { return g.Quantile(c, q) })
}

// Aggregate computes several things at once:
//
//	trips.GroupBy("borough").Aggregate(dataio.Mean("fare"), dataio.Max("tip").Named("best"))
func (g *Groups) Aggregate(aggregates ...Aggregate) *Table {
	return g.need("Aggregate").result("Aggregate", g.compute("Aggregate", aggregates))
}

func (g *Groups) compute(op string, aggregates []Aggregate) []*column.Column {
	results, errs := make([]*column.Column, len(aggregates)), make([]error, len(aggregates))
	for j, a := range aggregates {
		if a.reduce == nil || a.name == "" {
			raw.Failf(op, "an aggregate is zero or has no name; make one with a function such as dataio.Mean")
		}
		if results[j] = g.table.find(op, a.column); !a.anyType {
			results[j], errs[j] = g.table.numeric(results[j])
			must(op, errs[j])
		} else if a.orders {
			g.table.needOrder(op, results[j], textorder.CheckExtremes)
		}
	}
	column.Each(len(aggregates), g.table.rows, func(j int) {
		if results[j], errs[j] = aggregates[j].reduce(g.grouping, results[j]); errs[j] == nil {
			results[j].Name, results[j].Position, results[j].IsKey = aggregates[j].name, 0, false
		}
	})
	must(op, cmp.Or(errs...))
	return results
}

// result returns the keys, followed by columns with a value for each group.
func (g *Groups) result(op string, computed []*column.Column) *Table {
	var keys []*column.Column
	for _, key := range g.keys {
		keys = append(keys, asKey(key.Take(g.grouping.Firsts)))
	}
	return g.table.summary(op, len(g.grouping.Firsts), append(keys, computed...))
}

func asKey(c *column.Column) *column.Column {
	c.IsKey = true
	return c
}

// Keys returns the names of the first columns, if they are those by which [Table.GroupBy] or [Table.Pivot] made the rows.
func (t *Table) Keys() (names []string) {
	for _, c := range t.need("Keys").columns {
		if !c.IsKey {
			break
		}
		names = append(names, c.Name)
	}
	return names
}

// each applies an aggregate to the named columns, or with no names to all the others that it suits.
func (g *Groups) each(op string, names []string, aggregate func(string) Aggregate) *Table {
	if g.need(op); len(names) == 0 {
		names = namesOf(slices.DeleteFunc(g.table.except(g.keys), func(c *column.Column) bool { return !c.IsNumeric() && !aggregate("").anyType }))
	}
	aggregates := make([]Aggregate, len(names))
	for j, name := range names {
		aggregates[j] = aggregate(name).Named(name)
	}
	return g.result(op, g.compute(op, aggregates))
}

// Count returns the number of rows in each group, as the column "count".
func (g *Groups) Count() *Table {
	return g.need("Count").result("Count", []*column.Column{g.grouping.Sizes("count")})
}

// Mean returns the [Mean] of the named columns, under their own names. With no names it takes all that hold numbers.
func (g *Groups) Mean(names ...string) *Table { return g.each("Mean", names, Mean) }

// Sum is [Groups.Mean] for the [Sum].
func (g *Groups) Sum(names ...string) *Table { return g.each("Sum", names, Sum) }

// Std is [Groups.Mean] for the [Std].
func (g *Groups) Std(names ...string) *Table { return g.each("Std", names, Std) }

// Median is [Groups.Mean] for the [Median].
func (g *Groups) Median(names ...string) *Table { return g.each("Median", names, Median) }

// Quantile is [Groups.Mean] for a [Quantile].
func (g *Groups) Quantile(q float64, names ...string) *Table {
	return g.each("Quantile", names, func(name string) Aggregate { return Quantile(name, q) })
}

// Min is [Groups.Mean] for the [Min], of columns of any type.
func (g *Groups) Min(names ...string) *Table { return g.each("Min", names, Min) }

// Max is [Groups.Mean] for the [Max], of columns of any type.
func (g *Groups) Max(names ...string) *Table { return g.each("Max", names, Max) }

// Counts returns the different values of the named columns, or of all, and how often each comes,
// as the column "count". The most common is first, and missing values are left out.
func (t *Table) Counts(names ...string) *Table {
	keys := t.findOrAll("Counts", names)
	g := Groups{t, keys, column.Group(t.rows, keys, false)}
	return g.result("Counts", []*column.Column{g.grouping.Sizes("count")}).SortDescending("count")
}

// Pivot returns a table with a row for each value of the column rows, and a column for each value of the
// column columns, both sorted. A cell is the aggregate of the rows with that pair of values, or missing if there are none:
//
//	flights.Pivot("month", "year", dataio.Sum("passengers"))
func (t *Table) Pivot(rows, columns string, value Aggregate) *Table {
	pairs := t.groupBy("Pivot", []string{rows, columns})
	values, firsts := pairs.compute("Pivot", []Aggregate{value})[0], pairs.grouping.Firsts
	regroup := func(key *column.Column) (column.Grouping, *column.Column) {
		keys := []*column.Column{key.Take(firsts)}
		g := column.Group(len(firsts), keys, false).Sorted(keys)
		return g, keys[0].Take(g.Firsts)
	}
	down, rowKeys := regroup(pairs.keys[0])
	across, columnKeys := regroup(pairs.keys[1])
	height := rowKeys.Len()
	must("Pivot", checkSize(height, columnKeys.Len()))
	cells := slices.Repeat([]int32{-1}, height*columnKeys.Len())
	for pair := range firsts {
		cells[int(across.Of[pair])*height+int(down.Of[pair])] = int32(pair)
	}
	if values.Type == column.Int && slices.Contains(cells, -1) && values.FirstInexact() < 0 { // so that all the columns have one type
		values = column.OfFloats("", values.Numbers())
	}
	result := []*column.Column{asKey(rowKeys)}
	for j, name := range columnKeys.Strings() {
		result = append(result, values.TakeOrMissing(cells[j*height:][:height]).Renamed(name))
	}
	nameApart(result)
	return t.summary("Pivot", height, result)
}
