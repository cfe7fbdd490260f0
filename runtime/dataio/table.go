package dataio

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Table is named columns of numbers, Booleans, times or text, in which any value may be missing. It never
// changes: its methods return new tables. They panic with a *status.Error if it has no column of a name.
type Table struct {
	columns []*column.Column
	rows    int
	// lines has the line of the file that each row came from, for errors. It is nil if there is none.
	lines []int32
	// dtype is that of Features, if the user chose one.
	dtype tensor.DType

	indexOnce sync.Once
	index     *column.Index
}

// NewTable returns a table with a copy of the columns, which are vectors of real numbers, Booleans or text.
func NewTable(names []string, columns ...*tensor.Tensor) *Table {
	if len(names) != len(columns) || len(names) == 0 {
		raw.Failf("NewTable", "needs a name for each column, and at least one, but has %d names and %d columns", len(names), len(columns))
	}
	t := &Table{rows: countRows("NewTable", columns)}
	for j, x := range columns {
		t.columns = append(t.columns, t.newColumn("NewTable", names[j], x))
	}
	return t.needDistinctNames("NewTable")
}

func (t *Table) newColumn(op, name string, x *tensor.Tensor) *column.Column {
	raw.Need(op, x)
	if x.Rank() > 1 && x.Dim(0) == t.rows && x.Size() > t.rows {
		raw.Failf(op, "a column has one value in each row, but %q is %v%v; add its columns one by one, from Unstack(1), or keep it beside the table: "+
			`With("row", tensor.Arange(%d)) numbers the rows, and x.Take(0, table.Column("row")) then follows any Filter, Sort or Join`, name, x.DType(), x.Shape(), t.rows)
	}
	if x.Rank() == 0 || x.Dim(0) != t.rows || x.Size() != t.rows || t.rows > column.MaxRows || x.DType().Is(backend.Complexes) || name == "" {
		raw.Failf(op, "a column needs a name and %d real numbers or strings, but %q is %v%v", t.rows, name, x.DType(), x.Shape())
	}
	switch dtype := x.DType(); {
	case dtype == tensor.String:
		return timesIfAlike(column.OfTexts(name, x.Strings()))
	case dtype.Is(backend.Floats):
		c := column.OfFloats(name, x.Float64s())
		c.Narrow = dtype != tensor.Float64
		return c
	}
	c := column.OfInts(name, make([]int64, t.rows))
	for i, v := range x.Ints() {
		if c.Ints[i] = int64(v); v < 0 && x.DType() == tensor.Uint64 {
			raw.Failf(op, "column %q has %d, which is too large for int64", name, uint64(v))
		}
	}
	if x.DType() == tensor.Bool {
		c.Type = column.Bool
	}
	return c
}

// timesIfAlike undoes what Column does to times. Text that would not come back letter for letter stays text.
func timesIfAlike(texts *column.Column) *column.Column {
	times := texts.ParseTimes(false, func(text string) bool { return text == "" })
	for i := range texts.Len() {
		if times == nil || times.Text(i) != texts.Text(i) {
			return texts
		}
	}
	return cmp.Or(times, texts)
}

// withColumns returns a table of the same rows with other columns.
func (t *Table) withColumns(columns []*column.Column) *Table {
	return &Table{columns: columns, rows: t.rows, lines: t.lines, dtype: t.dtype}
}

// summary returns a table of new rows that were computed from t's.
func (t *Table) summary(op string, rows int, columns []*column.Column) *Table {
	return (&Table{columns: columns, rows: rows, dtype: t.dtype}).needDistinctNames(op)
}

// lookUp returns the first column of a name, or nil.
func (t *Table) lookUp(name string) *column.Column {
	if j := t.indexed().Find(name); j >= 0 {
		return t.columns[j]
	}
	return nil
}

func (t *Table) indexed() *column.Index {
	t.indexOnce.Do(func() { t.index = column.NewIndex(namesOf(t.columns)) })
	return t.index
}

