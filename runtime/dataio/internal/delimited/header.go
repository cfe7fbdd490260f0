package delimited

import (
	"math"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// A comparison is how a row compares with those below it, column by column.
type comparison struct {
	top   []cell
	below []row
	// names lists the columns where the row breaks a run of numbers, Booleans or times, values
	// those where it continues one, and odd those where it has such a value above words.
	names, values, odd []int
}

func typeOf(text string) column.Type {
	_, _, monthFirst := column.ParseTime(text, false)
	switch _, _, dayFirst := column.ParseTime(text, true); {
	case !IsWords(text):
		return column.Float
	case column.IsBool(text):
		return column.Bool
	case monthFirst || dayFirst:
		return column.Time
	}
	return column.Text
}

func compare(rows []row, width int, o *Options) comparison {
	c := comparison{top: rows[0].cells[:width], below: slices.DeleteFunc(slices.Clone(rows[1:]), func(r row) bool { return !fits(r.cells, width) })}
	for j, top := range c.top {
		counts, filled := [column.Text + 1]int{}, 0
		for _, r := range c.below {
			if text := o.blanked(r.cells[j].text); !isMissing(text) {
				counts[typeOf(text)]++
				filled++
			}
		}
		switch own := typeOf(top.text); {
		case isMissing(o.blanked(top.text)):
		case own != column.Text && (counts[own] > 0 || filled == 0):
			c.values = append(c.values, j)
		case filled > 0 && 2*counts[column.Text] <= filled:
			c.names = append(c.names, j)
		case own != column.Text:
			c.odd = append(c.odd, j)
		}
	}
	return c
}

// isClearHeader reports whether the row has only names above the columns that are not text.
func (c comparison) isClearHeader() bool { return len(c.names) > 0 && len(c.values) == 0 }

// isHeader reports whether the first of the rows names the columns.
func isHeader(rows []row, width int, o *Options) (bool, error) {
	if o.Header != nil {
		return *o.Header, nil
	}
	c := compare(rows, width, o)
	if isSavedTable(c.top, c.below) && slices.ContainsFunc(c.top, func(c cell) bool { return !isNumber(c) && !needsQuotes(c.text) }) {
		return true, nil
	}
	if len(c.below) > 1 && len(c.values) == 0 {
		// The next row may be the header too, unless its words are one mark for no value.
		next, line := compare(c.below, width, o), c.below[0].line
		if next.isClearHeader() && !lists.All(next.names, func(j int) bool { return next.top[j] == next.top[next.names[0]] }) {
			return false, errorAt(line, next.names[0]+1, "%.40q may be a name, a unit or a value; pass dataio.SkipRows(%d) if this row is the header, "+
				"dataio.SkipRows(%d) and dataio.Names if it has units, or dataio.Header(true) if it is data", next.top[next.names[0]].text, line-1, line)
		}
	}
	header, known := c.isClearHeader(), c.isClearHeader()
	switch {
	case len(c.names)+len(c.odd) > 0:
	case len(c.values) > 0:
		header, known = c.judgeNumbers(o, o.AllNumbers && isSavedMatrix(rows))
	default:
		header, known = c.judgeWords()
	}
	if j := slices.Concat(c.names, c.odd, c.values, []int{0})[0]; !known {
		return false, errorAt(rows[0].line, j+1, "%.40q may name a column or be a value; "+
			"say whether this row is a header with dataio.Header(true) or dataio.Header(false)", c.top[j].text)
	}
	return header, nil
}

// judgeNumbers decides about a row of values above values. It is data unless it may be years, column numbers
// or a scale such as wavelengths. Any row can stand apart in a saved matrix, so only the first two count there.
func (c comparison) judgeNumbers(o *Options, saved bool) (header, known bool) {
	if len(c.below) == 0 || !lists.AllDiffer(c.top, func(c cell) string { return c.text }) || !lists.All(c.values, func(j int) bool { return isNumber(c.top[j]) }) {
		return false, true
	}
	var tops, seconds []float64
	// In all the columns, the top cell: is an integer; alone is a year; is an integer above fractions; is that or lies far from the rest.
	whole, years, unlike, apart := true, len(c.top) > 1, true, true
	for _, j := range c.values {
		top, topForm := parse(c.top[j].text)
		second, _ := parse(c.below[0].cells[j].text)
		low, high, integers := math.Inf(1), math.Inf(-1), 0
		for _, r := range c.below {
			if v, f := parse(o.blanked(r.cells[j].text)); f > words {
				if low, high, years = min(low, v), max(high, v), years && !isYear(v); !f.has(fractions) {
					integers++
				}
			}
		}
		isUnlike := !topForm.has(fractions) && 4*integers < len(c.below) && low <= high
		reach := (high - low) * (1 + 8/float64(len(c.values)) + 8/float64(len(c.below))) // few cells lie far by chance
		tops, seconds = append(tops, top), append(seconds, second)
		whole, years, unlike = whole && !topForm.has(fractions), years && isYear(top), unlike && isUnlike
		apart = apart && (isUnlike || len(c.top) > 1 && low < high && (top < low-reach || top > high+reach))
	}
	n := len(tops)
	numbered := whole && risesEvenly(tops) && tops[n-1]-tops[0] == float64(n-1)
	if numbered && tops[0] == 0 && n == len(c.top)-1 && (c.top[0].text == "" || c.values[0] == 1 && n >= 3 && unlike) {
		return true, true // pandas numbers its columns from 0, after the index
	}
	even := n >= 3 && risesEvenly(tops) && !risesEvenly(seconds)
	if whole && years || even && numbered && (tops[0] == 0 || tops[0] == 1 && len(c.below) > 1) {
		return false, false
	}
	named, _ := c.judgeWords()
	isScale := (apart || even && n >= 4) && (len(c.below) > 1 || tops[0] == 0)
	return false, saved || !isScale && (!whole || !named)
}

func isYear(value float64) bool { return value >= 1800 && value <= 2200 }

func risesEvenly(values []float64) bool {
	return lists.All(lists.Span(1, len(values)), func(i int) bool {
		step := values[i] - values[i-1]
		return step > 0 && math.Abs(step-(values[1]-values[0])) <= step/1000
	})
}

// judgeWords decides about words above words. In a column of "red, blue, red", the first "red" is data, since it comes again.
// In "colour, red, red, blue, blue", "colour" is a header, since it alone does not. So is "url" above cells that all have a slash.
func (c comparison) judgeWords() (header, known bool) {
	const marks = "0123456789./@"
	for j, top := range c.top {
		counts, single, unmarked := map[string]int{}, 0, 0
		for _, r := range c.below {
			counts[strings.ToLower(r.cells[j].text)]++
		}
		for text, n := range counts {
			if n == 1 {
				single++ // their share estimates the chance that a row of data has a new value
			}
			if text != "" && !strings.ContainsAny(text, marks) {
				unmarked++
			}
		}
		switch filled := len(c.below) - counts[""]; {
		case !IsWords(top.text):
		case counts[strings.ToLower(top.text)] > 0:
			return false, true
		case len(c.below) == 0, filled > 0 && len(c.below) >= 4 && 20*single < len(c.below), filled >= 5 && unmarked == 0 && !strings.ContainsAny(top.text, marks):
			header = true
		}
	}
	return header, header || !slices.ContainsFunc(c.top, func(c cell) bool { return IsWords(c.text) })
}
