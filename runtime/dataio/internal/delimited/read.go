// Package delimited reads and writes CSV, TSV and similar tables, as people and spreadsheets save them.
//
// Reading has three steps. findLayout judges the separator and the header from the first rows. scan parses
// each cell as a number, and keeps the text of the columns that need it. settle gives each column its type.
// If a file can be read in two ways, the error names the option that settles it.
package delimited

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// Options settle what a file leaves open. A zero field leaves it to the file.
type Options struct {
	Separator, Decimal byte
	Header, DayFirst   *bool
	SkipRows, MaxRows  int
	// Names replace the header's. Text names columns to keep as text, and Missing lists more spellings of no value.
	Names, Text, Missing []string
	// TabsExpected is set for a file that is named as a TSV file.
	TabsExpected bool
	// AllText and AllNumbers are set for a matrix of those. Round allows integers to lose digits.
	AllText, AllNumbers, Round bool
}

func (o *Options) mostRows() int { return cmp.Or(o.MaxRows, column.MaxRows) }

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
	name string
	// seen has the forms of the cells so far. Once one is words, the rest are not parsed.
	seen form
	// isText is set if the user says so. If keepsText is set, a scan fills texts.
	isText, keepsText bool
	numbers           []float64
	texts             column.Dictionary
	// decide sets these. grouped is the form, if any, whose mark groups thousands.
	isNumbers, inDoubt bool
	grouped            form
}

type reader struct {
	layout
	Options
	Table
	fields []field
	// mark is the file's decimal mark, or 0. saved is set if the file is as Write leaves one.
	mark  byte
	saved bool
}

// Read returns the table in text.
func Read(text string, o Options) (*Table, error) {
	r := &reader{Options: o}
	var err error
	if r.layout, err = findLayout(text, &o); err != nil {
		return nil, err
	}
	r.saved = r.header != nil && isSavedTable(r.header.cells[:r.width], r.sampled)
	for _, step := range []func() error{r.nameFields, r.scan, r.settle, r.checkFooter} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	// A table that starts further in on its sheet has blank columns before it.
	for j := 0; r.header != nil && o.Names == nil && j < r.width-1 && r.header.cells[j].text == "" && r.fields[j].seen <= missing; j++ {
		r.Columns = r.Columns[1:]
	}
	return &Table{r.Columns, r.Lines, r.header != nil || o.Names != nil}, nil
}

func (r *reader) nameFields() error {
	names := r.Names
	if names == nil {
		names = make([]string, r.width)
		for j := 0; r.header != nil && j < r.width; j++ {
			names[j] = strings.TrimSpace(r.header.cells[j].text)
		}
		if j := decodeTexts(names); j >= 0 {
			return errorAt(r.header.line, j+1, notUTF8, names[j])
		}
	} else if len(names) != r.width {
		return refuse("dataio.Names gives %d names, but the table has %d columns", len(names), r.width)
	}
	r.fields = make([]field, r.width)
	byName := map[string]*field{}
	for j, name := range slices.Backward(names) {
		f := &r.fields[j]
		f.name, f.isText = cmp.Or(name, "column"+strconv.Itoa(j+1)), r.AllText
		byName[f.name] = f
	}
	for _, name := range r.Text {
		if byName[name] == nil {
			return refuse("dataio.Text names the column %q, but there is none", name)
		}
		byName[name].isText = true
	}
	return nil
}

// scan fills the fields. The sample shows which need their text, so the second pass is seldom needed.
func (r *reader) scan() error {
	sampled := r.sampled[:min(len(r.sampled), r.mostRows())]
	for j := range r.fields {
		hasWords := func(row row) bool { return j < len(row.cells) && IsWords(r.blanked(row.cells[j].text)) }
		if r.fields[j].isText || slices.ContainsFunc(sampled, hasWords) {
			r.fields[j].seen, r.fields[j].keepsText = words, true
		}
	}
	if err := r.scanOnce(); err != nil || !r.decide() {
		return err
	}
	return r.scanOnce()
}

// scanOnce goes through the text in batches of rows. While one core cuts a batch, the others parse the columns of the last.
func (r *reader) scanOnce() (err error) {
	room := min(strings.Count(r.data.rest, "\n"), len(r.data.rest)/r.width, r.mostRows()) + 1
	if err := stream.CheckLimit("the table", 8*int64(room)*int64(r.width+1), 0, false); err != nil {
		return err
	}
	r.Lines = column.Make[int32](room)[:0]
	for j := range r.fields {
		r.fields[j].reset(room)
	}
	var batch, next []cell
	shares := min(r.width, runtime.GOMAXPROCS(0)+1)
	for s, more := r.data, true; more && err == nil; batch, next, more = next, batch, len(next) > 0 {
		column.Each(shares+1, len(batch), func(k int) {
			if k == 0 {
				next, r.Lines, err = r.cutBatch(&s, next[:0], r.Lines)
				return
			}
			from, to := (k-1)*r.width/shares, k*r.width/shares
			fields := slices.Clone(r.fields[from:to]) // since their neighbours in memory are another core's
			for row := range slices.Chunk(batch, r.width) {
				for j := range fields {
					r.add(&fields[j], row[from+j])
				}
			}
			copy(r.fields[from:], fields)
		})
	}
	return err
}

// cutBatch appends to cells those of as many rows as fit the cache, and to lines their lines.
func (r *reader) cutBatch(s *scanner, cells []cell, lines []int32) ([]cell, []int32, error) {
	const batchCells, leastRows = 1 << 15, 16
	for len(cells) < max(batchCells, leastRows*r.width) && len(lines) < r.mostRows() {
		row, err := s.next(cells[len(cells):])
		if row == nil {
			return cells, lines, err
		} else if !fits(row, r.width) {
			return nil, nil, errRowWidth(row, s.line, r.width, "mend it, stop above it with dataio.MaxRows(%d), or name the dataio.Separator or the dataio.Decimal mark", len(lines))
		}
		cells, lines = append(cells, row[:r.width]...), append(lines, int32(s.line))
	}
	return cells, lines, nil
}

// reset empties the field, and makes room for some rows.
func (f *field) reset(room int) {
	if f.numbers, f.texts = nil, (column.Dictionary{}); !f.seen.has(words) {
		f.numbers = column.Make[float64](room)[:0]
	}
	if f.keepsText {
		f.texts.Codes = column.Make[int32](room)[:0]
	}
}

func (r *reader) add(f *field, c cell) {
	text := r.blanked(c.text)
	if f.keepsText {
		f.texts.Add(text)
	}
	if !f.seen.has(words) {
		value, form := parse(text)
		if form == commaOrList && r.data.separator == ';' && !c.quoted {
			form = comma
		}
		f.seen, f.numbers = f.seen|form, append(f.numbers, value)
	}
}
