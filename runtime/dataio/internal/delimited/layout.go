package delimited

import (
	"slices"
	"strconv"
	"strings"
)

// The layout is judged from the first sampleRows rows, or from fewer if they are very long.
const (
	sampleRows  = 200
	sampleBytes = 1 << 20
	fewRows     = 10
)

// A row is one of the sample's.
type row struct {
	cells []cell
	line  int
	// before and after scan from this row and from the next.
	before, after scanner
}

// A layout says where a file's table is.
type layout struct {
	// data scans the rows below the header.
	data  scanner
	width int
	// header is nil if there is none, and sampled has the first rows below it.
	header  *row
	sampled []row
}

// sample returns the first rows, and the error that cut them short, if any.
func sample(s scanner, o *Options) (rows []row, err error) {
	size, most := len(s.rest), sampleRows
	if o.MaxRows > 0 {
		most = min(most, max(o.MaxRows, fewRows))
	}
	for len(rows) < most && (len(rows) < fewRows || size-len(s.rest) < sampleBytes) {
		before := s
		cells, err := s.next(nil)
		if len(cells) == 0 {
			return rows, err
		}
		if s.separator == ' ' {
			cells = cells[:max(filledWidth(cells), 1)]
		}
		rows = append(rows, row{cells, s.row, before, s})
	}
	return rows, nil
}

// usualWidth returns the most common number of cells in the later rows, where no title is.
func usualWidth(rows []row) int {
	counts, usual := map[int]int{}, 0
	for _, r := range rows[max(len(rows)-1, 0)/2:] {
		width := len(r.cells)
		if counts[width]++; counts[width] > counts[usual] || counts[width] == counts[usual] && width > usual {
			usual = width
		}
	}
	return usual
}

// findSeparator picks the separator that gives rows of one width, with the fewest other separators left in cells.
func findSeparator(s scanner, o *Options) (byte, error) {
	const candidates = "\t;,"
	best, rival, least := byte(','), byte(0), -1
	var first, last row
	for _, s.separator = range []byte(candidates) {
		rows, _ := sample(s, o)
		width, faults := usualWidth(rows), 0
		if width < 2 || s.separator == ',' && o.Decimal == ',' && areDecimalCommas(rows[min(1, len(rows)-1):]) {
			continue
		}
		if s.separator == '\t' && o.TabsExpected {
			return '\t', nil
		}
		for _, r := range rows {
			if len(r.cells) != width {
				faults += 2
			} else if slices.ContainsFunc(r.cells, func(c cell) bool { return !c.quoted && strings.ContainsAny(c.text, candidates) && !isNumber(c) }) {
				faults++
			}
		}
		if faults == least {
			rival = s.separator
		} else if least < 0 || faults < least {
			best, rival, least, first, last = s.separator, 0, faults, rows[0], rows[len(rows)-1]
		}
	}
	hasSpacedNumbers := func(c cell) bool {
		fields := strings.Fields(c.text)
		return len(fields) > 1 && !c.quoted && !isNumber(c) && formOf(fields[len(fields)-1]) > words && formOf(fields[len(fields)-2]) > words
	}
	switch {
	case rival != 0:
		return 0, errorAt(first.line, 1, "cells may be separated by %q or by %q; say which with dataio.Separator", best, rival)
	case least < 0 && splitsEvenly(s, '|', o):
		return '|', nil
	case (least < 0 || best == '\t' && slices.ContainsFunc(last.cells, hasSpacedNumbers)) && splitsEvenly(s, ' ', o):
		return ' ', nil
	case least < 0 && (o.Decimal == ',' || o.TabsExpected): // one column
		return '\t', nil
	}
	return best, nil
}

// splitsEvenly reports whether a separator that is also common in text gives a table, and not one column of words.
func splitsEvenly(s scanner, separator byte, o *Options) bool {
	s.separator = separator
	rows, _ := sample(s, o)
	width := usualWidth(rows)
	top := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) == width && !isComment(r) })
	if width < 2 || top < 0 || slices.ContainsFunc(rows[top:], func(r row) bool { return len(r.cells) != width }) {
		return false
	}
	if top > 0 && len(rows[0].cells) == 1 && !isComment(rows[0]) && rows[0].line+1 == rows[1].line {
		return false // that is the one column's name
	}
	numbers := count(rows[len(rows)-1].cells, func(c cell) bool { return formOf(c.text) != words })
	return separator == '|' || 2*numbers >= width
}

func count[T any](values []T, f func(T) bool) (n int) {
	for _, v := range values {
		if f(v) {
			n++
		}
	}
	return n
}

