// Package delimited reads and writes CSV, TSV and similar tables, as people and spreadsheets save them.
//
// It infers the separator, the decimal mark and the header from the file. For example, a file with the row
// "1,5;2,25" has semicolons between cells and decimal commas. If a file can be read in two ways, it does
// not guess: the error names the option that settles it.
//
// Reading has three steps. findLayout judges the separator and the header from the first rows. scan parses
// each cell as a number, and keeps the text of the columns that need it. settle gives each column its type.
package delimited

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
)

// MaxColumns is the most cells that a row may have.
const MaxColumns = 1 << 20

// A cell is a field without its quotes and the spaces around it.
type cell struct {
	text   string
	quoted bool
}

// errorAt returns an error about a place in the file, counted from 1. A row is the line on which it starts.
func errorAt(row, position int, format string, args ...any) error {
	return column.Meta{Position: position}.Errorf(row, format, args...)
}

func refuse(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, "", format, args...)
}

// A scanner cuts text into rows. Unlike encoding/csv it allows spaces around
// quotes and a bare CR as a line end, and says which cells were quoted. A copy resumes from the same place.
type scanner struct {
	rest string
	// A separator of ' ' stands for any run of spaces and tabs.
	separator byte
	// row is the line of the last row, and lines counts those that have been passed.
	row, lines int
}

// next returns the cells of the next row that is not empty, in the memory of
// cells. At the end of the text there are none.
func (s *scanner) next(cells []cell) ([]cell, error) {
	for s.rest != "" {
		var err error
		// A row of missing values is written with quotes in its first cell alone.
		if cells, err = s.scanRow(cells[:0]); err != nil || filledWidth(cells) > 0 || cells[0].quoted && !slices.ContainsFunc(cells[1:], isQuoted) {
			return cells, err
		}
	}
	return cells[:0], nil
}

func isQuoted(c cell) bool { return c.quoted }

func (s *scanner) separates(b byte) bool { return b == s.separator || b == '\t' && s.separator == ' ' }

func (s *scanner) scanRow(cells []cell) ([]cell, error) {
	s.lines++
	s.row = s.lines
	text, separator, i := s.rest, s.separator, 0
	for {
		for i < len(text) && (text[i] == ' ' || text[i] == '\t' && separator != '\t') {
			i++
		}
		var c cell
		if i < len(text) && text[i] == '"' {
			length, err := s.scanQuoted(text[i:], &c)
			if err != nil {
				return nil, errorAt(s.row, len(cells)+1, "%v", err)
			}
			i += length
		}
		if !c.quoted {
			end := s.cellEnd(text, i)
			c.text, i = trim(text[i:end]), end
		}
		if cells = append(cells, c); len(cells) > MaxColumns {
			return nil, errorAt(s.row, len(cells), "a row may have at most %d cells", MaxColumns)
		}
		if i == len(text) || !s.separates(text[i]) {
			break
		}
		i++
	}
	if i < len(text) && text[i] == '\r' {
		if s.lines > s.row { // the line ends inside its cells are of the same kind
			for j := range cells {
				cells[j].text = strings.ReplaceAll(strings.ReplaceAll(cells[j].text, "\r\n", "\n"), "\r", "\n")
			}
		}
		i++
	}
	s.rest = strings.TrimPrefix(text[i:], "\n")
	return cells, nil
}

// cellEnd returns the position of the first separator or line end from i on. It tests eight bytes at a time.
func (s *scanner) cellEnd(text string, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text) && s.separator != ' '; i += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		a, b, c := word^ones*uint64(s.separator), word^ones*'\n', word^ones*'\r'
		// The lowest top bit that is set marks the first zero byte of the three.
		if found := ((a-ones)&^a | (b-ones)&^b | (c-ones)&^c) & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && !s.separates(text[i]) && text[i] != '\n' && text[i] != '\r' {
		i++
	}
	return i
}

// scanQuoted reads the cell that starts text with a quote, and returns its length.
// That is 0 if the quotes are part of the cell's words, as in: "Hello," she said.
func (s *scanner) scanQuoted(text string, c *cell) (int, error) {
	end := 1
	for {
		n := strings.IndexByte(text[end:], '"')
		if n < 0 {
			return 0, fmt.Errorf("the quote that opens %.20q is never closed; the file may be cut short", text)
		}
		if end += n + 1; !strings.HasPrefix(text[end:], `"`) {
			break
		}
		end++
	}
	inside := text[1 : end-1]
	breaks := max(strings.Count(inside, "\n"), strings.Count(inside, "\r"))
	for end < len(text) && !s.separates(text[end]) && (text[end] == ' ' || text[end] == '\t') {
		end++
	}
	if end < len(text) && !s.separates(text[end]) && text[end] != '\n' && text[end] != '\r' {
		if breaks > 0 {
			return 0, fmt.Errorf("the quote that opens %.20q is not closed at the end of a cell; put the cell in quotes, and double those inside it", text)
		}
		return 0, nil
	}
	s.lines += breaks
	*c = cell{strings.ReplaceAll(inside, `""`, `"`), true}
	return end, nil
}

// trim is strings.TrimSpace, quick for text that needs none.
func trim(text string) string {
	if n := len(text); n > 0 && text[0]-'!' < 0x5f && text[n-1]-'!' < 0x5f {
		return text
	}
	return strings.TrimSpace(text)
}

// filledWidth counts the cells up to the last that is not empty.
func filledWidth(cells []cell) int {
	width := len(cells)
	for width > 0 && cells[width-1].text == "" {
		width--
	}
	return width
}
