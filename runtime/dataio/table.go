package dataio

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/delimited"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Table is named columns of numbers or text. It never changes: its methods return
// new tables. They panic with a *status.Error if it has no column of a name.
type Table struct {
	columns []column
	// lines has the line of the file that each row came from, for errors.
	lines []int
	// dtype is that of Features, if the user chose one.
	dtype tensor.DType
}

type column struct {
	delimited.Column
	// dtype is String, Int64, Float32 or Float64.
	dtype tensor.DType
}

// NewTable returns a table with a copy of the columns, which are vectors of real numbers or text.
func NewTable(names []string, columns ...*tensor.Tensor) *Table {
	if len(names) != len(columns) || len(names) == 0 {
		raw.Failf("NewTable", "needs a name for each column, and at least one, but has %d names and %d columns", len(names), len(columns))
	}
	t := &Table{lines: make([]int, countRows("NewTable", columns))}
	for i := range t.lines {
		t.lines[i] = i + 1
	}
	for j, x := range columns {
		t.columns = append(t.columns, t.newColumn("NewTable", j, names[j], x))
	}
	return t.distinct("NewTable")
}

func (t *Table) newColumn(op string, j int, name string, x *tensor.Tensor) column {
	raw.Need(op, x)
	if x.Rank() == 0 || x.Dim(0) != t.Len() || x.Size() != t.Len() || x.DType().Is(backend.Complexes) || name == "" {
		raw.Failf(op, "a column needs a name and %d real numbers or strings, but %q is %v%v", t.Len(), name, x.DType(), x.Shape())
	}
	c := column{dtype: x.DType().Widened()}
	c.Place = delimited.Place{Column: j + 1, Name: name}
	if c.dtype == tensor.String {
		c.Texts = x.Strings()
		return c
	}
	if c.Numbers = x.Float64s(); c.dtype.Is(backend.Floats) {
		return c
	}
	c.dtype, c.Wide = tensor.Int64, true
	for _, v := range x.Ints() {
		if v < 0 && x.DType() == tensor.Uint64 {
			raw.Failf(op, "column %q has %d, which is too large for int64", name, uint64(v))
		}
		c.Integers = append(c.Integers, int64(v))
	}
	return c
}

// duplicateNames returns the first two columns that have one name, if there are any.
func (t *Table) duplicateNames() (first, second *column) {
	seen := map[string]*column{}
	for j := range t.columns {
		c := &t.columns[j]
		if first := seen[c.Title()]; first != nil {
			return first, c
		}
		seen[c.Title()] = c
	}
	return nil, nil
}

func (t *Table) distinct(op string) *Table {
	if _, second := t.duplicateNames(); second != nil {
		raw.Failf(op, "two columns are named %q", second.Title())
	}
	return t
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.need("Len").lines) }

func (t *Table) need(op string) *Table {
	if t == nil {
		raw.Failf(op, "the table is nil; check the error of LoadTable")
	}
	return t
}

// Names returns the names of the columns, in order.
func (t *Table) Names() []string {
	var names []string
	for j := range t.need("Names").columns {
		names = append(names, t.columns[j].Title())
	}
	return names
}

func (t *Table) find(op, name string) *column {
	for j := range t.need(op).columns {
		if t.columns[j].Title() == name {
			return &t.columns[j]
		}
	}
	panic(status.Errorf(status.NotFound, op, "there is no column %q; the columns are %s", name, listed(t.Names())))
}

// listed returns the first of some names, for an error.
func listed(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%.60q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%.60q", names)
}

// Column returns a column's exact values as a vector: String, Int64 if all are written as
// integers, or else Float64. One that was made from narrower floats is Float32.
func (t *Table) Column(name string) *tensor.Tensor { return placer()(t.find("Column", name).vector()) }

