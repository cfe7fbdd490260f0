package delimited

import (
	"math"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// alignHeader mends a header that is one cell off, and reports whether the row is one. R writes no
// name above its row names, which all differ, and numpy.savetxt writes "#" before the names.
func alignHeader(header *row, below []row, width int) bool {
	names, rowNames := header.cells, map[string]bool{}
	for _, r := range below {
		rowNames[r.cells[0].text] = true
	}
	switch {
	case len(names) == width+1 && names[0].text == "#":
		header.cells = names[1:]
	case len(names) == width-1 && filledWidth(names) == len(names) && (width > 2 || names[0].quoted) &&
		len(rowNames) == len(below) && !isComment(*header) && !slices.ContainsFunc(names, isNumber):
		header.cells = slices.Concat([]cell{{}}, names)
	}
	return len(header.cells) != len(names)
}

// evidence is how a row compares with those below it, column by column.
type evidence struct {
	top []cell
	// below has the rows that fit the table.
	below []row
	// names lists the columns where the row breaks a run of numbers, Booleans or times, and values those where
	// it continues one. numbers are those of values that hold numbers, and odd those with a number above only words.
	names, values, numbers, odd []int
	// stray counts the words below the row in the columns of names.
	stray int
}

// The kinds of cell that a header is told from.
const (
	blankKind = iota
	wordsKind
	numberKind
	otherKind // a Boolean or a time
)

func kindOf(text string, o *Options) int {
	switch f := formOf(o.blanked(text)); {
	case f == missing:
		return blankKind
	case f != words:
		return numberKind
	}
	_, _, monthFirst := column.ParseTime(text, false)
	_, _, dayFirst := column.ParseTime(text, true)
	if _, isBool := parseBool(text); isBool || monthFirst || dayFirst {
		return otherKind
	}
	return wordsKind
}

func compareWithBelow(rows []row, width int, o *Options) evidence {
	e := evidence{top: rows[0].cells[:width], below: slices.DeleteFunc(slices.Clone(rows[1:]), func(r row) bool { return !fits(r.cells, width) })}
	for j, c := range e.top {
		var counts [otherKind + 1]int
		for _, r := range e.below {
			counts[kindOf(r.cells[j].text, o)]++
		}
		usual := numberKind
		if counts[otherKind] > counts[numberKind] {
			usual = otherKind
		}
		isTyped := counts[usual] > 0 && counts[usual] >= counts[wordsKind]
		switch kind := kindOf(c.text, o); {
		case kind == blankKind:
		case kind == numberKind && counts[numberKind] == 0 && counts[blankKind] < len(e.below):
			e.odd = append(e.odd, j)
		case kind == numberKind && (isTyped || len(e.below) == 0):
			e.values, e.numbers = append(e.values, j), append(e.numbers, j)
		case kind == usual && isTyped:
			e.values = append(e.values, j)
		case isTyped:
			e.names, e.stray = append(e.names, j), e.stray+counts[wordsKind]
		}
	}
	return e
}

// isClearHeader reports whether the row has only names above the columns that are not text.
func (e evidence) isClearHeader() bool { return len(e.names) > 0 && len(e.values) == 0 }

// isHeader reports whether the first of the rows names the columns.
func isHeader(rows []row, width int, o *Options) (bool, error) {
	if o.Header != Unknown {
		return o.Header == Yes, nil
	}
	e := compareWithBelow(rows, width, o)
	if isQuotedApart(e.top, e.below) && slices.ContainsFunc(e.top, func(c cell) bool { return !isNumber(c) && !needsQuotes(c.text) }) {
		return true, nil
	}
	if len(e.below) > 1 && len(e.values) == 0 {
		next := compareWithBelow(e.below, width, o)
		if next.isClearHeader() && len(next.names) > 1 && next.stray == 0 && allDiffer(next.top) {
			return false, errorAt(e.below[0].line, next.names[0]+1, "%.40q may name a column or be a value; pass dataio.SkipRows(%d) if this row is the header, or dataio.Header(true) if the one above is",
				next.top[next.names[0]].text, e.below[0].line-1)
		}
	}
	doubt := slices.Concat(e.names, e.odd, e.values, []int{0})[0]
	switch {
	case e.isClearHeader():
		return true, nil
	case len(e.names) > 0 || len(e.odd) > 0:
	case len(e.values) > 0:
		if header, known := e.judgeNumbers(o); known {
			return header, nil
		}
	case !slices.ContainsFunc(e.top, func(c cell) bool { return kindOf(c.text, o) == wordsKind }):
		return false, nil
	case len(e.below) == 0:
		return true, nil
	default:
		if header, known := e.judgeWords(); known {
			return header, nil
		}
	}
	return false, errorAt(rows[0].line, doubt+1, "%.40q may name a column or be a value; say whether this row is a header with dataio.Header(true) or dataio.Header(false)", e.top[doubt].text)
}

func allDiffer(cells []cell) bool {
	seen := map[string]bool{}
	for _, c := range cells {
		seen[c.text] = true
	}
	return len(seen) == len(cells)
}

// isQuotedApart reports whether the top row is all in quotes and no other cell has quotes that it does not need, as Write leaves it.
func isQuotedApart(top []cell, below []row) bool {
	needless := func(c cell) bool { return c.quoted && c.text != "" && !needsQuotes(c.text) }
	return count(top, isQuoted) == len(top) && !slices.ContainsFunc(below, func(r row) bool { return slices.ContainsFunc(r.cells, needless) })
}

// judgeNumbers decides whether a row with numbers above numbers is a header, such as one of years or wavelengths.
// It is data if it is like the rows below. If it stands apart from them, that is seldom sure enough to tell.
func (e evidence) judgeNumbers(o *Options) (header, known bool) {
	if len(e.below) == 0 || len(e.numbers) < len(e.values) || !allDiffer(e.top) {
		return false, true
	}
	var tops, seconds []float64
	// Each of these must hold in all the columns: the top cell is an integer; it alone is a year;
	// it is an integer above fractions; it is that, or lies far outside the range below.
	whole, years, unlike, apart := true, len(e.top) > 1, true, len(e.below) > 1
	for _, j := range e.numbers {
		top, topForm := parse(e.top[j].text)
		second, _ := parse(e.below[0].cells[j].text)
		tops, seconds = append(tops, top), append(seconds, second)
		low, high, wholeBelow := math.Inf(1), math.Inf(-1), 0
		for _, r := range e.below {
			if v, f := parse(o.blanked(r.cells[j].text)); f > words {
				low, high, years = min(low, v), max(high, v), years && !isYear(v)
				if f.has(integers) {
					wholeBelow++
				}
			}
		}
		isUnlike := topForm.has(integers) && 4*wholeBelow < len(e.below)
		// The fewer the cells, the likelier a row of data is to lie outside by chance.
		reach := (high - low) * (1 + 8/float64(len(e.numbers)) + 8/float64(len(e.below)))
		whole, years, unlike = whole && topForm.has(integers), years && isYear(top), unlike && isUnlike
		apart = apart && (isUnlike || low < high && (top < low-reach || top > high+reach))
	}
	n := len(tops)
	counts := (n == 1 || risesEvenly(tops)) && whole && tops[0] == 0
	if counts && n == len(e.top)-1 && (e.top[0].text == "" || e.numbers[0] == 1 && n >= 3 && unlike && apart) {
		return true, true // pandas numbers its columns from 0, after the index
	}
	even := n > 1 && risesEvenly(tops) && (n == 2 || !risesEvenly(seconds)) &&
		(counts && (unlike || n >= 3) || len(e.below) > 1 && (n >= 4 || n == 3 && whole && tops[0] == 1))
	named, _ := e.judgeWords()
	mayBeHeader := whole && (years || named) || even || apart && (unlike || len(e.top) > 1)
	return false, !mayBeHeader
}

func isYear(value float64) bool { return value >= 1800 && value <= 2200 }

func risesEvenly(values []float64) bool {
	for i := range values[1:] {
		if step := values[i+1] - values[i]; !(step > 0 && math.Abs(step-(values[1]-values[0])) <= step/1000) {
			return false
		}
	}
	return true
}

// judgeWords decides whether the top row is a header when the columns hold words. In a column of "red,
// blue, red", the first "red" is data, since it comes again. In "colour, red, red, blue, blue", "colour" is
// a header, since it alone does not. So is "url" above cells that all have a slash, or "code" above ones with digits.
func (e evidence) judgeWords() (header, known bool) {
	for j, c := range e.top {
		if formOf(c.text) != words {
			continue
		}
		counts, single := map[string]int{}, 0
		for _, r := range e.below {
			counts[strings.ToLower(r.cells[j].text)]++
		}
		if counts[strings.ToLower(c.text)] > 0 {
			return false, true
		}
		for _, n := range counts {
			if n == 1 {
				single++
			}
		}
		filled := len(e.below) - counts[""]
		// The share of values that come once estimates the chance that a row of data has a new one.
		header = header || 20*single < len(e.below) && len(e.below) >= 4 && filled > 0
		for _, marks := range []string{"0123456789", ".", "/", "@"} {
			marked := count(e.below, func(r row) bool { return strings.ContainsAny(r.cells[j].text, marks) })
			header = header || filled >= 5 && marked == filled && !strings.ContainsAny(c.text, marks)
		}
	}
	return header, header
}
