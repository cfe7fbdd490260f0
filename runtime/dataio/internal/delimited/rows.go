package delimited

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// pieceBytes is the least text that is worth a core of its own.
const pieceBytes = 1 << 18

// scan reads up to most rows into the fields. A long text is cut at line ends into a piece for each core. A cut
// inside quotes makes a piece fail, so after any failure the text is read as one, which also gives the right error.
func (r *reader) scan(most int) error {
	text := r.data.rest
	expected := min(len(text)/r.width+1, most)
	if expected > sampleRows {
		expected = min(expected, strings.Count(text, "\n")+1)
	}
	if err := stream.CheckLimit("the table", 8*int64(expected)*int64(r.width+1), 0, false); err != nil {
		return err
	}
	var pieces []*reader
	for n := min(runtime.GOMAXPROCS(0), len(text)/pieceBytes); n > 0 && most == column.MaxRows; n-- {
		piece := &reader{layout: r.layout, Options: r.Options, fields: slices.Clone(r.fields)}
		line, _, _ := strings.Cut(text[len(text)/n:], "\n")
		end := min(len(text)/n+len(line)+1, len(text))
		piece.data.rest, text, pieces = text[:end], text[end:], append(pieces, piece)
	}
	errs := make([]error, len(pieces))
	column.Each(len(pieces), pieceBytes, func(k int) {
		room := expected // the first piece has room for the others
		if k > 0 {
			room = min(room, strings.Count(pieces[k].data.rest, "\n")+1)
		}
		errs[k] = pieces[k].scanPiece(most, room)
	})
	if len(pieces) == 0 || cmp.Or(errs...) != nil {
		return r.scanPiece(most, expected)
	}
	r.fields, r.lines, r.lineCount = pieces[0].fields, pieces[0].lines, pieces[0].lineCount
	for _, piece := range pieces[1:] {
		r.join(piece)
	}
	return nil
}

// join adds the rows of the next piece, whose lines were counted from the same start.
func (r *reader) join(piece *reader) {
	for _, line := range piece.lines {
		r.lines = append(r.lines, line+int32(r.lineCount))
	}
	column.Each(r.width, len(piece.lines), func(j int) {
		f, more := &r.fields[j], &piece.fields[j]
		for _, e := range more.examples {
			if !f.seen.has(e.form) {
				f.examples = append(f.examples, example{e.form, e.row + r.lineCount, e.text})
			}
		}
		f.seen, f.sure, f.numbers = f.seen|more.seen, f.sure || more.sure, append(f.numbers, more.numbers...)
		f.texts.Append(&more.texts)
	})
	r.lineCount += piece.lineCount
}

// scanPiece gathers numbers in blocks of whole rows, which stay in the cache.
func (r *reader) scanPiece(most, expected int) error {
	const blockValues = 1 << 15
	s := r.data
	r.lines = make([]int32, 0, expected)
	for j := range r.fields {
		f := &r.fields[j]
		if f.numbers, f.texts = nil, (column.Dictionary{}); !f.seen.has(words) {
			f.numbers = make([]float64, 0, expected)
		}
		if f.keepsText {
			f.texts.Codes = make([]int32, 0, expected)
		}
	}
	block := make([]float64, 0, min(max(blockValues/r.width, 8), expected)*r.width)
	plain, cells := r.newPlainReader(), []cell(nil)
	for len(r.lines) < most {
		if len(block) == cap(block) {
			scope.ExitIfCancelled()
			block = r.flush(block)
		}
		values := block[len(block):][:r.width]
		if !plain.read(&s, values) {
			var err error
			if cells, err = s.next(cells); err != nil {
				return err
			} else if len(cells) == 0 {
				break
			} else if !fits(cells, r.width) {
				return errRowWidth(cells, s.row, r.width, "mend it, stop above it with dataio.MaxRows("+strconv.Itoa(len(r.lines))+"), or name the dataio.Separator or the dataio.Decimal mark")
			}
			for j := range values {
				values[j] = r.add(&r.fields[j], cells[j], s.row)
				plain.seen[j] = r.fields[j].seen
			}
		}
		block, r.lines = block[:len(block)+r.width], append(r.lines, int32(s.row))
	}
	r.flush(block)
	r.lineCount = s.lines - r.data.lines
	return nil
}

// flush transposes a block into the columns, and returns it emptied.
func (r *reader) flush(block []float64) []float64 {
	for j := range r.fields {
		if numbers := r.fields[j].numbers; numbers != nil {
			for k := j; k < len(block); k += r.width {
				numbers = append(numbers, block[k])
			}
			r.fields[j].numbers = numbers
		}
	}
	return block[:0]
}

// add notes a cell's form, keeps its text if its column does, and returns its value.
func (r *reader) add(f *field, c cell, line int) float64 {
	text := r.blanked(c.text)
	if f.keepsText {
		f.texts.Add(text)
	}
	if f.seen.has(words) {
		return 0
	}
	value, form := parse(text)
	if !f.seen.has(form) {
		f.seen, f.examples = f.seen|form, append(slices.Clip(f.examples), example{form, line, text})
	}
	f.sure = f.sure || form == comma && (r.data.separator == ';' && !c.quoted || value < 0 || strings.ContainsAny(text, ".eE"))
	return value
}

// A plainReader is a shortcut for scanner.next and reader.add. It parses numbers as it cuts
// them, in rows with no quotes, no spaces around cells, and no form that their columns lack.
type plainReader struct {
	fields []field
	// seen repeats that of the fields, to stay in the cache. kept lists those that keep their text.
	seen  []form
	kept  []int
	texts []string
	off   bool
}

func (r *reader) newPlainReader() *plainReader {
	p := &plainReader{fields: r.fields, texts: make([]string, r.width), off: len(r.Missing) > 0 || strings.IndexByte(",;\t| ", r.data.separator) < 0}
	for j := range r.fields {
		if p.seen = append(p.seen, r.fields[j].seen); r.fields[j].keepsText {
			p.kept = append(p.kept, j)
		}
	}
	return p
}

// read reports whether it took the row.
func (p *plainReader) read(s *scanner, values []float64) bool {
	if p.off {
		return false
	}
	text, i := s.rest, 0
	for j, seen := range p.seen {
		if j > 0 {
			if i == len(text) || text[i] != s.separator {
				return false
			}
			i++
		}
		start := i
		if seen.has(words) {
			if i = s.cellEnd(text, i); i > start && (text[start] == '"' || len(trim(text[start:i])) < i-start) || i == start && s.separator == ' ' {
				return false
			}
		} else {
			var f form
			if values[j], f, i = parsePlain(text, i, s.separator); i == start && s.separator != ' ' {
				values[j], f = math.NaN(), missing
			}
			if !seen.has(f) || f == comma && !p.fields[j].sure {
				return false
			}
		}
		if p.kept != nil {
			p.texts[j] = text[start:i]
		}
	}
	rest, ended := strings.CutPrefix(strings.TrimPrefix(text[i:], "\r"), "\n")
	if !ended || i < len(values) { // an empty row is skipped
		return false
	}
	for _, j := range p.kept {
		p.fields[j].texts.Add(p.texts[j])
	}
	s.rest, s.lines, s.row = rest, s.lines+1, s.lines+1
	return true
}
