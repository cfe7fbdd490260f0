package delimited

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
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
	Header             Choice
	SkipRows, MaxRows  int
	// Names replace the header's. Text names columns to keep as text, and Missing lists more spellings of no value.
	Names, Text, Missing []string
	// TabsExpected is set for a file that is named as a TSV file.
	TabsExpected bool
	// AllText keeps every column as text, and AllNumbers refuses a column of text.
	AllText, AllNumbers bool
	// Round allows integers to lose digits.
	Round bool
}

func (o *Options) parse(text string) (float64, form) {
	if len(o.Missing) > 0 && slices.Contains(o.Missing, text) {
		return math.NaN(), missing
	}
	return parse(text)
}

// A Table is the columns of a file.
type Table struct {
	Columns []Column
	// Lines has the line of the file on which each row starts.
	Lines []int
}

// A Column holds numbers or text.
type Column struct {
	// Place has the column's position and name, and the row of the header.
	Place
	// Numbers is nil for text. A missing value is NaN.
	Numbers []float64
	// Integers repeats the numbers exactly, if some have too many digits for Numbers.
	Integers []int64
	Texts    []string
	// Whole is set if every cell is an integer, and Wide if one is an integer that float32 cannot hold.
	Whole, Wide bool
}

type reader struct {
	layout
	Table
	options *Options
	tallies []tally
	// counts has the number of cells of each form, by column. It is apart from tallies to stay in the cache.
	counts  [][formCount]int
	decimal byte
}

// Read returns the table in text.
func Read(text string, o Options) (*Table, error) {
	if zero := strings.IndexByte(text, 0); zero >= 0 {
		return nil, status.Errorf(status.InvalidArgument, "",
			`row %d has a zero byte, so the file is not text, or is UTF-16 with no byte-order mark; for that, pass dataio.Encoding("utf-16le")`, strings.Count(text[:zero], "\n")+1)
	}
	l, err := findLayout(text, &o)
	if err != nil {
		return nil, err
	}
	r := &reader{layout: l, options: &o, tallies: make([]tally, l.width), counts: make([][formCount]int, l.width)}
	for _, step := range []func() error{r.nameColumns, r.readNumbers, r.separateText, r.findDecimal, r.readAgain} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	// A table that starts further in on its sheet has blank columns before it.
	for r.header != nil && len(r.Columns) > 1 && r.Columns[0].Name == "" && r.tallies[0].blanks == len(r.Lines) {
		r.Columns, r.tallies = r.Columns[1:], r.tallies[1:]
	}
	return &r.Table, nil
}

func (r *reader) nameColumns() (err error) {
	if names := r.options.Names; names != nil && len(names) != r.width {
		return status.Errorf(status.InvalidArgument, "", "dataio.Names gives %d names, but the table has %d columns", len(names), r.width)
	}
	r.Columns = make([]Column, r.width)
	for j := range r.Columns {
		place := &r.Columns[j].Place
		if place.Column = j + 1; r.header != nil {
			place.Row = r.header.line
		}
		if r.options.Names != nil {
			place.Name = r.options.Names[j]
		} else if r.header != nil {
			name := r.header.cells[j].text
			if j == 0 && !r.header.cells[0].quoted {
				name = strings.TrimPrefix(name, "# ") // as numpy.savetxt writes it
			}
			if place.Name, err = textOf(strings.TrimSpace(name), *place); err != nil {
				return err
			}
		}
	}
	for _, name := range r.options.Text {
		if !slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Title() == name }) {
			return status.Errorf(status.InvalidArgument, "", "dataio.Text names the column %q, but there is none", name)
		}
	}
	return nil
}

// Title returns the column's name, or for one with none a name such as "column3".
func (p Place) Title() string {
	if p.Name == "" {
		return "column" + strconv.Itoa(p.Column)
	}
	return p.Name
}

// At returns the place of the column's cell in a row.
func (p Place) At(row int) Place { return Place{row, p.Column, p.Name} }

// textOf returns the text that a cell stands for, in memory of its own.
func textOf(text string, place Place) (string, error) {
	if !utf8.ValidString(text) {
		return "", place.Errorf(`%.40q is not UTF-8; name the file's encoding, as in dataio.Encoding("windows-1252")`, text)
	}
	return strings.Clone(trimTextPrefix(text)), nil
}

// nextRow returns the cells of row n, which s has reached, or none at the table's end.
func (r *reader) nextRow(s *scanner, n int, cells []cell) ([]cell, error) {
	cells, err := s.next(cells)
	switch {
	case len(cells) == 0:
		return nil, err
	case !fits(cells, r.width):
		return nil, errRowWidth(cells, s.row, r.width, "mend it, stop above it with dataio.MaxRows("+strconv.Itoa(n)+"), or name the dataio.Separator or the dataio.Decimal mark")
	}
	return cells[:r.width], nil
}

// isGroupedInteger reports whether a number is like 1,234,567.
func isGroupedInteger(text string, f form) bool {
	return f == point && strings.IndexByte(text, '.') < 0 || f == comma && strings.IndexByte(text, ',') < 0
}

// separateText finds the columns of text. A few words among numbers are taken for a mistake.
func (r *reader) separateText() error {
	for j := range r.Columns {
		column, t := &r.Columns[j], &r.tallies[j]
		numbers, first := len(r.Lines)-r.counts[j][missing]-r.counts[j][words], t.firsts[words]
		switch {
		case r.options.AllText || slices.Contains(r.options.Text, column.Title()) || numbers < r.counts[j][words] && !r.options.AllNumbers:
			column.Numbers, column.Texts, column.Wide = nil, make([]string, 0, len(r.Lines)), false
		case r.counts[j][words] > 0:
			return column.At(first.row).Errorf("%.40q is not a number; %s", first.text, r.adviseOnWords(column, first, numbers < r.counts[j][words]))
		}
	}
	return nil
}

