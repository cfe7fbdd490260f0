package delimited

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// maxColumns is the most cells that a row may have.
const maxColumns = 1 << 20

// A cell is a field without its quotes and the spaces around it.
type cell struct {
	text   string
	quoted bool
}

// errorAt returns an error about a place in the file, counted from 1.
func errorAt(line, position int, format string, args ...any) error {
	return column.Meta{Position: position}.Errorf(column.Line(line), format, args...)
}

// A scanner cuts text into rows. Unlike encoding/csv it allows spaces around
// quotes and a bare CR as a line end, and says which cells were quoted. A copy resumes from the same place.
type scanner struct {
	rest string
	// A separator of ' ' stands for any run of spaces and tabs.
	separator byte
	// line is where the last row started, and passed counts the lines before rest.
	line, passed int
	// keepsEmpty makes a row of a line of separators alone. Otherwise firstEmpty is the first such line, or 0.
	keepsEmpty bool
	firstEmpty int
}

// next returns the cells of the next row that is not empty, in the memory of cells. At the end there are none.
func (s *scanner) next(cells []cell) (_ []cell, err error) {
	for s.rest != "" {
		// A row of missing values is written with quotes in its first cell alone.
		if cells, err = s.scanRow(cells[:0]); err != nil || filledWidth(cells) > 0 ||
			cells[0].quoted && !slices.ContainsFunc(cells[1:], isQuoted) || s.keepsEmpty && len(cells) > 1 {
			return cells, err
		} else if len(cells) > 1 {
			s.firstEmpty = cmp.Or(s.firstEmpty, s.line)
		}
	}
	return nil, nil
}

func isQuoted(c cell) bool { return c.quoted }

// cellEnd returns the position of the first separator or line end from i on.
func cellEnd(text string, i int, separator byte) int {
	for ; i < len(text); i++ {
		if b := text[i]; b == separator || b <= '\r' && (b == '\n' || b == '\r' || b == '\t' && separator == ' ') {
			break
		}
	}
	return i
}

func (s *scanner) scanRow(cells []cell) ([]cell, error) {
	s.passed++
	s.line = s.passed
	text, separator, i := s.rest, s.separator, 0
	for ; ; i++ {
		for i < len(text) && (text[i] == ' ' || text[i] == '\t' && separator != '\t') {
			i++
		}
		content, length, err := "", 0, error(nil)
		if i < len(text) && text[i] == '"' {
			if content, length, err = s.scanQuoted(text[i:]); err != nil {
				return nil, errorAt(s.line, len(cells)+1, "%v", err)
			}
		}
		if i += length; length == 0 {
			content = text[i:cellEnd(text, i, separator)]
			if i += len(content); content != "" && (content[0] > '~' || text[i-1] <= ' ' || text[i-1] > '~') {
				content = strings.TrimSpace(content)
			}
		}
		if cells = append(cells, cell{content, length > 0}); len(cells) > maxColumns {
			return nil, errorAt(s.line, len(cells), "a row may have at most %d cells", maxColumns)
		}
		if i == len(text) || text[i] == '\n' || text[i] == '\r' {
			break
		}
	}
	// Line ends inside cells are of the same kind as the row's.
	for j := 0; s.passed > s.line && strings.HasPrefix(text[i:], "\r") && j < len(cells); j++ {
		cells[j].text = strings.ReplaceAll(strings.ReplaceAll(cells[j].text, "\r\n", "\n"), "\r", "\n")
	}
	s.rest = strings.TrimPrefix(strings.TrimPrefix(text[i:], "\r"), "\n")
	return cells, nil
}

// scanQuoted returns the content and the length of the cell that starts text with a quote.
// The length is 0 if the quotes are part of the cell's words, as in: "Hello," she said.
func (s *scanner) scanQuoted(text string) (string, int, error) {
	end := 0
	for strings.HasPrefix(text[end:], `"`) { // a doubled quote closes and opens again
		n := strings.IndexByte(text[end+1:], '"')
		if end += n + 2; n < 0 {
			return "", 0, fmt.Errorf("the quote that opens %.20q is never closed; the file may be cut short", text)
		}
	}
	inside := text[1 : end-1]
	breaks := max(strings.Count(inside, "\n"), strings.Count(inside, "\r"))
	switch after := cellEnd(text, end, s.separator); {
	case strings.Trim(text[end:after], " \t") == "":
		s.passed += breaks
		return strings.ReplaceAll(inside, `""`, `"`), after, nil
	case breaks > 0:
		return "", 0, fmt.Errorf("the quote that opens %.20q is not closed at the end of a cell; put the cell in quotes, and double those inside it", text)
	}
	return "", 0, nil
}

func afterLine(text string) string {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
	}
	return ""
}

// filledWidth counts the cells up to the last that is not empty.
func filledWidth(cells []cell) int {
	width := len(cells)
	for width > 0 && cells[width-1].text == "" {
		width--
	}
	return width
}

// fits reports whether cells are a row of a table, with perhaps some empty ones after it.
func fits(cells []cell, width int) bool { return len(cells) >= width && filledWidth(cells) <= width }

func errRowWidth(cells []cell, line, width int, advice string, n int) error {
	count := max(filledWidth(cells), min(len(cells), width))
	return errorAt(line, min(count, width)+1, "the table has %d columns, but this row has %d; "+advice, width, count, n)
}
