package delimited

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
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
	// lines has the line of each row. lineCount counts all that were scanned, with the empty ones.
	lines     []int32
	lineCount int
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
