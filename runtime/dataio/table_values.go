package dataio

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/textorder"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// IsMissing returns a Bool for each row, for [Table.Filter]: whether a column has no value in it.
func (t *Table) IsMissing(name string) *tensor.Tensor {
	c := t.find("IsMissing", name)
	return t.where(c.IsMissing)
}

// IsIn returns a Bool for each row: whether a column has one of the values, which may also be given as a slice.
func (t *Table) IsIn(name string, values ...any) *tensor.Tensor {
	c := t.find("IsIn", name)
	if len(values) == 1 && reflect.ValueOf(values[0]).Kind() == reflect.Slice {
		list := reflect.ValueOf(values[0])
		values = make([]any, list.Len())
		for k := range values {
			values[k] = list.Index(k).Interface()
		}
	}
	found := make([]bool, t.rows)
	for _, onClocks := range []bool{false, true} {
		some := slices.DeleteFunc(slices.Clone(values), func(value any) bool { return needsClocks(c, value) != onClocks })
		if len(some) == 0 {
			continue
		}
		all := followedBy("IsIn", comparedWith(c, some[0]), some...)
		t.needOrder("IsIn", c, func(texts []string) *textorder.Fault {
			return textorder.CheckEquality(texts, all.Take(column.Sequence(all.Len())[t.rows:]).Strings())
		})
		g := column.Group(all.Len(), []*column.Column{all}, false)
		listed := make([]bool, len(g.Firsts)+1)
		for _, group := range g.Of[t.rows:] {
			listed[group+1] = group >= 0
		}
		for i := range found {
			found[i] = found[i] || listed[g.Of[i]+1]
		}
	}
	return t.where(func(i int) bool { return found[i] })
}

// Between returns a Bool for each row: whether a column's value lies from low to high, both included.
// A missing value does not. An end that is nil is open, and for times it may be a string:
//
//	trips.Between("pickup", "2019-03-01", "2019-03-15 12:00")
func (t *Table) Between(name string, low, high any) *tensor.Tensor {
	c := t.find("Between", name)
	// within reports whether a row lies on one side of an end, or at it.
	within := func(end any, side int) func(i int) bool {
		if end == nil {
			return func(int) bool { return true }
		}
		all := followedBy("Between", comparedWith(c, end), end)
		t.needOrder("Between", c, func(texts []string) *textorder.Fault {
			return textorder.CheckComparison(texts, all.Text(t.rows))
		})
		return func(i int) bool { return !all.IsMissing(t.rows) && side*all.Compare(i, t.rows) >= 0 }
	}
	above, below := within(low, 1), within(high, -1)
	return t.where(func(i int) bool { return !c.IsMissing(i) && above(i) && below(i) })
}

// needOrder panics if a column is text for dates or numbers in which check finds a fault.
func (t *Table) needOrder(op string, c *column.Column, check func(texts []string) *textorder.Fault) {
	if c.Type != column.Text {
		return
	}
	c = c.Compact()
	if fault := check(c.Texts); fault == nil {
		return
	} else if k := slices.Index(c.Texts, fault.Text); k >= 0 {
		must(op, c.Errorf(t.placeOf(slices.Index(c.Codes, int32(k))), "%v", fault))
	} else {
		raw.Failf(op, "column %.60q: %v", c.Name, fault)
	}
}

// needsClocks reports whether a value is a time with no zone, and the column has no one zone to read it in.
func needsClocks(c *column.Column, value any) bool {
	if x, isTensor := value.(*tensor.Tensor); isTensor {
		value = x.Item()
	}
	text, _ := value.(string)
	_, zoned, ok := column.ParseTime(text, false)
	return c.Offsets != nil && ok && !zoned
}

// comparedWith returns a column as a value is compared with it.
func comparedWith(c *column.Column, value any) *column.Column {
	if needsClocks(c, value) {
		return c.Clocks()
	}
	return c
}

// followedBy returns a column with some of the user's values after its rows, in a type that holds both.
func followedBy(op string, c *column.Column, values ...any) *column.Column {
	parts := []*column.Column{c}
	for _, value := range values {
		part := columnOfValue(op, c, value)
		if value != nil && !c.Accepts(part) {
			cure := ""
			if c.Type == column.Text && part.Type == column.Time {
				cure = "; convert the column with AsTimes"
			} else if c.Type == column.Text && part.IsNumeric() {
				cure = "; convert the column with AsNumbers"
			}
			raw.Failf(op, "column %q holds %s, but the value %.40s is %s%s", c.Name, c.TypeName(), fmt.Sprint(value), part.TypeName(), cure)
		}
		parts = append(parts, part)
	}
	all, err := column.Concat(parts...)
	must(op, err)
	return all
}

