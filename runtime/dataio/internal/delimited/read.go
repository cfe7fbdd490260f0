// Package delimited reads and writes CSV, TSV and similar tables, as people and spreadsheets save them.
//
// Reading has three steps. findLayout judges the separator and the header from the first rows. scan parses
// each cell as a number, and keeps the text of the columns that need it. settle gives each column its type.
// If a file can be read in two ways, the error names the option that settles it.
package delimited

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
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

type reader struct {
	layout
	Options
	Table
	fields []field
	// saved is set if the file is as Write leaves one.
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
