// Package column holds the columns of a table, and sorts, groups and aggregates them.
// The readers of each file format produce these columns, and the writers consume them.
package column

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
)

// MaxRows is the most rows that a column can have, since rows are numbered with int32.
const MaxRows = math.MaxInt32

// A Type is the kind of value that a column holds.
type Type uint8

// The types.
const (
	Float Type = iota
	Int
	Bool
	Time
	Text
)

// A Column is a named sequence of values, some of which may be missing. Once it is built it never
// changes, so columns share their slices freely.
type Column struct {
	Meta
	// Floats holds a Float column. A missing value is NaN.
	Floats []float64
	// Ints holds an Int, Bool or Time column. Null marks its missing values, and may be nil.
	Ints []int64
	Null []bool
	// Offsets has each time's own seconds east of UTC, if the times of a column differ in their zones. Zone is then UTC.
	Offsets []int32
	// A Text column is dictionary-encoded: row i is Texts[Codes[i]]. A missing value is "".
	// Texts may have duplicates, and entries that no row uses.
	Codes []int32
	Texts []string
}

// Meta is what a column is, apart from its values.
type Meta struct {
	Name string
	// Position is the column's number in its file, from 1, for errors. It is 0 if there is no file.
	Position int
	Type     Type
	// Narrow marks floats that were float32. Wide marks floats that were large integers, which must not be rounded.
	Narrow, Wide bool
	// IsKey marks a column by whose values a summary's rows were grouped.
	IsKey bool
	// Padded marks text that is integers with leading zeros.
	Padded bool
	// Decimal is the decimal mark of any numbers in text, if its file shows that. OpenDecimal is set if it could be either.
	Decimal     byte
	OpenDecimal bool
	// Words are the spellings of false and true, if a file gave them.
	Words [2]string
	// Times count microseconds from 1970, or nanoseconds if Nanos is set. Zone is nil if they name none.
	Nanos, DateOnly bool
	Zone            *time.Location
}

// A Place is how an error names a row: by its line in a file, or else by its number. Both count from 1.
type Place string

// Line returns the place of the row that starts on a line.
func Line(number int) Place { return Place("line " + strconv.Itoa(number)) }

// Row returns the place of the row at an index.
func Row(i int) Place { return Place("row " + strconv.Itoa(i+1)) }

// Errorf returns an error about the column's cell in a row.
func (m Meta) Errorf(row Place, format string, args ...any) error {
	place := fmt.Sprintf("column %d (%.60q)", m.Position, m.Name)
	if m.Name == "" {
		place = fmt.Sprintf("column %d", m.Position)
	} else if m.Position == 0 {
		place = fmt.Sprintf("column %.60q", m.Name)
	}
	return Refuse("%s, %s: %s", row, place, fmt.Sprintf(format, args...))
}

// Refuse returns the error for bad input.
func Refuse(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, "", format, args...)
}

// TypeName returns the type as users see it.
func (m Meta) TypeName() string {
	switch {
	case m.Type == Float && m.Narrow:
		return "float32"
	case m.Type == Time && m.DateOnly:
		return "date"
	}
	return [...]string{"float64", "int64", "bool", "time", "string"}[m.Type]
}

// IsNumeric reports whether the values are numbers. Booleans count as 0 and 1.
func (m Meta) IsNumeric() bool { return m.Type <= Bool }

// OfFloats returns a Float column that owns the values.
func OfFloats(name string, values []float64) *Column {
	return &Column{Meta: Meta{Name: name}, Floats: values}
}

// OfInts returns an Int column that owns the values.
func OfInts(name string, values []int64) *Column {
	return &Column{Meta: Meta{Name: name, Type: Int}, Ints: values}
}

// Len returns the number of rows.
func (c *Column) Len() int { return len(c.Floats) + len(c.Ints) + len(c.Codes) }

// Renamed returns the column under another name.
func (c *Column) Renamed(name string) *Column {
	renamed := *c
	renamed.Name = name
	return &renamed
}

// IsMissing reports whether a row has no value.
func (c *Column) IsMissing(i int) bool {
	switch c.Type {
	case Float:
		return c.Floats[i] != c.Floats[i]
	case Text:
		return c.Texts[c.Codes[i]] == ""
	}
	return c.Null != nil && c.Null[i]
}

// CountMissing returns how many rows have no value.
func (c *Column) CountMissing() (count int) {
	for i := range c.Len() {
		if c.IsMissing(i) {
			count++
		}
	}
	return count
}

