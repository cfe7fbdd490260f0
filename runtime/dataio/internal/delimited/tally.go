package delimited

import (
	"math"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// blockValues is about how many values are read row by row before they are transposed into their columns.
const blockValues = 1 << 15

// A tally is what a pass over a column found.
type tally struct {
	blanks int
	// firsts has the first cell of each form, and long the first integer that float64 may not hold.
	firsts [formCount]example
	long   example
}

type example struct {
	row  int
	text string
}

// readNumbers reads every cell as a number, and tallies the forms that it meets.
func (r *reader) readNumbers() (err error) {
	s, most := r.data, math.MaxInt
	if r.options.MaxRows > 0 {
		most = r.options.MaxRows
	}
	expected := min(strings.Count(s.rest, "\n")+1, len(s.rest)/r.width+1, most)
	if err := stream.CheckLimit("the table", 8*int64(expected)*int64(r.width+1), 0, false); err != nil {
		return err
	}
	r.Lines = make([]int, 0, expected)
	for j := range r.Columns {
		r.Columns[j].Numbers = make([]float64, 0, expected)
	}
	block, forms := make([]float64, 0, min(blockValues/r.width+1, expected)*r.width), make([]form, r.width)
	mayBePlain := len(r.options.Missing) == 0 && strings.IndexByte(",;\t| ", s.separator) >= 0
	var cells []cell
	for len(r.Lines) < most {
		if len(block) == cap(block) {
			scope.ExitIfCancelled()
			block = r.appendToColumns(block)
		}
		values := block[len(block):][:r.width]
		if !mayBePlain || !r.readPlainRow(&s, values, forms) {
			if cells, err = r.nextRow(&s, len(r.Lines), cells); cells == nil {
				break
			}
			r.tallyRow(cells, s.row, values)
		}
		block, r.Lines = block[:len(block)+r.width], append(r.Lines, s.row)
	}
	r.appendToColumns(block)
	return err
}

// appendToColumns transposes a block of whole rows into the columns, and returns the block emptied.
func (r *reader) appendToColumns(block []float64) []float64 {
	for j := range r.Columns {
		numbers := r.Columns[j].Numbers
		for k := j; k < len(block); k += r.width {
			numbers = append(numbers, block[k])
		}
		r.Columns[j].Numbers = numbers
	}
	return block[:0]
}

// readPlainRow is a shortcut for nextRow and tallyRow, for a row of plain numbers that
// would change nothing but the counts. It reports whether it took the row.
func (r *reader) readPlainRow(s *scanner, values []float64, forms []form) bool {
	text, i := s.rest, 0
	for j := range values {
		if j > 0 {
			if i == len(text) || text[i] != s.separator {
				return false
			}
			i++
		}
		value, f, end := parsePlain(text, i, s.separator)
		if f == words || r.counts[j][f] == 0 || f == integer && math.Abs(value) > 1<<24 && !r.Columns[j].Wide {
			return false
		}
		values[j], forms[j], i = value, f, end
	}
	rest, ended := strings.CutPrefix(strings.TrimPrefix(text[i:], "\r"), "\n")
	if !ended {
		return false
	}
	for j, f := range forms {
		r.counts[j][f]++
	}
	s.rest, s.lines, s.row = rest, s.lines+1, s.lines+1
	return true
}

func (r *reader) tallyRow(cells []cell, line int, values []float64) {
	for j, c := range cells {
		value, f := r.options.parse(c.text)
		values[j] = value
		if r.counts[j][f]++; r.counts[j][f] == 1 {
			r.tallies[j].firsts[f] = example{line, c.text}
		}
		if c.text == "" {
			r.tallies[j].blanks++
		}
		if size := math.Abs(value); size > 1<<24 && (f == integer || isGroupedInteger(c.text, f)) {
			r.Columns[j].Wide = r.Columns[j].Wide || float64(float32(value)) != value || size >= 1<<53
			if size >= 1<<53 && r.tallies[j].long.row == 0 {
				r.tallies[j].long = example{line, c.text}
			}
		}
	}
}
