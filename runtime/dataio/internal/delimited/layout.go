package delimited

import (
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// The layout is judged from the first sampleRows rows, or from fewer if they are very long.
const sampleRows, fewRows, sampleBytes = 200, 10, 1 << 20

// A row is one of the sample's. before and after scan from it and from the next.
type row struct {
	cells         []cell
	line          int
	before, after scanner
}

// A layout says where a file's table is. header is nil if there is none. data scans the rows below it, and sampled has the first.
type layout struct {
	data    scanner
	width   int
	header  *row
	sampled []row
}

func findLayout(text string, o *Options) (l layout, err error) {
	s := scanner{rest: text, separator: o.Separator}
	for ; s.passed < o.SkipRows && s.rest != ""; s.passed++ {
		s.rest = afterLine(s.rest)
	}
	if len(s.rest) > 5 && strings.HasPrefix(s.rest, "sep=") && (s.rest[5] == '\r' || s.rest[5] == '\n') { // Excel's own line
		s.separator, s.rest, s.passed = s.rest[4], afterLine(s.rest), s.passed+1
	}
	if s.separator == 0 {
		if s.separator, err = findSeparator(s, o); err != nil {
			return l, err
		}
	}
	rows, usual, err := sample(s, o)
	if err != nil && (len(rows) == 0 || o.MaxRows == 0) {
		return l, err
	}
	l.width = max(min(len(o.Names), usual), 1)
	for _, r := range rows {
		if len(r.cells) == usual { // a separator at the end of each row adds no column
			l.width = max(l.width, filledWidth(r.cells))
		}
	}
	top, hasHeader, err := findTop(rows, l.width, o)
	switch {
	case err != nil:
		return l, err
	case hasHeader:
		return layout{rows[top].after, l.width, &rows[top], rows[top+1:]}, nil
	case top > 0 && l.width == 2 && s.separator == ',' && o.Separator == 0 && o.Decimal == 0 && lists.All(rows[top:], mayBeOneNumber):
		return l, errorAt(rows[top].line, 1, "under %.40q there may be one column with decimal commas, or two columns; "+
			"say which with dataio.Decimal(',') or dataio.Separator(',')", rows[top-1].cells[0].text)
	}
	return layout{rows[top].before, l.width, nil, rows[top:]}, nil
}

// sample returns the first rows, their usual number of cells, and any error that cut them short.
func sample(s scanner, o *Options) (rows []row, usual int, err error) {
	for size := len(s.rest); len(rows) < fewRows || len(rows) < min(sampleRows, o.mostRows()) && size-len(s.rest) < sampleBytes; {
		r := row{before: s}
		if r.cells, err = s.next(nil); r.cells == nil {
			break
		} else if s.separator == ' ' {
			r.cells = r.cells[:max(filledWidth(r.cells), 1)]
		}
		r.line, r.after = s.line, s
		rows = append(rows, r)
	}
	counts := map[int]int{}
	for _, r := range rows[max(len(rows)-1, 0)/2:] { // where no title is
		width := len(r.cells)
		if counts[width]++; counts[width] > counts[usual] || counts[width] == counts[usual] && width > usual {
			usual = width
		}
	}
	return rows, usual, err
}

// findSeparator picks the separator that gives rows of one width, with the fewest other separators left in cells.
func findSeparator(s scanner, o *Options) (byte, error) {
	best, rival, least, isOneNumber := byte(0), byte(0), 0, false
	for _, s.separator = range []byte("\t;,| ") {
		rows, width, _ := sample(s, o)
		faults := 0
		for _, r := range rows {
			if len(r.cells) != width || s.separator == ' ' && isComment(r) {
				faults += 2
			} else if slices.ContainsFunc(r.cells, s.isUncut) {
				faults++
			}
		}
		switch below := rows[min(1, max(len(rows)-1, 0)):]; {
		case width < 2 || s.separator == ',' && o.Decimal == ',' && lists.All(below, mayBeOneNumber):
			isOneNumber = isOneNumber || width == 1 && lists.All(below, func(r row) bool { return isNumber(r.cells[0]) })
		case s.separator == '\t' && o.TabsExpected:
			return '\t', nil
		case s.separator == '|' || s.separator == ' ': // which are common in text too
			if !o.AllText && (best == 0 || faults == 0 && least > 0) && isRegular(rows, width) {
				if isOneNumber {
					return 0, errorAt(below[0].line, 1, "spaces may group thousands or separate cells; pass dataio.Separator(',') for one column, or dataio.Separator(' ')")
				}
				return s.separator, nil
			}
		case best == 0 || faults < least:
			best, rival, least = s.separator, 0, faults
		case faults == least:
			rival = s.separator
		}
	}
	switch {
	case rival != 0:
		return 0, errorAt(s.passed+1, 1, "cells may be separated by %q or by %q; say which with dataio.Separator", best, rival)
	case best != 0:
		return best, nil
	case o.Decimal == ',' || o.TabsExpected: // one column
		return '\t', nil
	}
	return ',', nil
}

// isUncut reports whether a cell has a usual separator in it, or between tabs has numbers with spaces between them.
func (s *scanner) isUncut(c cell) bool {
	parts := strings.Fields(c.text)
	hasNumbers := s.separator == '\t' && len(parts) > 1 && !IsWords(parts[0]) && !IsWords(parts[1])
	return !c.quoted && !isNumber(c) && (hasNumbers || strings.ContainsAny(c.text, "\t;,"))
}

// isRegular reports whether rows that were cut at bars or spaces are a table, and not one column of words.
func isRegular(rows []row, width int) bool {
	top := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) == width && !isComment(r) })
	first := slices.IndexFunc(rows, func(r row) bool { return !isComment(r) })
	isOneName := first < top && len(rows[first].cells) == 1 && rows[first].after.passed+1 == rows[first+1].line
	texts := slices.DeleteFunc(slices.Clone(rows[len(rows)-1].cells), func(c cell) bool { return !IsWords(c.text) })
	isLikely := !isOneName && (rows[0].before.separator == '|' || 2*len(texts) <= width)
	return isLikely && top >= 0 && lists.All(rows[top:], func(r row) bool { return len(r.cells) == width })
}

