package dataio

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
)

// Join returns a row for each pair of rows whose keys are equal (an inner join), in this table's order. With no
// keys it uses the names that the tables share. As in SQL, a missing key matches nothing. The other
// table's remaining columns follow this one's, with "_right" after a name that is taken.
func (t *Table) Join(other *Table, keys ...string) *Table { return t.join("Join", other, keys, false) }

// LeftJoin is [Table.Join], but keeps this table's rows that have no match, with missing values in the other's columns.
func (t *Table) LeftJoin(other *Table, keys ...string) *Table {
	return t.join("LeftJoin", other, keys, true)
}

func (t *Table) join(op string, other *Table, keys []string, keepLeft bool) *Table {
	if t.need(op); len(keys) == 0 {
		keys = slices.DeleteFunc(other.need(op).Names(), func(name string) bool { return t.lookUp(name) == nil })
	}
	if len(keys) == 0 {
		raw.Failf(op, "the tables share no column; give their keys one name with Rename")
	}
	rightKeys := other.findAll(op, keys)
	added := other.except(rightKeys)
	left, right, err := column.Match(t.findAll(op, keys), rightKeys, keepLeft, func(pairs int) error {
		return checkSize(pairs, len(t.columns)+len(added))
	})
	must(op, err)
	joined := t
	if left != nil {
		joined = t.take(left)
	}
	column.Each(len(added), len(right), func(j int) { added[j] = added[j].TakeOrMissing(right) })
	for _, c := range added {
		c.Position = 0 // the lines are those of the left table
		for name := c.Name; t.lookUp(c.Name) != nil || c.Name != name && other.lookUp(c.Name) != nil; {
			c.Name += "_right"
		}
	}
	return joined.withColumns(slices.Concat(joined.columns, added)).needDistinctNames(op)
}

// checkSize refuses a result that the machine cannot hold, since the Go heap would end the process.
func checkSize(rows, columns int) error {
	what := fmt.Sprintf("a result of %d rows and %d columns", rows, columns)
	if rows > column.MaxRows {
		return status.Errorf(status.ResourceExhausted, "", "%s is over the limit of %d rows", what, column.MaxRows)
	}
	return stream.CheckLimit(what, 8*int64(rows)*int64(columns+2), 0, false)
}

// Concat returns the rows of the tables in turn. It matches columns by name. Where a table lacks one, its values are missing.
func Concat(tables ...*Table) *Table {
	if len(tables) == 0 {
		raw.Failf("Concat", "needs a table")
	}
	var names []string
	rows, seen := 0, map[string]bool{}
	for _, t := range tables {
		rows += t.need("Concat").rows
		for _, c := range t.columns {
			if !seen[c.Name] {
				seen[c.Name], names = true, append(names, c.Name)
			}
		}
	}
	must("Concat", checkSize(rows, len(names)))
	columns, errs := make([]*column.Column, len(names)), make([]error, len(names))
	column.Each(len(names), rows, func(j int) {
		parts := make([]*column.Column, len(tables))
		for k, t := range tables {
			if parts[k] = t.lookUp(names[j]); parts[k] == nil {
				parts[k] = column.Missing(names[j], t.rows)
			}
		}
		columns[j], errs[j] = column.Concat(parts...)
	})
	must("Concat", cmp.Or(errs...))
	return tables[0].summary("Concat", rows, columns)
}
