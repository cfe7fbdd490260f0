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

const adviceOnMarks = "name the decimal mark with dataio.Decimal('.') or dataio.Decimal(',')"

// mayBeNumbers reports whether all the cells so far are numbers under one decimal mark.
func (f *field) mayBeNumbers() bool {
	return !f.seen.has(words) && (!f.seen.has(needsPoint) || !f.seen.has(needsComma))
}

// first returns the first cell of some forms.
func (f *field) first(forms form) example {
	return f.examples[slices.IndexFunc(f.examples, func(e example) bool { return e.form.has(forms) })]
}

// sharedMark returns the decimal mark that the file shows, or 0. Only columns of numbers have a say, and
// those with commas only if they cannot be lists: "1,2" must not turn another column's 1.250 into 1250.
func (r *reader) sharedMark() (byte, error) {
	var withPoint, withComma, likelyPoint *field
	sure, separator := false, r.data.separator
	for j := range r.fields {
		switch f := &r.fields[j]; {
		case !f.mayBeNumbers():
		case f.seen.has(point):
			withPoint = cmp.Or(withPoint, f)
		case f.seen.has(comma):
			withComma, sure = cmp.Or(withComma, f), sure || f.sure || r.AllNumbers
		case f.seen.has(pointOrGroup|commaGroups) && !f.seen.has(needsComma) && (separator == ',' || separator == ' '):
			likelyPoint = f
		}
	}
	switch {
	case r.Decimal != 0:
		return r.Decimal, nil
	case withPoint != nil && withComma != nil && (separator == ';' || r.AllNumbers):
		a, b := withComma.first(comma), withPoint.first(point)
		return 0, withComma.Errorf(a.row, "%.40q implies a decimal comma, but %.40q in row %d, column %d implies a point; %s, or keep one column as text with dataio.Text",
			a.text, b.text, b.row, withPoint.Position, adviceOnMarks)
	case withPoint != nil || likelyPoint != nil && !sure:
		return '.', nil
	case sure && likelyPoint == nil:
		return ',', nil
	case withComma != nil && separator == ',':
		e := withComma.first(comma)
		return 0, withComma.Errorf(e.row, "%.40q may be a number with a decimal comma, or a list; pass dataio.Decimal(',') for numbers, or dataio.Decimal('.') to keep it as text", e.text)
	}
	return 0, nil
}

// plan returns whether a column is numbers, and which of its forms then have a mark that groups thousands.
// Those that it leaves open could be either.
func (r *reader) plan(f *field, mark byte) (isNumbers bool, grouped, open form) {
	switch {
	case !f.mayBeNumbers():
		return false, 0, 0
	case mark == '.' || mark == 0 && f.seen.has(needsPoint):
		return !f.seen.has(needsComma), f.seen & commaOrGroup, 0
	case mark == ',' || f.seen.has(needsComma):
		return !f.seen.has(needsPoint) && (mark == ',' || r.data.separator != ','), f.seen & pointOrGroup, 0
	}
	return true, 0, f.seen & (pointOrGroup | commaOrGroup)
}

// keepMoreText marks the columns whose parsed values will not do, and reports whether any are new.
func (r *reader) keepMoreText() (more bool) {
	mark, _ := r.sharedMark()
	for j := range r.fields {
		f := &r.fields[j]
		if isNumbers, grouped, _ := r.plan(f, mark); !f.keepsText && (!isNumbers || grouped != 0 || f.seen.has(padded|long|pointGroups|commaGroups)) {
			f.keepsText, more = true, true
		}
	}
	return more
}

// settle gives each column its type.
func (r *reader) settle() ([]*column.Column, error) {
	mark, err := r.sharedMark()
	if err != nil {
		return nil, err
	}
	columns, errs := make([]*column.Column, r.width), make([]error, r.width)
	// Write saves times without letters. So in its files, a date with letters is text that needed no prefix.
	saved := r.isSaved()
	column.Each(r.width, len(r.lines), func(j int) {
		if columns[j], errs[j] = r.settleField(&r.fields[j], mark, saved); errs[j] == nil {
			columns[j].Name, columns[j].Position = r.fields[j].title(), j+1
		}
	})
	return columns, cmp.Or(errs...)
}