// mayBeOneNumber reports whether a row may have been cut at a decimal comma.
func mayBeOneNumber(r row) bool {
	return len(r.cells) == 1 || len(r.cells) == 2 && !r.cells[0].quoted && r.cells[1].text != "" && !IsWords(r.cells[0].text+","+r.cells[1].text)
}

// findTop returns the table's first row, below any title, and whether it is a header.
func findTop(rows []row, width int, o *Options) (top int, hasHeader bool, err error) {
	if top = slices.IndexFunc(rows, func(r row) bool { return !mayBeTitle(r, width) }); top > 0 && (o.Header == nil || *o.Header) {
		// A spreadsheet pads a title with empty cells. Only a clear header below it shows that it is one.
		if fits(rows[top].cells, width) && compare(rows[top:], width, o).isClearHeader() {
			return top, true, nil
		} else if rows[top-1].line+1 == rows[top].line && mendHeader(&rows[top-1], rows[top:], width) {
			return top - 1, true, nil
		}
	}
	if top = slices.IndexFunc(rows, func(r row) bool { return fits(r.cells, width) && (r.before.separator != ' ' || !isComment(r)) }); top < 0 {
		return 0, false, column.Refuse("the file has no rows")
	}
	hasHeader, err = isHeader(rows[top:], width, o)
	for _, r := range rows[:top] {
		isRemark := isComment(r) || filledWidth(r.cells) == 1 && !isNumber(r.cells[0])
		if err == nil && !isRemark && (!hasHeader || !mayBeTitle(r, width)) {
			err = errRowWidth(r.cells, r.line, width, "if it is a title, pass it with dataio.SkipRows(%d), or else mend it or name the dataio.Separator", rows[top].line-1)
		}
	}
	return top, hasHeader, err
}

// mendHeader reports whether a row is the header of numpy.savetxt, which starts with "# " above numbers with exponents,
// or that of R, which has no name above the row names. If so, it makes the row fit the table.
func mendHeader(header *row, below []row, width int) bool {
	names, first := header.cells, below[0].cells[0]
	switch {
	case len(names) == width+1 && names[0].text == "#":
		header.cells = names[1:]
	case len(names) == width && isComment(*header) && isNumber(first) && strings.Contains(first.text, "e") && names[0].text != "#" && !slices.ContainsFunc(names, isNumber):
		names[0].text = strings.TrimPrefix(names[0].text, "# ")
	case len(names) == width-1 && filledWidth(names) == len(names) && (width > 2 || names[0].quoted) && !isComment(*header) &&
		!slices.ContainsFunc(names, isNumber) && lists.AllDiffer(below, func(r row) string { return r.cells[0].text }):
		header.cells = slices.Concat([]cell{{}}, names)
	default:
		return false
	}
	return true
}

func isComment(r row) bool {
	return !r.cells[0].quoted && strings.HasPrefix(r.cells[0].text, "#") && IsWords(r.cells[0].text)
}

func mayBeTitle(r row, width int) bool {
	if !fits(r.cells, width) {
		return !isNumber(r.cells[0])
	}
	return isComment(r) && strings.HasPrefix(r.cells[0].text+" ", "# ") || filledWidth(r.cells) < width && !slices.ContainsFunc(r.cells, isNumber)
}