func (c *column) vector() *tensor.Tensor {
	switch c.dtype {
	case tensor.String:
		return onHost(c.dtype, tensor.Shape{len(c.Texts)}, c.Texts)
	case tensor.Int64:
		return onHost(c.dtype, tensor.Shape{len(c.Numbers)}, c.integers())
	}
	return converted(onHost(tensor.Float64, tensor.Shape{len(c.Numbers)}, c.Numbers), c.dtype)
}

func (c *column) integers() []int64 {
	if c.Integers != nil {
		return c.Integers
	}
	integers := make([]int64, len(c.Numbers))
	for i, v := range c.Numbers {
		integers[i] = int64(v)
	}
	return integers
}

func (c *column) isMissing(i int) bool {
	if c.dtype == tensor.String {
		return c.Texts[i] == ""
	}
	return math.IsNaN(c.Numbers[i])
}

// text returns a cell as the name of a class. 2 and 2.0 are the same.
func (c *column) text(i int) string {
	switch {
	case c.dtype == tensor.String:
		return c.Texts[i]
	case c.Integers != nil:
		return strconv.FormatInt(c.Integers[i], 10)
	}
	v, style := c.Numbers[i], byte('g')
	if v == 0 {
		return "0"
	}
	if math.Abs(v) >= 1e-4 && math.Abs(v) < 1e21 {
		style = 'f'
	}
	return strconv.FormatFloat(v, style, -1, 8*c.dtype.Size())
}

// Features returns the named columns, or with no names all of them, as Float32
// [rows, columns], or in the dtype that [As] gave LoadTable. A missing value is NaN.
// It panics at a column of text, or at an integer that Float32 would change.
func (t *Table) Features(names ...string) *tensor.Tensor {
	if t.need("Features"); len(names) > 0 {
		t = t.pick("Features", names)
	}
	x, err := t.matrix()
	if err != nil {
		panic(status.Errorf(status.CodeOf(err), "Features", "%w", err))
	}
	return placer()(x)
}

// Classes returns the different values of a column, in order, without the missing ones.
func (t *Table) Classes(name string) []string {
	c, seen := t.find("Classes", name), map[string]bool{}
	var firsts []int
	for i := range t.lines {
		if class := c.text(i); !seen[class] && !c.isMissing(i) {
			seen[class], firsts = true, append(firsts, i)
		}
	}
	slices.SortFunc(firsts, func(a, b int) int {
		if c.dtype != tensor.String && c.Numbers[a] != c.Numbers[b] {
			return cmp.Compare(c.Numbers[a], c.Numbers[b])
		}
		return strings.Compare(c.text(a), c.text(b))
	})
	classes := make([]string, len(firsts))
	for k, i := range firsts {
		classes[k] = c.text(i)
	}
	return classes
}

// Labels returns a column as Int64 indices into classes. Give a training table's
// [Table.Classes] to its test table too, and the two agree. It panics, with the row,
// at a value that is missing or is not among them.
func (t *Table) Labels(name string, classes []string) *tensor.Tensor {
	c, indices := t.find("Labels", name), indexClasses("Labels", classes)
	labels := make([]int64, t.Len())
	for i, line := range t.lines {
		var known bool
		if labels[i], known = indices[c.text(i)]; known {
			continue
		}
		if c.isMissing(i) {
			raw.Failf("Labels", "%w", c.At(line).Errorf("the label is missing; leave such rows out with DropMissing(%q)", name))
		}
		raw.Failf("Labels", "%w", c.At(line).Errorf("%.60q is not one of the classes %s", c.text(i), listed(classes)))
	}
	return placer()(onHost(tensor.Int64, tensor.Shape{len(labels)}, labels))
}

func indexClasses(op string, classes []string) map[string]int64 {
	indices := map[string]int64{}
	for k, class := range classes {
		if _, twice := indices[class]; twice {
			raw.Failf(op, "the class %q comes twice", class)
		}
		indices[class] = int64(k)
	}
	return indices
}