// columnOfValue returns a column of one value, as like another column as that value allows.
func columnOfValue(op string, like *column.Column, value any) *column.Column {
	if x, isTensor := value.(*tensor.Tensor); isTensor {
		value = x.Item()
	}
	if text, isText := value.(string); isText && like.Type == column.Time {
		at, zoned, ok := column.ParseTime(text, false)
		if !ok || len(text) < 10 || text[4] != '-' {
			raw.Failf(op, `column %q holds times, but %q is not one such as "2024-01-31" or "2024-01-31 08:30"`, like.Name, text)
		}
		if zone := like.Zone; !zoned && zone != nil {
			if like.Offsets != nil {
				if zone = like.SharedOffset(); zone == nil {
					raw.Failf(op, `the times of column %q differ in their offsets, so %q needs one, as in "2024-01-31 08:30+01:00"; or put them in one zone with InZone`, like.Name, text)
				}
			}
			at = withSameClock(at, zone)
		}
		return columnOfTime(op, like, at, true)
	}
	if at, isTime := value.(time.Time); isTime {
		return columnOfTime(op, like, at, !at.IsZero())
	}
	if value == nil {
		return column.Missing(like.Name, 1)
	}
	c := columnOfValues(op, like.Name, reflect.TypeOf(value), 1, func(int) reflect.Value { return reflect.ValueOf(value) })
	switch v := c.Floats; {
	case c.IsNumeric() && like.Narrow: // so that 0.1 equals the column's 0.1
		return &column.Column{Meta: like.Meta, Floats: []float64{float64(float32(c.Numbers()[0]))}}
	case v != nil && like.Type == column.Int && v[0] == math.Trunc(v[0]) && math.Abs(v[0]) < 1<<63:
		return column.OfInts(like.Name, []int64{int64(v[0])})
	}
	return c
}

func columnOfTime(op string, like *column.Column, at time.Time, isPresent bool) *column.Column {
	if like.Offsets == nil {
		at = at.In(cmp.Or(like.Zone, time.UTC)) // times with no zone are in UTC
	}
	c, err := column.OfTimes(like.Name, 1, func(int) (time.Time, bool, bool) { return at, like.Zone != nil, isPresent })
	must(op, err)
	return c
}

// withSameClock returns the time that shows the same clock in another zone.
func withSameClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

// Contains returns a Bool for each row: whether a column's text has a part. Missing text has none.
// To compare whole texts, use [Table.IsIn], or Equal and Less on the [Table.Column].
func (t *Table) Contains(name, part string) *tensor.Tensor {
	return t.whereText("Contains", name, func(text string) bool { return strings.Contains(text, part) })
}

// HasPrefix is [Table.Contains] for the start of the text.
func (t *Table) HasPrefix(name, prefix string) *tensor.Tensor {
	return t.whereText("HasPrefix", name, func(text string) bool { return strings.HasPrefix(text, prefix) })
}

// HasSuffix is [Table.Contains] for the end of the text.
func (t *Table) HasSuffix(name, suffix string) *tensor.Tensor {
	return t.whereText("HasSuffix", name, func(text string) bool { return strings.HasSuffix(text, suffix) })
}

// Matches is [Table.Contains] for a regular expression, such as "(?i)^upper (east|west)".
func (t *Table) Matches(name, pattern string) *tensor.Tensor {
	re, err := regexp.Compile(pattern)
	if err != nil {
		raw.Failf("Matches", "%w", err)
	}
	return t.whereText("Matches", name, re.MatchString)
}

func (t *Table) whereText(op, name string, f func(string) bool) *tensor.Tensor {
	c := t.findTyped(op, name, column.Text).Compact()
	results := make([]bool, len(c.Texts))
	for k, text := range c.Texts {
		results[k] = text != "" && f(text)
	}
	return t.where(func(i int) bool { return results[c.Codes[i]] })
}

// MapText returns the table with f, such as strings.ToLower, applied to a column of text. Missing text stays so.
func (t *Table) MapText(name string, f func(string) string) *Table {
	c := t.findTyped("MapText", name, column.Text).Compact()
	if c.Padded = false; f == nil {
		raw.Failf("MapText", "the function is nil")
	}
	for k, text := range c.Texts {
		if text != "" {
			c.Texts[k] = f(text)
		}
	}
	return t.with(c)
}

// AsNumbers returns the table with the named columns of text as numbers. Words such as "-" or "unknown" become
// missing. It panics, with the row, at a cell such as "$12" or "(5)", whose digits would be lost: mend those with [Table.MapText].
func (t *Table) AsNumbers(names ...string) *Table {
	if len(names) == 0 {
		raw.Failf("AsNumbers", "needs the name of a column")
	}
	return t.change(t.findAll("AsNumbers", names), func(c *column.Column) *column.Column {
		var err error
		if c.Type == column.Text {
			c, err = t.parseNumbers(c)
		} else {
			c, err = t.numeric(c)
		}
		must("AsNumbers", err)
		return c
	})
}

// FillMissing returns the table with a value wherever the named columns have none. With no names it fills
// all the columns of the value's kind: numbers, Booleans, times or text.
//
//	passengers.FillMissing(passengers.Median("age"), "age").FillMissing("unknown", "deck")
func (t *Table) FillMissing(value any, names ...string) *Table {
	kind := columnOfValue("FillMissing", &column.Column{Meta: column.Meta{Name: "value"}}, value).Type
	return t.change(t.findOrAll("FillMissing", names), func(c *column.Column) *column.Column {
		if len(names) == 0 && (max(c.Type, column.Int) != max(kind, column.Int) || c.CountMissing() == 0) {
			return c
		}
		all, rows := followedBy("FillMissing", c, value), column.Sequence(t.rows)
		if c.CountMissing() == 0 {
			return c
		}
		for i := range rows {
			if c.IsMissing(i) {
				rows[i] = int32(t.rows)
			}
		}
		return all.Take(rows).Settled()
	})
}

// FillForward returns the table with each missing value of the named columns, or of all, replaced by the last value above it.
func (t *Table) FillForward(names ...string) *Table {
	return t.change(t.findOrAll("FillForward", names), func(c *column.Column) *column.Column {
		rows := column.Sequence(t.rows)
		for i := 1; i < len(rows); i++ {
			if c.IsMissing(i) {
				rows[i] = rows[i-1]
			}
		}
		return c.Take(rows).Settled()
	})
}