func (t *Table) needDistinctNames(op string) *Table {
	for j, first := range t.indexed().Firsts {
		if int(first) != j {
			raw.Failf(op, "two columns are named %q", t.columns[j].Name)
		}
	}
	return t
}

func (t *Table) need(op string) *Table {
	if t == nil {
		raw.Failf(op, "the table is nil; check the error of LoadTable")
	}
	return t
}

func (t *Table) find(op, name string) *column.Column {
	c := t.need(op).lookUp(name)
	if c == nil {
		must(op, errNoColumn(name, t.Names()))
	}
	return c
}

func errNoColumn(name string, names []string) error {
	return status.Errorf(status.NotFound, "", "there is no column %q; the columns are %s", name, listed(names))
}

// cellsPerColumn is how many cells are as much work as finding a column and starting on it.
const cellsPerColumn = 32

func (t *Table) findAll(op string, names []string) []*column.Column {
	columns := make([]*column.Column, len(names))
	t.need(op)
	column.Spans(len(names), cellsPerColumn, func(from, to int) {
		for j := from; j < to; j++ {
			columns[j] = t.lookUp(names[j])
		}
	})
	if j := slices.Index(columns, nil); j >= 0 {
		t.find(op, names[j]) // which panics
	}
	return columns
}

// findOrAll returns the named columns, or with no names all of them.
func (t *Table) findOrAll(op string, names []string) []*column.Column {
	if len(names) == 0 {
		return t.need(op).columns
	}
	return t.findAll(op, names)
}

// findTyped returns a column that must be of a type.
func (t *Table) findTyped(op, name string, want column.Type) *column.Column {
	c := t.find(op, name)
	if c.Type != want {
		advice := map[column.Type]string{column.Time: "convert it with AsTimes", column.Text: "load it with dataio.Text"}[want]
		example := ""
		for i := 0; c.Type == column.Text && example == "" && i < t.rows; i++ {
			_, _, monthFirst := column.ParseTime(c.Text(i), false)
			if _, _, dayFirst := column.ParseTime(c.Text(i), true); !monthFirst && !dayFirst && !c.IsMissing(i) {
				example = t.example(c, i)
			}
		}
		raw.Failf(op, "column %q holds %s%s, not %s; %s", name, c.TypeName(), example, column.Meta{Type: want}.TypeName(), advice)
	}
	return c
}

// must panics with an error, in the name of op.
func must(op string, err error) {
	if err != nil {
		panic(status.Errorf(status.CodeOf(err), op, "%w", err))
	}
}

// listed returns the first of some names, for an error.
func listed(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%.60q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%.60q", names)
}

// placeOf returns what errors call a row.
func (t *Table) placeOf(i int) column.Place {
	if t.lines == nil {
		return column.Row(i)
	}
	return column.Line(int(t.lines[i]))
}

// Len returns the number of rows.
func (t *Table) Len() int { return t.need("Len").rows }

// Names returns the names of the columns, in order.
func (t *Table) Names() []string { return namesOf(t.need("Names").columns) }