// areDecimalCommas reports whether rows that were cut at commas may each be one number.
func areDecimalCommas(rows []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool {
		if len(r.cells) == 2 && !r.cells[0].quoted && r.cells[1].text != "" {
			return formOf(r.cells[0].text+","+r.cells[1].text) <= words
		}
		return len(r.cells) > 1
	})
}

func findLayout(text string, o *Options) (l layout, err error) {
	s := scanner{rest: text, separator: o.Separator}
	for ; s.lines < o.SkipRows && s.rest != ""; s.lines++ {
		s.rest = afterLine(s.rest)
	}
	if len(s.rest) > 5 && strings.HasPrefix(s.rest, "sep=") && (s.rest[5] == '\r' || s.rest[5] == '\n') { // Excel's own line
		s.separator, s.rest, s.lines = s.rest[4], afterLine(s.rest), s.lines+1
	}
	if s.separator == 0 {
		if s.separator, err = findSeparator(s, o); err != nil {
			return l, err
		}
	}
	rows, err := sample(s, o)
	if err != nil && (len(rows) == 0 || o.MaxRows == 0) {
		return l, err
	}
	if len(rows) == 0 {
		return l, refuse("the file has no rows")
	}
	usual := usualWidth(rows)
	l.width = max(min(len(o.Names), usual), 1)
	for _, r := range rows {
		if len(r.cells) == usual { // a separator at the end of each row adds no column
			l.width = max(l.width, filledWidth(r.cells))
		}
	}
	top, hasHeader, err := findTop(rows, l.width, o)
	if err != nil {
		return l, err
	}
	if !hasHeader && top > 0 && l.width == 2 && s.separator == ',' && o.Separator == 0 && o.Decimal == 0 && areDecimalCommas(rows[top:]) {
		return l, errorAt(rows[top].line, 1, "under %.40q there may be one column with decimal commas, or two columns; say which with dataio.Decimal(',') or dataio.Separator(',')", rows[top-1].cells[0].text)
	}
	if l.data, l.sampled = rows[top].before, rows[top:]; hasHeader {
		l.data, l.header, l.sampled = rows[top].after, &rows[top], rows[top+1:]
	}
	return l, nil
}

func afterLine(text string) string {
	end := strings.IndexAny(text, "\r\n")
	if end < 0 {
		return ""
	}
	return strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
}

// fits reports whether cells are a row of a table, with perhaps some empty ones after it.
func fits(cells []cell, width int) bool {
	return len(cells) == width || len(cells) > width && filledWidth(cells) <= width
}

func errRowWidth(cells []cell, line, width int, advice string) error {
	count := len(cells)
	if count > width {
		count = filledWidth(cells)
	}
	return errorAt(line, min(count, width)+1, "the table has %d columns, but this row has %d; %s", width, count, advice)
}

// findTop returns the table's first row, below any title, and whether it is a header.
func findTop(rows []row, width int, o *Options) (top int, hasHeader bool, err error) {
	// A spreadsheet pads a title with empty cells. Only a clear header below it shows that it is one.
	top = slices.IndexFunc(rows, func(r row) bool { return !mayBeTitle(r, width) })
	if top > 0 && fits(rows[top].cells, width) && o.Header != No && compareWithBelow(rows[top:], width, o).isClearHeader() {
		return top, true, nil
	}
	if top > 0 && o.Header != No && rows[top-1].line+1 == rows[top].line && alignHeader(&rows[top-1], rows[top:], width) {
		return top - 1, true, nil
	}
	top = slices.IndexFunc(rows, func(r row) bool { return fits(r.cells, width) && (r.before.separator != ' ' || !isComment(r)) })
	if top < 0 {
		return 0, false, refuse("the file has no rows below its comments")
	}
	if hasHeader, err = isHeader(rows[top:], width, o); err != nil {
		return 0, false, err
	}
	for _, r := range rows[:top] {
		isRemark := isComment(r) || filledWidth(r.cells) == 1 && !isNumber(r.cells[0])
		if !isRemark && (!hasHeader || !mayBeTitle(r, width)) {
			return 0, false, errRowWidth(r.cells, r.line, width, "if it is a title, pass it with dataio.SkipRows("+strconv.Itoa(rows[top].line-1)+"), or else mend it or name the dataio.Separator")
		}
	}
	return top, hasHeader, nil
}

func isComment(r row) bool {
	return !r.cells[0].quoted && strings.HasPrefix(r.cells[0].text, "#") && formOf(r.cells[0].text) == words
}

func mayBeTitle(r row, width int) bool {
	if !fits(r.cells, width) {
		return !isNumber(r.cells[0])
	}
	first, _, _ := strings.Cut(r.cells[0].text, " ")
	return isComment(r) && first == "#" || filledWidth(r.cells) < width && !slices.ContainsFunc(r.cells, isNumber)
}