func (t *Table) pick(op string, names []string) *Table {
	picked := &Table{lines: t.need(op).lines, dtype: t.dtype}
	for _, name := range names {
		picked.columns = append(picked.columns, *t.find(op, name))
	}
	return picked
}

// Select returns the table with only the named columns, in that order.
func (t *Table) Select(names ...string) *Table { return t.pick("Select", names).distinct("Select") }

// Drop returns the table without the named columns.
func (t *Table) Drop(names ...string) *Table {
	rest := t.pick("Drop", names)
	rest.columns = slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return slices.Contains(names, c.Title()) })
	return rest
}

// With returns the table with a vector as its last column, or in place of the column of that name.
func (t *Table) With(name string, values *tensor.Tensor) *Table {
	changed := *t.need("With")
	j := slices.Index(t.Names(), name)
	if changed.columns = slices.Clone(t.columns); j < 0 {
		j, changed.columns = len(t.columns), append(changed.columns, column{})
	}
	changed.columns[j] = t.newColumn("With", j, name, values)
	return &changed
}

// Take returns the rows at some indices, in their order.
func (t *Table) Take(rows *tensor.Tensor) *Table {
	raw.Need("Take", rows)
	if !rows.DType().Is(backend.Integers) || rows.Rank() != 1 {
		raw.Failf("Take", "needs a vector of indices, not %v%v", rows.DType(), rows.Shape())
	}
	indices, count := rows.Ints(), t.need("Take").Len()
	for k, i := range indices {
		if i < -count || i >= count {
			panic(status.Errorf(status.OutOfRange, "Take", "there is no row %d among %d", i, count))
		}
		indices[k] = (i + count) % count
	}
	return t.take(indices)
}

func (t *Table) take(rows []int) *Table {
	taken := &Table{slices.Clone(t.columns), gather(t.lines, rows), t.dtype}
	for j := range taken.columns {
		c := &taken.columns[j]
		c.Numbers, c.Integers, c.Texts = gather(c.Numbers, rows), gather(c.Integers, rows), gather(c.Texts, rows)
	}
	return taken
}

// gather returns the values at some indices. Nil stays nil.
func gather[T any](values []T, indices []int) []T {
	if values == nil {
		return nil
	}
	gathered := make([]T, len(indices))
	for k, i := range indices {
		gathered[k] = values[i]
	}
	return gathered
}

// DropMissing returns the rows that have a value in each of the named columns, or with no names in all.
func (t *Table) DropMissing(names ...string) *Table {
	checked := t.need("DropMissing")
	if len(names) > 0 {
		checked = t.pick("DropMissing", names)
	}
	var rows []int
	for i := range t.lines {
		if !slices.ContainsFunc(checked.columns, func(c column) bool { return c.isMissing(i) }) {
			rows = append(rows, i)
		}
	}
	return t.take(rows)
}

// Split divides the rows into two tables, as [Split] does for tensors.
func (t *Table) Split(fraction float64) (first, rest *Table) {
	a, b := partition("Split", fraction, t.need("Split").Len())
	return t.take(a.Rows()), t.take(b.Rows())
}

// Save writes the table, with its header, as .csv or .tsv, compressed if ".gz" follows that.
// Text that a spreadsheet would run or convert gets an apostrophe, which LoadTable removes.
func (t *Table) Save(uri string) error {
	f := formatByName(uri)
	if f != csvFormat && f != tsvFormat {
		return errWrongExtension("Save", uri, "a table's name must end with .csv or .tsv")
	}
	if len(t.need("Save").columns) == 0 {
		return errWrongExtension("Save", uri, "the table has no columns")
	}
	return writeFile("Save", uri, func(w io.Writer) error {
		vectors := make([]*tensor.Tensor, len(t.columns))
		defer raw.Release(vectors...)
		for j := range t.columns {
			vectors[j] = t.columns[j].vector()
		}
		return delimited.Write(w, f.separator(), t.Names(), vectors...)
	})
}
