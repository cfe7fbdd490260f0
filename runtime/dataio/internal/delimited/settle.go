package delimited

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// sharedMark returns the decimal mark that the file shows, or 0. Text has no say, even if
// it looks like numbers: "1,2" and 1.234.567 must not turn another column's 1.250 into 1250.
func (r *reader) sharedMark() byte {
	var seen form
	for _, f := range r.fields {
		if !f.seen.has(words) && (!f.seen.has(needsPoint) || !f.seen.has(needsComma)) {
			seen |= f.seen
		}
	}
	byPoint, byComma := seen.has(point), seen.has(comma)
	if r.AllNumbers { // then there is no text
		byPoint, byComma = seen.has(needsPoint), seen.has(needsComma)
	}
	byPoint = byPoint || !byComma && r.favoursPoints() && seen.has(pointOrGroup|pointGroups|commaGroups)
	switch {
	case r.Decimal != 0 || byPoint == byComma:
		return r.Decimal
	case byPoint:
		return '.'
	}
	return ','
}

// favoursPoints reports whether the separator is one that goes with decimal points.
func (r *reader) favoursPoints() bool { return r.data.separator == ',' || r.data.separator == ' ' }

// decide says which fields are numbers, by the file's decimal mark or else by their own. It reports whether any needs text that it has not kept.
func (r *reader) decide() (needsScan bool) {
	r.mark = r.sharedMark()
	for j := range r.fields {
		f := &r.fields[j]
		switch f.isNumbers, f.grouped, f.inDoubt = !f.seen.has(words), 0, false; {
		case !f.isNumbers:
		case r.mark == '.' || r.mark == 0 && f.seen.has(needsPoint):
			f.isNumbers, f.grouped = !f.seen.has(needsComma), f.seen&commaOrGroup
		case r.mark == ',' || f.seen.has(needsComma) && !f.seen.has(comma) && r.data.separator != ',':
			f.isNumbers, f.grouped = !f.seen.has(needsPoint), f.seen&pointOrGroup
		default:
			f.inDoubt = f.seen.has(doubtful)
		}
		if !f.keepsText && f.timeLength == 0 && (!f.isNumbers || f.inDoubt || f.seen.has(f.grouped|padded|long)) {
			f.keepsText, needsScan = true, true
		}
	}
	return needsScan
}

// settle gives each column its type.
func (r *reader) settle() error {
	errs := make([]error, r.width)
	r.Columns = make([]*column.Column, r.width)
	column.Each(r.width, len(r.Lines), func(j int) {
		texts := r.fields[j].texts.Column(r.fields[j].name)
		texts.Position, texts.Decimal, texts.OpenDecimal = j+1, r.mark, !r.favoursPoints()
		r.Columns[j], errs[j] = r.typed(&r.fields[j], texts, func(i int) column.Place { return column.Line(int(r.Lines[i])) })
	})
	return cmp.Or(errs...)
}

func (r *reader) typed(f *field, texts *column.Column, placeOf func(int) column.Place) (*column.Column, error) {
	fail := func(i int, format string) (*column.Column, error) {
		return nil, texts.Errorf(placeOf(i), format, texts.Text(i))
	}
	texts.Padded = f.seen.has(padded) && !f.seen.has(words|fractions|pointGroups|commaGroups)
	switch {
	case f.timeLength > 0:
		return column.OfSeconds(texts.Meta, f.numbers, f.timeLength), nil
	case f.inDoubt:
		return fail(slices.IndexFunc(texts.Strings(), func(text string) bool { return formOf(text).has(doubtful) }),
			"%.40q may or may not have a decimal mark; pass dataio.Decimal('.') or dataio.Decimal(',') to LoadTable or Load, or keep the column with dataio.Text and mend it with MapText")
	case f.isNumbers && (!texts.Padded || r.AllNumbers):
		numbers, inexact := f.asNumbers(texts)
		if inexact < 0 || r.Round {
			return numbers, nil
		} else if r.AllNumbers || f.seen.has(fractions) { // integers alone are codes, and stay text
			return fail(inexact, "%.40s has more digits than this column can hold; keep it as text with dataio.Text, or allow rounding with dataio.As(tensor.Float64)")
		}
	case !f.isNumbers && !f.isText:
		if bools := texts.ParseBools(isMissing); bools != nil {
			return bools, nil
		}
		// Write spells times without letters. So in its files, a date with letters is text that needed no prefix.
		first := slices.IndexFunc(texts.Texts, func(text string) bool { return !isMissing(text) })
		if r.AllNumbers || r.saved && first >= 0 && strings.ContainsFunc(texts.Texts[first], unicode.IsLetter) {
			break
		}
		if times, doubt := texts.ParseTimesInAnyOrder(r.DayFirst, isMissing); doubt >= 0 {
			return fail(doubt, "%.40q may have the day or the month first; say which with dataio.DayFirst(true) or dataio.DayFirst(false)")
		} else if times != nil {
			return times, nil
		}
	}
	for k, text := range texts.Texts {
		if f.isNumbers && isMissing(text) {
			texts.Texts[k] = ""
		}
	}
	if k := decodeTexts(texts.Texts); k >= 0 {
		return fail(slices.Index(texts.Codes, int32(k)), notUTF8)
	}
	return texts, nil
}