func (r *reader) adviseOnWords(column *Column, word example, mostlyWords bool) string {
	advice := "mend it, or pass dataio.Missing(" + strconv.Quote(word.text[:min(len(word.text), 40)]) + ") if it means no value"
	switch {
	case r.width == 1 && strings.ContainsAny(word.text, " |"):
		advice = "name the separator if it is another, as in dataio.Separator(' ')"
	case mostlyWords && len(r.Lines) > 2:
		return "its column is text, so use LoadTable"
	case word.row == r.Lines[0]:
		advice += ", dataio.SkipRows(" + strconv.Itoa(word.row-1) + ") if its row is the header"
	case word.row == r.Lines[len(r.Lines)-1]:
		advice += ", dataio.MaxRows(" + strconv.Itoa(len(r.Lines)-1) + ") if its row is a footer"
	}
	if r.options.AllNumbers {
		return advice + ", or use LoadTable for a table with text"
	}
	return advice + ", or dataio.Text(" + strconv.Quote(column.Title()) + ") to keep the column as text"
}

// first returns the first number of a form, and its place. The row is 0 if there is none.
func (r *reader) first(f form) (text string, place Place) {
	for j, column := range r.Columns {
		if e := r.tallies[j].firsts[f]; column.Numbers != nil && e.row > 0 && (place.Row == 0 || e.row < place.Row) {
			text, place = e.text, column.At(e.row)
		}
	}
	return text, place
}

// findDecimal settles the decimal mark, which is one for the whole file.
func (r *reader) findDecimal() error {
	const advice = "name the decimal mark with dataio.Decimal('.') or dataio.Decimal(',')"
	withPoint, pointPlace := r.first(point)
	withComma, commaPlace := r.first(comma)
	switch r.decimal = r.options.Decimal; {
	case r.decimal == ',' && pointPlace.Row > 0:
		return pointPlace.Errorf("%.40q is not a number under dataio.Decimal(',')", withPoint)
	case r.decimal == '.' && commaPlace.Row > 0:
		return commaPlace.Errorf("%.40q is not a number under dataio.Decimal('.')", withComma)
	case r.decimal != 0:
	case pointPlace.Row > 0 && commaPlace.Row > 0:
		return commaPlace.Errorf("%.40q implies a decimal comma, but %.40q in row %d, column %d implies a point; mend one, or keep its column as text with dataio.Text",
			withComma, withPoint, pointPlace.Row, pointPlace.Column)
	case commaPlace.Row > 0:
		r.decimal = ','
	case pointPlace.Row > 0:
		r.decimal = '.'
	default:
		r.decimal = '.'
		text, place := r.first(commaOrGroup)
		// Where commas separate cells and no number has one, a point is a decimal point.
		if place.Row == 0 && r.data.separator != ',' && r.data.separator != ' ' {
			text, place = r.first(pointOrGroup)
		}
		if place.Row > 0 {
			return place.Errorf("the mark in %q may be a decimal one or group thousands; %s", text, advice)
		}
	}
	return nil
}

// readAgain reads what one pass could not know: text, long integers, and numbers whose mark groups thousands.
func (r *reader) readAgain() (err error) {
	grouped := commaOrGroup
	if r.decimal == ',' {
		grouped = pointOrGroup
	}
	var again []int
	for j := range r.Columns {
		column, t := &r.Columns[j], &r.tallies[j]
		column.Whole = column.Numbers != nil && r.counts[j][integer]+r.counts[j][grouped] == len(r.Lines) && len(r.Lines) > 0
		if column.Numbers == nil || r.counts[j][grouped] > 0 || t.long.row > 0 {
			again = append(again, j)
		}
		if column.Whole && t.long.row > 0 {
			column.Integers = make([]int64, len(r.Lines))
		}
	}
	if len(again) == 0 {
		return nil
	}
	var cells []cell
	s := r.data
	for i := range r.Lines {
		scope.ExitIfCancelled()
		if cells, err = r.nextRow(&s, i, cells); err != nil {
			return err
		}
		for _, j := range again {
			if err := r.reread(&r.Columns[j], i, cells[j].text, grouped); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) reread(column *Column, i int, text string, grouped form) error {
	place := column.At(r.Lines[i])
	if column.Numbers == nil {
		if slices.Contains(r.options.Missing, text) {
			text = ""
		}
		text, err := textOf(text, place)
		column.Texts = append(column.Texts, text)
		return err
	}
	value, f := r.options.parse(text)
	if f == grouped {
		value = math.Round(1000 * value)
		column.Numbers[i] = value
	}
	exact := int64(value)
	if math.Abs(value) >= 1<<53 && (f == integer || isGroupedInteger(text, f)) {
		spelling, _ := standardize(text)
		var err error
		if exact, err = strconv.ParseInt(spelling, 10, 64); err != nil {
			column.Integers, column.Whole = nil, false
		}
		if column.Integers == nil && !r.options.Round && strconv.FormatFloat(value, 'f', 0, 64) != strings.TrimPrefix(spelling, "+") {
			return place.Errorf("%.40s has more digits than this column can hold; keep it as text with dataio.Text(%q), or allow rounding with dataio.As(tensor.Float64)", text, column.Title())
		}
	}
	if column.Integers != nil {
		column.Integers[i] = exact
	}
	return nil
}
