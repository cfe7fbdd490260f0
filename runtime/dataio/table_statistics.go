package dataio

import (
	"math"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// Median returns the median of a column of numbers, skipping those that are missing. It is NaN if all are.
func (t *Table) Median(name string) float64 { return t.statistic("Median", Median(name)) }

// Quantile is [Table.Median] for the value that a share q of the column lies below.
func (t *Table) Quantile(name string, q float64) float64 {
	return t.statistic("Quantile", Quantile(name, q))
}

func (t *Table) statistic(op string, a Aggregate) float64 {
	return t.groupBy(op, nil).compute(op, []Aggregate{a})[0].Floats[0]
}

// Describe summarises the columns of numbers, as pandas does. Its first column, "statistic", names the rows:
// count, mean, std, min, 25%, 50%, 75% and max. For a table with no numbers they are count, unique, top and freq.
func (t *Table) Describe() *Table {
	whole := t.groupBy("Describe", nil).grouping
	columns := slices.DeleteFunc(slices.Clone(t.columns), func(c *column.Column) bool { return c.Type > column.Int })
	rows, describe := []string{"count", "mean", "std", "min", "25%", "50%", "75%", "max"}, describeNumbers
	if len(columns) == 0 {
		columns, rows, describe = slices.Clone(t.columns), []string{"count", "unique", "top", "freq"}, describeClasses
	}
	column.Each(len(columns), t.rows, func(j int) { columns[j] = describe(whole, columns[j]) })
	return t.labelled("Describe", "statistic", rows, columns)
}

func describeNumbers(whole column.Grouping, c *column.Column) *column.Column {
	c = column.OfFloats(c.Name, c.Numbers())
	var values []float64
	for _, result := range []*column.Column{
		whole.Count(c), whole.Mean(c), whole.Std(c), whole.Extreme(c, false),
		whole.Quantile(c, 0.25), whole.Quantile(c, 0.5), whole.Quantile(c, 0.75), whole.Extreme(c, true),
	} {
		values = append(values, result.Numbers()[0])
	}
	return column.OfFloats(c.Name, values)
}

func describeClasses(_ column.Grouping, c *column.Column) *column.Column {
	classes := column.Group(c.Len(), []*column.Column{c}, false)
	values := []string{strconv.Itoa(c.Len() - c.CountMissing()), strconv.Itoa(len(classes.Firsts)), "", ""}
	if sizes := classes.Sizes("").Ints; len(sizes) > 0 {
		most := slices.Max(sizes)
		values[2], values[3] = c.Text(int(classes.Firsts[slices.Index(sizes, most)])), strconv.FormatInt(most, 10)
	}
	return column.OfTexts(c.Name, values)
}

// labelled returns columns after one that names their rows.
func (t *Table) labelled(op, name string, rows []string, columns []*column.Column) *Table {
	for slices.ContainsFunc(columns, func(c *column.Column) bool { return c.Name == name }) {
		name += "_"
	}
	return t.summary(op, len(rows), append([]*column.Column{column.OfTexts(name, rows)}, columns...))
}

// Correlation returns Pearson's coefficient for each pair of the named columns, or with no names of all that hold
// numbers or Booleans. Each pair uses the rows in which both have a value. The first column, "column", names the rows.
func (t *Table) Correlation(names ...string) *Table {
	if t.need("Correlation"); len(names) == 0 {
		names = namesOf(slices.DeleteFunc(slices.Clone(t.columns), func(c *column.Column) bool { return !c.IsNumeric() }))
	}
	must("Correlation", checkSize(len(names), len(names)))
	values, columns := make([][]float64, len(names)), make([]*column.Column, len(names))
	for j, c := range t.findAll("Correlation", names) {
		c, err := t.numeric(c)
		must("Correlation", err)
		values[j], columns[j] = c.Numbers(), column.OfFloats(c.Name, slices.Repeat([]float64{math.NaN()}, len(names)))
	}
	column.Each(len(names), t.rows, func(j int) {
		for k := range j + 1 {
			r := column.Correlation(values[j], values[k])
			columns[j].Floats[k], columns[k].Floats[j] = r, r
		}
	})
	return t.labelled("Correlation", "column", names, columns)
}