// asNumbers returns the field as numbers, and the first row that loses digits, or -1. texts is empty unless it was kept.
func (f *field) asNumbers(texts *column.Column) (_ *column.Column, inexact int) {
	floats := &column.Column{Meta: column.Meta{Name: f.name, Position: texts.Position, Wide: f.seen.has(large | long)}, Floats: f.numbers}
	for i := 0; f.grouped != 0 && i < len(f.numbers); i++ {
		if formOf(texts.Text(i)) == f.grouped {
			f.numbers[i] = math.Round(1000 * f.numbers[i])
		}
	}
	whole := f.seen > missing && !f.seen.has(fractions&^f.grouped)
	if !whole && !f.seen.has(long) {
		return floats, -1
	}
	ints := &column.Column{Meta: floats.Meta, Ints: column.Make[int64](len(f.numbers)), Null: make([]bool, len(f.numbers))}
	ints.Type, inexact = column.Int, -1
	for i, v := range f.numbers {
		switch ints.Null[i] = v != v; {
		case math.Abs(v) < 1<<53:
			ints.Ints[i] = int64(v)
		case v == v && !formOf(texts.Text(i)).has(fractions):
			exact, err := strconv.ParseInt(texts.Text(i), 10, 64)
			ints.Ints[i], whole = exact, whole && err == nil
			if inexact < 0 && strconv.FormatFloat(v, 'f', 0, 64) != strings.TrimLeft(texts.Text(i), "+0") {
				inexact = i
			}
		}
	}
	if whole {
		return ints.Settled(), -1
	}
	return floats, inexact
}

// checkFooter asks about a last row that alone is labelled as a total, since it would double every sum.
func (r *reader) checkFooter() error {
	last := len(r.Lines) - 1
	j := slices.IndexFunc(r.Columns, func(c *column.Column) bool { return last > 1 && !c.IsMissing(last) })
	if j < 0 || r.MaxRows > 0 || r.saved || !slices.ContainsFunc(r.Columns, (*column.Column).IsNumeric) {
		return nil
	}
	labels, totals := r.Columns[j], []string{"total", "totals", "sum", "grand total"}
	if !slices.Contains(totals, strings.ToLower(strings.TrimSuffix(labels.Text(last), ":"))) || slices.Index(labels.Strings(), labels.Text(last)) < last {
		return nil
	}
	return labels.Errorf(column.Line(int(r.Lines[last])), "the last row may be a total; leave it out with dataio.MaxRows(%d), or keep it with dataio.MaxRows(%d)", last, last+1)
}

// checkEmptyRows asks about lines of separators alone above the last row. They are gaps in a spreadsheet
// if a column that is not floats has all its other values. Otherwise they may be how pandas saves a row of NaN.
func (r *reader) checkEmptyRows() error {
	isKey := func(c *column.Column) bool { return c.Type != column.Float && c.CountMissing() == 0 }
	if r.KeepEmptyRows != nil || r.data.firstEmpty == 0 || len(r.Lines) == 0 || r.data.firstEmpty > int(r.Lines[len(r.Lines)-1]) || slices.ContainsFunc(r.Columns, isKey) {
		return nil
	}
	return errorAt(r.data.firstEmpty, 1, "this line of separators alone may be a row of missing values, or a gap; say which with dataio.KeepEmptyRows(true) or dataio.KeepEmptyRows(false)")
}

func isMissing(text string) bool { return len(text) <= 4 && (formOf(text) == missing || text == "NaT") }

const notUTF8 = `%.40q is not UTF-8; name the file's encoding, as in dataio.Encoding("windows-1252")`

// decodeTexts turns cells into the text that they stand for, in memory of its own. It returns the first that is not UTF-8, or -1.
func decodeTexts(texts []string) int {
	for k, text := range texts {
		if !utf8.ValidString(text) {
			return k
		}
		texts[k] = trimTextPrefix(text)
	}
	column.Detach(texts)
	return -1
}

// Retyped returns a Text column as a file of that column alone would give it. placeOf names the rows in errors.
func Retyped(c *column.Column, placeOf func(int) column.Place, o Options) (*column.Column, error) {
	r := &reader{Options: o, layout: layout{data: scanner{separator: o.Separator}}, fields: []field{{name: c.Name}}}
	for i := range c.Len() {
		r.add(&r.fields[0], cell{text: c.Text(i)})
	}
	r.decide()
	return r.typed(&r.fields[0], c.Compact(), placeOf)
}
