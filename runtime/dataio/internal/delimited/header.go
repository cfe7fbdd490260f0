package delimited

import (
	"slices"
	"strings"
)

// evidence is how a row compares with those below it.
type evidence struct {
	// names and numbers count the row's words and numbers that stand above columns of numbers.
	names, numbers int
	// firstName and firstNumber are the columns of the first of each.
	firstName, firstNumber int
	// series is set if the row's numbers look like the names of columns.
	series bool
	below  []row
}

func weigh(rows []row, width int, o *Options) evidence {
	e := evidence{below: slices.DeleteFunc(slices.Clone(rows[1:]), func(r row) bool { return !fits(r.cells, width) })}
	var tops, seconds []float64
	integers, aboveFractions, aboveYears := true, true, false
	for j := width - 1; j >= 0; j-- {
		var counts [formCount]int
		years := false
		for _, r := range e.below {
			value, f := o.parse(r.cells[j].text)
			counts[f]++
			years = years || isYear(value)
		}
		if numbers := len(e.below) - counts[missing] - counts[words]; len(e.below) > 0 && (numbers == 0 || numbers < counts[words]) {
			continue
		}
		switch value, f := o.parse(rows[0].cells[j].text); {
		case f == words && len(e.below) > 0:
			e.names, e.firstName = e.names+1, j
		case f.isNumber():
			e.numbers, e.firstNumber = e.numbers+1, j
			tops, integers = append(tops, value), integers && f == integer
			aboveFractions, aboveYears = aboveFractions && counts[integer] < len(e.below)/2+len(e.below)%2, aboveYears || years
			if len(e.below) > 0 {
				second, _ := o.parse(e.below[0].cells[j].text)
				seconds = append(seconds, second)
			}
		}
	}
	slices.Reverse(tops)
	if n := len(tops); n >= 2 && integers && len(e.below) > 0 && risesEvenly(tops) {
		// pandas numbers its columns from 0, and leaves the cell above its index empty.
		fromZero, countGoesOn := tops[0] == 0 && tops[1] == 1, seconds[n-1] == tops[n-1]+1
		e.series = aboveFractions && (fromZero || len(e.below) >= 3) ||
			fromZero && !countGoesOn && (n >= 3 || rows[0].cells[0].text == "") ||
			isYear(tops[0]) && isYear(tops[n-1]) && !aboveYears
	}
	return e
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
	top, e := rows[0].cells[:width], weigh(rows, width, o)
	column := 0
	switch {
	case e.names > 0 && e.numbers == 0:
		return true, nil
	case e.names > 0:
		column = e.firstName
	case e.numbers == 0 && !slices.ContainsFunc(top, func(c cell) bool { _, f := o.parse(c.text); return f == words }):
		return false, nil
	case isQuotedApart(top, e.below):
		return true, nil
	case e.series:
		column = e.firstNumber
	case e.numbers > 0:
		return false, nil
	case len(e.below) == 0:
		return true, nil
	default:
		if header, clear := headsCategories(top, e.below); clear {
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

// headsCategories judges the top row of a table of words. It is data if one of its cells
// comes again in its column, and a header if it stands above values that all come again.
func headsCategories(top []cell, below []row) (header, clear bool) {
	for j, c := range top {
		counts := map[string]int{}
		for _, r := range below {
			counts[strings.ToLower(r.cells[j].text)]++
		}
		if c.text == "" {
			continue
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