func namesOf(columns []*column.Column) (names []string) {
	names = slices.Grow(names, len(columns))
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// Type returns what a column holds: "float64", "float32", "int64", "bool", "date", "time" or "string".
func (t *Table) Type(name string) string { return t.find("Type", name).TypeName() }

// Column returns a column's exact values as a vector: Float64, Float32, Int64, Bool or String. Integers and
// Booleans of which some are missing are Float64, with NaN. Times are strings such as "2024-01-31 08:30:00",
// which plot on a time axis, and are times again in [Table.With]. Equal, Less and their kin
// compare them as times, with a time.Time or other such strings. Missing text is "".
func (t *Table) Column(name string) *tensor.Tensor {
	c, shape := t.find("Column", name).Settled(), tensor.Shape{t.rows}
	switch {
	case c.Type == column.Time || c.Type == column.Text:
		return placer()(onHost(tensor.String, shape, c.Strings()))
	case c.Type == column.Int && c.Null != nil:
		i := c.FirstInexact()
		must("Column", c.Errorf(t.placeOf(i), "float64 would change %d, and int64 cannot hold the column's missing values; use DropMissing or FillMissing first", c.Ints[i]))
	case c.Type == column.Int:
		return placer()(onHost(tensor.Int64, shape, c.Ints))
	case c.Type == column.Bool && c.Null == nil:
		return t.where(func(i int) bool { return c.Ints[i] != 0 })
	case c.Narrow:
		return placer()(converted(onHost(tensor.Float64, shape, c.Floats), tensor.Float32))
	}
	return placer()(onHost(tensor.Float64, shape, c.Numbers()))
}

// where returns a Bool for each row.
func (t *Table) where(f func(i int) bool) *tensor.Tensor {
	values := make([]bool, t.rows)
	for i := range values {
		values[i] = f(i)
	}
	return placer()(onHost(tensor.Bool, tensor.Shape{t.rows}, values))
}

func onHost(dtype tensor.DType, shape tensor.Shape, data any) *tensor.Tensor {
	return raw.FromHost("", devices.Host, backend.Spec{DType: dtype, Shape: shape}, data)
}

// Select returns the table with only the named columns, in that order.
func (t *Table) Select(names ...string) *Table {
	columns := t.findAll("Select", names)
	return t.withColumns(columns).needDistinctNames("Select")
}

// Drop returns the table without the named columns.
func (t *Table) Drop(names ...string) *Table {
	dropped := t.findAll("Drop", names)
	return t.withColumns(t.except(dropped))
}

func (t *Table) except(dropped []*column.Column) []*column.Column {
	others := Table{columns: dropped}
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column.Column) bool { return others.lookUp(c.Name) != nil })
}

// Rename returns the table with another name for a column.
func (t *Table) Rename(from, to string) *Table {
	c, columns := t.find("Rename", from), slices.Clone(t.columns)
	if to == "" {
		raw.Failf("Rename", "a column needs a name")
	}
	columns[slices.Index(columns, c)] = c.Renamed(to)
	return t.withColumns(columns).needDistinctNames("Rename")
}

// With returns the table with a vector as its last column, or in place of the column of that name.
func (t *Table) With(name string, values *tensor.Tensor) *Table {
	return t.need("With").with(t.newColumn("With", name, values))
}

// WithTimes is [Table.With] for a column of times, in which the zero time is missing.
// Times in UTC are taken to have no zone, as those of most files have none.
func (t *Table) WithTimes(name string, times []time.Time) *Table {
	if t.need("WithTimes").rows != len(times) || name == "" {
		raw.Failf("WithTimes", "a column needs a name and %d times, but %q has %d", t.rows, name, len(times))
	}
	return t.with(timesColumn("WithTimes", name, times))
}

func timesColumn(op, name string, times []time.Time) *column.Column {
	zoned := slices.ContainsFunc(times, func(t time.Time) bool { return t.Location() != time.UTC && !t.IsZero() })
	c, err := column.OfTimes(name, len(times), func(i int) (time.Time, bool, bool) { return times[i], zoned, !times[i].IsZero() })
	must(op, err)
	return c
}

func (t *Table) with(c *column.Column) *Table {
	columns := append(slices.Clip(t.columns), c)
	if j := slices.IndexFunc(t.columns, func(old *column.Column) bool { return old.Name == c.Name }); j >= 0 {
		columns[j], columns = c, columns[:len(t.columns)]
	}
	return t.withColumns(columns)
}

// change returns the table with f of each of some columns in its place.
func (t *Table) change(changed []*column.Column, f func(*column.Column) *column.Column) *Table {
	picked, columns := Table{columns: changed}, slices.Clone(t.columns)
	for j, c := range columns {
		if picked.lookUp(c.Name) != nil {
			columns[j] = f(c)
		}
	}
	return t.withColumns(columns)
}
