// Package delimited reads and writes CSV, TSV and similar tables, as people and spreadsheets save them.
//
// Reading has three steps. findLayout judges the separator and the header from the first rows. scan parses
// each cell as a number, and keeps the text of the columns that need it. settle gives each column its type.
// If a file can be read in two ways, the error names the option that settles it.
package delimited

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// Options settle what a file leaves open. A zero field leaves it to the file.
type Options struct {
	Separator, Decimal              byte
	Header, DayFirst, KeepEmptyRows *bool
	SkipRows, MaxRows               int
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
	// timeLength is not 0 while each cell is missing or a plain time of that length. numbers then has their seconds.
	timeLength int
	numbers    []float64
	texts      column.Dictionary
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
	found, err := findLayout(text, &o)
	if err != nil {
		return nil, err
	}
	r := &reader{layout: found, Options: o}
	r.data.keepsEmpty, r.data.firstEmpty = o.KeepEmptyRows != nil && *o.KeepEmptyRows, 0
	r.saved = r.header != nil && isSavedTable(r.header.cells[:r.width], r.sampled)
	for _, step := range []func() error{r.nameFields, r.scan, r.settle, r.checkFooter, r.checkEmptyRows} {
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
		return column.Refuse("dataio.Names gives %d names, but the table has %d columns", len(names), r.width)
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
			return column.Refuse("dataio.Text names the column %q, but there is none", name)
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
		if f, first := &r.fields[j], slices.IndexFunc(sampled, hasWords); f.isText || first >= 0 {
			if f.seen, f.keepsText = words, true; !f.isText && !r.AllNumbers && !math.IsNaN(column.PlainTime(sampled[first].cells[j].text)) {
				f.timeLength, f.keepsText = len(sampled[first].cells[j].text), false
			}
		}
	}
	if err := r.scanOnce(); err != nil || !r.decide() {
		return err
	}
	return r.scanOnce()
}

// scanOnce goes through the text in rounds. In each, the reader takes the next piece, and a helper on each other core
// takes a later one. A helper starts at a line end, which may be inside a cell, so its rows count only if the last ones ended there.
func (r *reader) scanOnce() error {
	room := min(strings.Count(r.data.rest, "\n"), len(r.data.rest)/r.width, r.mostRows()) + 1
	if err := stream.CheckLimit("the table", 8*int64(room)*int64(r.width+1), 0, false); err != nil {
		return err
	}
	r.Lines = column.Make[int32](room)[:0]
	for j := range r.fields {
		f := &r.fields[j]
		if f.numbers, f.texts = nil, (column.Dictionary{}); !f.seen.has(words) || f.timeLength > 0 {
			f.numbers = column.Make[float64](room)[:0]
		}
		if f.keepsText {
			f.texts.Codes = column.Make[int32](room)[:0]
		}
	}
	size := max(1<<20, 64*r.width) // the bytes of a piece
	readers := append([]*reader{r}, make([]*reader, min(runtime.GOMAXPROCS(0)-1, len(r.data.rest)/size))...)
	for s := r.data; s.rest != "" && len(r.Lines) < r.mostRows(); {
		boundary := func(k int) string { return afterLine(s.rest[min(k*size, len(s.rest)):]) }
		starts, ends, errs := []scanner{s}, make([]scanner, len(readers)), make([]error, len(readers))
		for k := 1; k < len(readers); k++ {
			readers[k], starts = r.helper(readers[k]), append(starts, scanner{rest: boundary(k), separator: s.separator, keepsEmpty: s.keepsEmpty})
		}
		column.Each(len(readers), size, func(k int) { ends[k], errs[k] = readers[k].scanPiece(starts[k], len(boundary(k+1))) })
		if s = ends[0]; errs[0] != nil {
			return errs[0]
		}
		for k := 1; k < len(readers) && len(starts[k].rest) == len(s.rest) && errs[k] == nil && len(r.Lines)+len(readers[k].Lines) <= r.mostRows(); k++ {
			r.takeRows(readers[k], s.passed)
			if s.firstEmpty == 0 && ends[k].firstEmpty > 0 {
				s.firstEmpty = s.passed + ends[k].firstEmpty
			}
			s.rest, s.passed = ends[k].rest, s.passed+ends[k].passed
		}
		r.data.firstEmpty = s.firstEmpty
	}
	return nil
}

// scanPiece adds rows to the fields until no more than some bytes are left, and returns where it stopped.
func (r *reader) scanPiece(s scanner, left int) (_ scanner, err error) {
	for row := []cell(nil); len(s.rest) > left && len(r.Lines) < r.mostRows(); r.Lines = append(r.Lines, int32(s.line)) {
		if row, err = s.next(row); row == nil {
			break
		} else if !fits(row, r.width) {
			return s, errRowWidth(row, s.line, r.width, "mend it, stop above it with dataio.MaxRows(%d), or name the dataio.Separator or the dataio.Decimal mark", len(r.Lines))
		}
		for j := range r.fields {
			r.add(&r.fields[j], row[j])
		}
	}
	return s, err
}

// helper returns a reader like r with no rows, in the memory of an earlier one if there is one.
func (r *reader) helper(h *reader) *reader {
	if h == nil {
		h = &reader{layout: r.layout, Options: r.Options, fields: make([]field, r.width)}
	}
	h.Lines = h.Lines[:0]
	for j, f := range r.fields {
		h.fields[j] = field{seen: f.seen, timeLength: f.timeLength, keepsText: f.keepsText, numbers: h.fields[j].numbers[:0], texts: f.texts.Fork(h.fields[j].texts)}
	}
	return h
}

// takeRows appends a helper's rows, which came after a number of lines.
func (r *reader) takeRows(h *reader, passed int) {
	for _, line := range h.Lines {
		r.Lines = append(r.Lines, line+int32(passed))
	}
	for j, from := range h.fields {
		f := &r.fields[j]
		f.seen, f.timeLength, f.numbers = f.seen|from.seen, min(f.timeLength, from.timeLength), append(f.numbers, from.numbers...)
		f.texts.Append(from.texts)
	}
}

func (r *reader) add(f *field, c cell) {
	text := r.blanked(c.text)
	if f.keepsText {
		f.texts.Add(text)
	}
	if f.timeLength > 0 {
		seconds := column.PlainTime(text)
		if f.numbers = append(f.numbers, seconds); (math.IsNaN(seconds) || len(text) != f.timeLength) && !isMissing(text) {
			f.timeLength = 0
		}
	} else if !f.seen.has(words) {
		value, form := parse(text)
		if form == commaOrList && r.data.separator == ';' && !c.quoted {
			form = comma
		}
		f.seen, f.numbers = f.seen|form, append(f.numbers, value)
	}
}