func (r *reader) settleField(f *field, mark byte, saved bool) (*column.Column, error) {
	isNumbers, grouped, open := r.plan(f, mark)
	texts := f.texts.Column(f.Name)
	lineOf := func(entry int) int { return int(r.lines[slices.Index(texts.Codes, int32(entry))]) }
	switch {
	case open != 0:
		e := f.first(open)
		return nil, f.Errorf(e.row, "the mark in %q may be a decimal one or group thousands; %s", e.text, adviceOnMarks)
	case f.seen.has(padded) && f.seen&^(integer|large|long|padded|missing) == 0 && !r.AllNumbers:
		texts.Padded = true
	case isNumbers && !f.keepsText:
		return f.asNumbers(f.numbers, nil, 0), nil
	case isNumbers:
		numbers, inexact := f.parseAgain(grouped)
		if inexact < 0 || r.Round {
			return texts.Expand(numbers), nil
		}
		if r.AllNumbers || f.seen&^(integers|missing) != 0 { // integers alone are codes, and stay text
			return nil, f.Errorf(lineOf(inexact), "%.40s has more digits than this column can hold; keep it as text with dataio.Text(%q), or allow rounding with dataio.As(tensor.Float64)", texts.Texts[inexact], f.title())
		}
	case !f.isText:
		if bools := parseBools(texts); bools != nil {
			return bools, nil
		}
		if first := slices.IndexFunc(texts.Texts, func(text string) bool { return !isMissing(text) }); r.AllNumbers || first < 0 || saved && strings.ContainsFunc(texts.Texts[first], unicode.IsLetter) {
			break
		}
		if times, doubt := parseTimes(texts, r.DayFirst); doubt >= 0 {
			return nil, f.Errorf(int(r.lines[doubt]), "%.40q may have the day or the month first; say which with dataio.DayFirst(true) or dataio.DayFirst(false)", texts.Text(doubt))
		} else if times != nil {
			return times, nil
		}
	}
	for k, text := range texts.Texts {
		if isNumbers && isMissing(text) {
			texts.Texts[k] = ""
		}
	}
	texts.Decimal, texts.OpenDecimal = mark, r.data.separator == ';' || r.data.separator == '\t'
	if bad := decodeTexts(texts.Texts); bad >= 0 {
		return nil, errNotUTF8(f.Meta, lineOf(bad), texts.Texts[bad])
	}
	return texts, nil
}

// checkFooter asks about a last row that is labelled as a total and is one, since it would double every sum.
func (r *reader) checkFooter(columns []*column.Column) error {
	last := len(r.lines) - 1
	label := slices.IndexFunc(columns, func(c *column.Column) bool { return last > 1 && !c.IsMissing(last) })
	if label < 0 || r.MaxRows > 0 || r.isSaved() || !slices.Contains([]string{"total", "totals", "sum", "grand total"}, strings.ToLower(strings.TrimSuffix(columns[label].Text(last), ":"))) {
		return nil
	}
	for _, c := range columns {
		if c.Type > column.Int {
			continue
		}
		values, sum := c.Numbers(), 0.0
		for _, v := range values[:last] {
			if v == v {
				sum += v
			}
		}
		if math.Abs(values[last]-sum) < 1e-3*math.Abs(sum) {
			return columns[label].Errorf(int(r.lines[last]), "the last row adds up those above it; leave it out with dataio.MaxRows(%d), or keep it with dataio.MaxRows(%d)", last, last+1)
		}
	}
	return nil
}

// isSaved reports whether the file is as Write leaves one.
func (r *reader) isSaved() bool {
	return r.header != nil && isQuotedApart(r.header.cells[:r.width], r.sampled)
}

// asNumbers returns values as an Int column if the field has only integers. exact has those, or is nil if the values are exact.
func (f *field) asNumbers(values []float64, exact []int64, grouped form) *column.Column {
	if f.seen == 0 || f.seen&^(integers|grouped) != 0 && (exact == nil || f.seen&^(integers|grouped) != missing) {
		return &column.Column{Meta: column.Meta{Wide: f.seen.has(integers &^ integer)}, Floats: values}
	}
	c := column.OfInts("", exact)
	if exact == nil {
		c.Ints = make([]int64, len(values))
		for i, v := range values {
			c.Ints[i] = int64(v)
		}
	} else {
		for _, v := range values {
			c.Null = append(c.Null, v != v)
		}
	}
	return c
}

