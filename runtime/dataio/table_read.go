package dataio

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/delimited"
	"github.com/gonabla/gonabla/runtime/dataio/internal/parquet"
	"github.com/gonabla/gonabla/runtime/dataio/internal/records"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LoadTable reads a CSV, TSV, Parquet or JSON file, of any name. JSON has an object for each row,
// on lines of their own or in an array.
//
// In text it finds the separator, the decimal mark and the header, and passes over a title, empty rows and spaces
// around cells. A column is numbers, Booleans or times if all its cells are, apart from those that are empty, NA
// or its kin. Otherwise it is text. Where the file can be read in two ways, the error gives the line, the column and
// the option that settles it. Columns with no name are "column1", "column2" and so on, and a second "x" is "x.1".
func LoadTable(uri string, options ...Option) (t *Table, err error) {
	s, err := settingsOf("LoadTable", options, fileOptions+tableOptions+"Columns")
	if err != nil {
		return nil, err
	}
	err = readFile("LoadTable", uri, s, func(in input) (err error) {
		t, _, err = readTable(in, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// readTable also reports whether the file names the columns.
func readTable(in input, s settings) (t *Table, named bool, err error) {
	t, named = &Table{dtype: s.dtype}, true
	wanted := make(map[string]bool, len(s.columns))
	for _, name := range s.columns {
		wanted[name] = true
	}
	isWanted := func(name string) bool { return len(wanted) == 0 || wanted[name] }
	var all []string
	if f := in.format(); f == parquetFormat || in.Begins(parquet.Magic+"\x15") {
		t.columns, all, err = readParquet(in, s, isWanted)
	} else if text, failure := readText(in, s); failure != nil {
		err = failure
	} else if f == jsonFormat || f == jsonLinesFormat || startsAsJSON.MatchString(text[:min(len(text), 4096)]) {
		isText := func(name string) bool { return slices.Contains(s.table.Text, name) }
		t.columns, all, err = records.Read(unsafe.Slice(unsafe.StringData(text), len(text)),
			records.Options{Wanted: isWanted, IsText: isText, MaxRows: s.table.MaxRows, Missing: s.table.Missing, Lines: f == jsonLinesFormat})
	} else {
		s.table.TabsExpected, s.table.Round, s.table.AllText = f == tsvFormat, s.dtype.Is(backend.Inexact), s.dtype == tensor.String
		var read *delimited.Table
		if read, err = delimited.Read(text, s.table); err == nil {
			t.columns, t.lines, named = read.Columns, read.Lines, read.Named
		}
	}
	if err != nil {
		return nil, false, err
	}
	for j, c := range t.columns {
		if c.Decimal = cmp.Or(s.table.Decimal, c.Decimal); s.table.Missing != nil { // the mark is for AsNumbers, whatever the format
			t.columns[j] = c.WithMissing(s.table.Missing)
		}
	}
	if nameApart(t.columns); all == nil {
		all = t.Names()
	}
	if len(s.columns) > 0 {
		picked := make([]*column.Column, len(s.columns))
		for j, name := range s.columns {
			if picked[j] = t.lookUp(name); picked[j] == nil {
				return nil, false, errNoColumn(name, all)
			}
		}
		t = t.withColumns(picked).needDistinctNames("")
	}
	if len(t.columns) == 0 {
		return nil, false, refuse("the file has no columns")
	}
	if t.rows = t.columns[0].Len(); s.table.MaxRows > 0 && t.rows > s.table.MaxRows {
		t = t.Head(s.table.MaxRows)
	}
	return t, named, nil
}

var startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"[^"]*"\s*:`)

func readParquet(in input, s settings, isWanted func(string) bool) ([]*column.Column, []string, error) {
	content, size, err := in.randomAccess()
	if err != nil {
		return nil, nil, err
	}
	columns, names, err := parquet.Read(content, size, parquet.Options{Wanted: isWanted, MaxRows: s.table.MaxRows, MaxBytes: s.maxBytes})
	for j, c := range columns {
		if err == nil && slices.Contains(s.table.Text, c.Name) {
			columns[j] = column.OfTexts(c.Name, c.Strings())
		}
	}
	return columns, names, err
}

// readText returns a file's content as UTF-8, unless it is of a kind that is no table in text.
func readText(in input, s settings) (string, error) {
	const readable = "LoadTable reads CSV, TSV, Parquet and JSON"
	if kind := in.foreignKind(); kind != "" {
		return "", refuse("the file is %s; %s", kind, readable)
	}
	text, err := in.ReadAllThrough(transform.NewReader(in, unicode.BOMOverride(s.encoding.NewDecoder())))
	switch zero := bytes.IndexByte(text, 0); {
	case err != nil:
		return "", err
	case zero < 0:
		return unsafe.String(unsafe.SliceData(text), len(text)), nil
	case zero < 2 && len(text) >= 4 && text[zero+2] == 0 && text[1-zero] >= '\t' && text[3-zero] >= '\t':
		return "", refuse(`the file looks like UTF-16 with no byte-order mark; if so, pass dataio.Encoding("utf-16%se")`, "bl"[zero:zero+1])
	default:
		return "", refuse("the file is not text, since it has a zero byte in line %d; %s", bytes.Count(text[:zero], []byte("\n"))+1, readable)
	}
}

// nameApart gives columns that share a name the suffixes .1, .2 and so on, as pandas does. They must be new columns.
func nameApart(columns []*column.Column) {
	taken, uses := make(map[string]bool, len(columns)), make(map[string]int, len(columns))
	for j, c := range columns {
		c.Name = cmp.Or(c.Name, "column"+strconv.Itoa(j+1))
		taken[c.Name] = true
	}
	for _, c := range columns {
		name := c.Name
		for uses[name] > 0 && taken[c.Name] {
			c.Name = name + "." + strconv.Itoa(uses[name])
			uses[name]++
		}
		taken[c.Name], uses[name] = true, max(uses[name], 1)
	}
}

// readNumbers reads a table that is to become one tensor.
func readNumbers(in input, s settings) (t *Table, named bool, err error) {
	if s.table.AllNumbers = true; s.dtype == tensor.String { // words cannot be told from a header
		s.table.Header = cmp.Or(s.table.Header, new(false))
	}
	if t, named, err = readTable(in, s); err != nil {
		return nil, false, err
	}
	if t.rows == 0 {
		return nil, false, refuse("the file has no rows below %s", listed(t.Names()))
	}
	for j, c := range t.columns {
		if c.Type != column.Text || s.dtype == tensor.String {
			continue
		}
		if i := firstWords(c, s.table.Missing); i >= 0 {
			cure := fmt.Sprintf("or pass dataio.Missing(%.40q) if it means no value", c.Text(i))
			if hasDigits(c.Text(i)) {
				cure = "and " + adviceOnAmounts
			}
			return nil, false, c.Errorf(t.placeOf(i), "%.40q is not a number; its column is text, so use LoadTable, %s", c.Text(i), cure)
		}
		if t.columns[j], err = t.parseNumbers(c); err != nil { // such as JSON's "1.5"
			return nil, false, err
		}
	}
	return t, named, nil
}

// Save writes the table in the format of the extension: .csv, .tsv, .parquet, .jsonl or .json, compressed if ".gz"
// follows that. In CSV and TSV, text that a spreadsheet would run gets an apostrophe, which LoadTable removes.
func (t *Table) Save(uri string) error {
	var write func(io.Writer) error
	switch f := formatByName(uri); f {
	case csvFormat, tsvFormat:
		write = func(w io.Writer) error { return delimited.Write(w, f.separator(), t.columns) }
	case parquetFormat:
		write = func(w io.Writer) error { return parquet.Write(w, t.columns) }
	case jsonFormat, jsonLinesFormat:
		write = func(w io.Writer) error { return records.Write(w, t.columns, f == jsonLinesFormat) }
	default:
		return errWrongExtension("Save", uri, "a table's name must end with .csv, .tsv, .parquet, .jsonl or .json")
	}
	if len(t.need("Save").columns) == 0 {
		return errWrongExtension("Save", uri, "the table has no columns")
	}
	return writeFile("Save", uri, write)
}