// Text returns a value in full, as the name of a class: 2 and 2.0 are the same.
func (c *Column) Text(i int) string {
	switch {
	case c.Type == Text:
		return c.Texts[c.Codes[i]]
	case c.Type == Float:
		v, style, bits := c.Floats[i], byte('g'), 64
		if c.Narrow {
			bits = 32
		}
		if v == 0 {
			return "0"
		} else if math.Abs(v) >= 1e-4 && math.Abs(v) < 1e21 {
			style = 'f'
		}
		return strconv.FormatFloat(v, style, -1, bits)
	case c.IsMissing(i):
		return ""
	case c.Type == Bool:
		return cmp.Or(c.Words[c.Ints[i]], strconv.FormatBool(c.Ints[i] != 0))
	case c.Type == Time:
		return c.Time(i).Format(c.layout())
	}
	return strconv.FormatInt(c.Ints[i], 10)
}

// Numbers returns a numeric column's values, with NaN for the missing ones. They must not be modified.
func (c *Column) Numbers() []float64 {
	if c.Type == Float {
		return c.Floats
	}
	numbers := Make[float64](len(c.Ints))
	for i, v := range c.Ints {
		if numbers[i] = float64(v); c.Null != nil && c.Null[i] {
			numbers[i] = math.NaN()
		}
	}
	return numbers
}

// FirstInexact returns the first row with an integer that float64 would change, or -1.
func (c *Column) FirstInexact() int {
	return slices.IndexFunc(c.Ints, func(v int64) bool { return float64(v) == 1<<63 || int64(float64(v)) != v })
}

// asFloats returns a numeric column as a Float one.
func (c *Column) asFloats() *Column {
	if c.Type == Float {
		return c
	}
	wide := slices.ContainsFunc(c.Ints, func(v int64) bool { return v > 1<<24 || v < -1<<24 })
	return &Column{Meta: Meta{Name: c.Name, Position: c.Position, Wide: wide}, Floats: c.Numbers()}
}

// Settled returns the column in its usual form. Integers with missing values become floats,
// as in pandas, unless that would change one of them.
func (c *Column) Settled() *Column {
	switch {
	case c.Null == nil:
	case !slices.Contains(c.Null, true):
		return &Column{Meta: c.Meta, Ints: c.Ints, Offsets: c.Offsets}
	case c.Type == Int && c.FirstInexact() < 0:
		return c.asFloats()
	}
	return c
}

// Take returns the values in some rows.
func (c *Column) Take(rows []int32) *Column {
	return &Column{c.Meta, Gather(c.Floats, rows), Gather(c.Ints, rows), Gather(c.Null, rows), Gather(c.Offsets, rows), Gather(c.Codes, rows), c.Texts}
}

// TakeOrMissing is Take, with a missing value for each row that is -1.
func (c *Column) TakeOrMissing(rows []int32) *Column {
	if !slices.Contains(rows, -1) {
		return c.Take(rows)
	}
	taken := &Column{Meta: c.Meta}
	switch c.Type {
	case Float:
		taken.Floats = gatherOr(c.Floats, rows, math.NaN())
	case Text:
		taken.Codes, taken.Texts = gatherOr(c.Codes, rows, int32(len(c.Texts))), append(slices.Clip(c.Texts), "")
	default:
		taken.Ints, taken.Null = gatherOr(c.Ints, rows, 0), make([]bool, len(rows))
		for k, i := range rows {
			taken.Null[k] = i < 0 || c.Null != nil && c.Null[i]
		}
		if c.Offsets != nil {
			taken.Offsets = gatherOr(c.Offsets, rows, 0)
		}
	}
	return taken.Settled()
}

// Gather returns the values at some indices. Nil stays nil.
func Gather[T any, I int | int32](values []T, rows []I) []T {
	if values == nil {
		return nil
	}
	gathered := Make[T](len(rows))
	Spans(len(rows), 1, func(from, to int) { gatherInto(gathered[from:to], values, rows[from:to]) })
	return gathered
}

func gatherInto[T any, I int | int32](gathered, values []T, rows []I) {
	for k, i := range rows {
		gathered[k] = values[i]
	}
}

func gatherOr[T any](values []T, rows []int32, missing T) []T {
	gathered := Make[T](len(rows))
	Spans(len(rows), 1, func(from, to int) {
		for k, i := range rows[from:to] {
			if i >= 0 {
				gathered[from+k] = values[i]
			} else {
				gathered[from+k] = missing
			}
		}
	})
	return gathered
}

// IsSequence reports whether rows count up from 0.
func IsSequence(rows []int32) bool {
	for k, i := range rows {
		if int(i) != k {
			return false
		}
	}
	return true
}

// Sequence returns the numbers from 0 below n.
func Sequence(n int) []int32 {
	rows := Make[int32](n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