// parseAgain returns the value of each entry of the field's dictionary, and the first that loses digits, or -1.
func (f *field) parseAgain(grouped form) (numbers *column.Column, inexact int) {
	values, exact := make([]float64, len(f.texts.Texts)), make([]int64, len(f.texts.Texts))
	overflows, inexact := false, -1
	for k, text := range f.texts.Texts {
		value, form := parse(text)
		if form.has(grouped) {
			value = math.Round(1000 * value)
		}
		if values[k] = value; form.has(integers) && math.Abs(value) >= 1<<53 {
			spelling, _ := standardize(text)
			var err error
			exact[k], err = strconv.ParseInt(spelling, 10, 64)
			if overflows = overflows || err != nil; inexact < 0 && strconv.FormatFloat(value, 'f', 0, 64) != strings.TrimLeft(spelling, "+0") {
				inexact = k
			}
		} else if form != missing {
			exact[k] = int64(value)
		}
	}
	if overflows {
		return column.OfFloats("", values), inexact
	}
	if numbers = f.asNumbers(values, exact, grouped); numbers.Type == column.Int {
		inexact = -1
	}
	return numbers, inexact
}

func isMissing(text string) bool { return len(text) <= 4 && (formOf(text) == missing || text == "NaT") }

func parseBool(text string) (value int64, ok bool) {
	if strings.EqualFold(text, "true") {
		return 1, true
	}
	return 0, strings.EqualFold(text, "false")
}

// parseBools returns a column of text as Booleans, or nil if it is not that.
func parseBools(texts *column.Column) *column.Column {
	c := &column.Column{Meta: column.Meta{Type: column.Bool}}
	for _, text := range texts.Texts {
		value, ok := parseBool(text)
		if !ok && !isMissing(text) {
			return nil
		}
		if c.Ints, c.Null = append(c.Ints, value), append(c.Null, !ok); ok && c.Words[value] == "" {
			c.Words[value] = strings.Clone(text)
		}
	}
	if c.Words == [2]string{} {
		return nil
	}
	return texts.Expand(c)
}

// parseTimes returns a column of text as times, or nil if it is not that. If the
// order of day and month is open, it returns the first row where that matters, and else -1.
func parseTimes(texts *column.Column, dayFirst Choice) (times *column.Column, doubt int) {
	times = texts.ParseTimes(dayFirst == Yes, isMissing)
	isYearLast := func(text string) bool { return len(text) > 2 && (text[1] < '0' || text[2] < '0') }
	if times != nil && (dayFirst != Unknown || !slices.ContainsFunc(texts.Texts, isYearLast)) {
		return times, -1
	}
	other := texts.ParseTimes(dayFirst != Yes, isMissing)
	for i := 0; times != nil && other != nil && i < len(times.Ints); i++ {
		if times.Ints[i] != other.Ints[i] {
			return nil, i
		}
	}
	return cmp.Or(times, other), -1
}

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

func errNotUTF8(place column.Meta, line int, text string) error {
	return place.Errorf(line, `%.40q is not UTF-8; name the file's encoding, as in dataio.Encoding("windows-1252")`, text)
}

// FirstWords returns the first row of a Text column that keeps it from being numbers, or -1.
func FirstWords(c *column.Column) int {
	for _, forms := range []form{words, needsComma} {
		if i := slices.IndexFunc(c.Codes, func(code int32) bool { return formOf(c.Texts[code]).has(forms) }); i >= 0 {
			return i
		}
	}
	return -1
}

// Numbers returns a Text column as numbers, in which words are missing. rowOf gives the number of a row, for errors.
func Numbers(c *column.Column, rowOf func(i int) int) (*column.Column, error) {
	r := &reader{layout: layout{data: scanner{separator: ','}, width: 1}, Options: &Options{AllNumbers: true, Decimal: c.Decimal}, fields: []field{{Meta: c.Meta, keepsText: true}}}
	if c.OpenDecimal {
		r.data.separator = '\t'
	}
	for i := range c.Len() {
		text := c.Text(i)
		if formOf(text) == words {
			text = ""
		}
		r.add(&r.fields[0], cell{text: text}, rowOf(i))
		r.lines = append(r.lines, int32(rowOf(i)))
	}
	columns, err := r.settle()
	if err != nil {
		return nil, err
	}
	if columns[0].Position = c.Position; !columns[0].IsNumeric() {
		i := max(FirstWords(columns[0]), 0)
		return nil, c.Errorf(rowOf(i), "%.40q and the other numbers of its file do not agree on a decimal mark; mend the column with MapText", c.Text(i))
	}
	return columns[0], nil
}
