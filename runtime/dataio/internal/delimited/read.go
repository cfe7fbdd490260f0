package delimited

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// A Choice is an answer that the user may leave to the file.
type Choice int

// The choices.
const (
	Unknown Choice = iota
	Yes
	No
)

// Options settle what a file leaves open. A zero field leaves it to the file.
type Options struct {
	Separator, Decimal byte
	Header, DayFirst   Choice
	SkipRows, MaxRows  int
	// Names replace the header's. Text names columns to keep as text, and Missing lists more spellings of no value.
	Names, Text, Missing []string
	// TabsExpected is set for a file that is named as a TSV file.
	TabsExpected bool
	// AllText keeps every column as text. AllNumbers takes all that can be a number for one.
	AllText, AllNumbers bool
	// Round allows integers to lose digits.
	Round bool
}

// blanked returns "" for a spelling that the user calls missing.
func (o *Options) blanked(text string) string {
	if slices.Contains(o.Missing, text) {
		return ""
	}
	return text
}

// A Table is the columns of a file.
type Table struct {
	Columns []*column.Column
	// Lines has the line of the file on which each row starts.
	Lines []int32
	// Named is set if the file or the options name the columns. The others are "column1" and so on.
	Named bool
}

// A field is a column while it is read.
type field struct {
	column.Meta
	// seen has the forms of the cells so far. Once one is words, the rest are not parsed.
	seen form
	// examples has the first cell of each form.
	examples []example
	// sure is set by a decimal comma that cannot be a list such as "1,2".
	sure bool
	// isText is set if the user says so. If keepsText is set, a scan fills texts.
	isText, keepsText bool
	numbers           []float64
	texts             column.Dictionary
}

type example struct {
	form form
	row  int
	text string
}

type reader struct {
	layout
	*Options
	fields []field
	lines  []int32
}

// Read returns the table in text.
func Read(text string, o Options) (*Table, error) {
	l, err := findLayout(text, &o)
	if err != nil {
		return nil, err
	}
	r := &reader{layout: l, Options: &o, fields: make([]field, l.width)}
	if err := r.nameFields(); err != nil {
		return nil, err
	}
	most := column.MaxRows
	if o.MaxRows > 0 {
		most = min(most, o.MaxRows)
	}
	// A trial on the first rows shows which columns need their text, so one scan of the rest is usually enough.
	for rows := min(max(len(l.sampled)/4, 1), most); ; rows = most {
		if err := r.scan(rows); err != nil {
			return nil, err
		}
		if !r.keepMoreText() && rows == most {
			break
		}
	}
	t := &Table{Lines: r.lines, Named: l.header != nil || o.Names != nil}
	if t.Columns, err = r.settle(); err != nil {
		return nil, err
	}
	if err := r.checkFooter(t.Columns); err != nil {
		return nil, err
	}
	// A table that starts further in on its sheet has blank columns before it.
	for j := 0; l.header != nil && j < l.width-1 && r.fields[j].Name == "" && r.fields[j].seen&^missing == 0; j++ {
		t.Columns = t.Columns[1:]
	}
	return t, nil
}

func (r *reader) nameFields() (err error) {
	if r.Names != nil && len(r.Names) != r.width {
		return refuse("dataio.Names gives %d names, but the table has %d columns", len(r.Names), r.width)
	}
	asText := map[string]bool{}
	for _, name := range r.Text {
		asText[name] = false
	}
	for j := range r.fields {
		f := &r.fields[j]
		if f.Position = j + 1; r.Names != nil {
			f.Name = r.Names[j]
		} else if r.header != nil {
			name := []string{strings.TrimSpace(r.header.cells[j].text)}
			// numpy.savetxt starts its header with "# ", and writes each number with an exponent.
			if j == 0 && isComment(*r.header) && len(r.sampled) > 0 && strings.ContainsRune(r.sampled[0].cells[0].text, 'e') && isNumber(r.sampled[0].cells[0]) {
				name[0] = strings.TrimPrefix(name[0], "# ")
			}
			if bad := decodeTexts(name); bad >= 0 {
				return errNotUTF8(f.Meta, r.header.line, name[0])
			}
			f.Name = name[0]
		}
		if _, listed := asText[f.title()]; listed || r.AllText {
			f.isText, f.keepsText, f.seen, asText[f.title()] = true, true, words, true
		}
	}
	for _, name := range r.Text {
		if !asText[name] {
			return refuse("dataio.Text names the column %q, but there is none", name)
		}
	}
	return nil
}

func (f *field) title() string {
	if f.Name == "" {
		return "column" + strconv.Itoa(f.Position)
	}
	return f.Name
}

// scan reads up to most rows. Numbers are gathered in blocks of whole rows, which stay in the cache.
func (r *reader) scan(most int) error {
	const blockValues = 1 << 15
	s := r.data
	expected := min(len(s.rest)/r.width+1, most)
	if expected > sampleRows {
		expected = min(expected, strings.Count(s.rest, "\n")+1)
	}
	if err := stream.CheckLimit("the table", 8*int64(expected)*int64(r.width+1), 0, false); err != nil {
		return err
	}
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
		f.seen, f.examples = f.seen|form, append(f.examples, example{form, line, text})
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
