package delimited

import (
	"slices"
	"strings"
)

// evidence is how a row compares with those below it.
type evidence struct {
	// names and numbers list the columns of numbers above which the row has words, and numbers.
	names, numbers []int
	// below has the rows that fit the table.
	below []row
}

func compareWithBelow(rows []row, width int, o *Options) evidence {
	e := evidence{below: slices.DeleteFunc(slices.Clone(rows[1:]), func(r row) bool { return !fits(r.cells, width) })}
	for j := range width {
		var counts [formCount]int
		for _, r := range e.below {
			_, f := o.parse(r.cells[j].text)
			counts[f]++
		}
		numbers := len(e.below) - counts[missing] - counts[words]
		isNumeric := numbers > 0 && numbers >= counts[words]
		switch _, f := o.parse(rows[0].cells[j].text); {
		case f == words && isNumeric:
			e.names = append(e.names, j)
		case f.isNumber() && (isNumeric || len(e.below) == 0):
			e.numbers = append(e.numbers, j)
		}
	}
	return e
}

// isClearHeader reports whether the row has only words above the columns of numbers.
func (e evidence) isClearHeader() bool { return len(e.names) > 0 && len(e.numbers) == 0 }

// numbersMayBeNames reports whether the top row's numbers are integers of a pattern that those below lack.
func (e evidence) numbersMayBeNames(top []cell, o *Options) bool {
	valuesOf := func(cells []cell) (values []float64, integers int) {
		for _, j := range e.numbers {
			value, f := o.parse(cells[j].text)
			if values = append(values, value); f == integer {
				integers++
			}
		}
		return values, integers
	}
	tops, integers := valuesOf(top)
	n := len(tops)
	if len(e.below) == 0 || integers < n {
		return false
	}
	integersBelow, yearsBelow := 0, false
	for _, r := range e.below {
		values, integers := valuesOf(r.cells)
		integersBelow, yearsBelow = integersBelow+integers, yearsBelow || slices.ContainsFunc(values, isYear)
	}
	if isYear(slices.Min(tops)) && isYear(slices.Max(tops)) && !yearsBelow && len(top) > 1 {
		return true
	}
	if header, _ := headsCategories(top, e.below); header {
		return true
	}
	if n < 2 || !risesEvenly(tops) {
		return false
	}
	// pandas numbers its columns from 0, and leaves the cell above its index empty.
	seconds, _ := valuesOf(e.below[0].cells)
	fromZero, fromOne := tops[0] == 0 && tops[1] == 1, tops[0] == 1 && tops[1] == 2
	if 2*integersBelow < n*len(e.below) && (fromZero || len(e.below) >= 3) {
		return true
	}
	return fromZero && top[0].text == "" || n >= 3 && (fromZero || fromOne && len(e.below) >= 2) && !risesEvenly(seconds)
}

func isYear(value float64) bool { return value >= 1800 && value <= 2200 }

func risesEvenly(values []float64) bool {
	for i := range values[1:] {
		if step := values[i+1] - values[i]; step <= 0 || step != values[1]-values[0] {
			return false
		}
	}
	return true
}

// isHeader reports whether the first of the rows names the columns.
func isHeader(rows []row, width int, o *Options) (bool, error) {
	if o.Header != Unknown {
		return o.Header == Yes, nil
	}
	top, e := rows[0].cells[:width], compareWithBelow(rows, width, o)
	column := 0
	switch {
	case e.isClearHeader():
		return true, nil
	case len(e.names) > 0:
		column = e.names[0]
	case len(e.numbers) == 0 && !slices.ContainsFunc(top, isWords):
		return false, nil
	case isQuotedApart(top, e.below):
		return true, nil
	case len(e.numbers) > 0:
		if column = e.numbers[0]; !e.numbersMayBeNames(top, o) {
			return false, nil
		}
	case len(e.below) == 0:
		return true, nil
	default:
		if header, known := headsCategories(top, e.below); known {
			return header, nil
		}
	}
	return false, Place{Row: rows[0].line, Column: column + 1}.Errorf(
		"%.40q may name a column or be a value; say whether this row is a header with dataio.Header(true) or dataio.Header(false)", top[column].text)
}

// isQuotedApart reports whether only the top row has quotes that it does not need, as Write leaves it.
func isQuotedApart(top []cell, below []row) bool {
	needless := func(c cell) bool { return c.quoted && !needsQuotes(c.text) }
	return len(below) > 0 && !slices.ContainsFunc(top, func(c cell) bool { return !c.quoted }) &&
		slices.ContainsFunc(top, func(c cell) bool { return needless(c) && !isNumber(c) }) &&
		!slices.ContainsFunc(below, func(r row) bool { return slices.ContainsFunc(r.cells, needless) })
}

// headsCategories decides whether the top row is a header when the columns hold words. In a column of "red,
// blue, red", the first "red" is data, since it comes again. In "colour, red, red, blue, blue", "colour" is
// a header, since it alone does not.
func headsCategories(top []cell, below []row) (header, known bool) {
	for j, c := range top {
		if !isWords(c) {
			continue
		}
		counts := map[string]int{}
		for _, r := range below {
			counts[strings.ToLower(r.cells[j].text)]++
		}
		if counts[strings.ToLower(c.text)] > 0 {
			return false, true
		}
		single := 0
		for _, n := range counts {
			if n == 1 {
				single++
			}
		}
		// The share of values that come once estimates the chance that a row of data has a new one.
		header = header || 20*single < len(below) && len(below) >= 4 && counts[""] < len(below)
	}
	return header, header
}
