package dataio

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A long or wide table shows only its first and last rows and columns.
const (
	wholeRows        = 30
	endRows          = 10
	shownHTMLColumns = 24
	shownTextWidth   = 100
	shownCellLength  = 40
	gap              = -1
)

func init() {
	display.Register(func(value any) display.Bundle {
		if t, ok := value.(*Table); ok && t != nil {
			s := t.shown()
			return display.Bundle{display.Text: s.text(), display.HTML: s.html()}
		}
		return nil
	})
}

// ends returns the indices below n, with a gap in their middle if they are more than most.
func ends(n, most int) []int {
	var indices []int
	for i := 0; i < n; i++ {
		if n > most && i == (most+1)/2 {
			indices, i = append(indices, gap), n-most/2
		}
		indices = append(indices, i)
	}
	return indices
}

// A shownColumn is the lines of a heading, and then some cells.
type shownColumn struct {
	cells []string
	// faint marks the cells of missing values.
	faint  []bool
	isText bool
	width  int
}

// A shownTable has what is displayed of a table.
type shownTable struct {
	*Table
	// missing counts the missing values of each column. headings is 3 if that needs a line, and else 2.
	missing   []int
	headings  int
	shownRows []int
}

func (t *Table) shown() shownTable {
	s := shownTable{Table: t, missing: make([]int, len(t.columns)), headings: 2, shownRows: ends(t.rows, wholeRows)}
	if t.rows > wholeRows {
		s.shownRows = ends(t.rows, endRows)
	}
	for j, c := range t.columns {
		if s.missing[j] = c.CountMissing(); s.missing[j] > 0 {
			s.headings = 3
		}
	}
	return s
}

// layOut returns the row numbers and at most most columns.
func (s shownTable) layOut(most int) []shownColumn {
	build := func(heading []string, cell func(i int) (string, bool)) shownColumn {
		c := shownColumn{cells: heading[:s.headings], faint: make([]bool, s.headings), isText: heading[1] == tensor.String.String()}
		for _, i := range s.shownRows {
			text, faint := "…", false
			if i != gap {
				text, faint = cell(i)
			}
			c.cells, c.faint = append(c.cells, text), append(c.faint, faint)
		}
		for k, text := range c.cells {
			c.cells[k] = printable(text)
			c.width = max(c.width, uniseg.StringWidth(c.cells[k]))
		}
		return c
	}
	columns := []shownColumn{build([]string{"", "", ""}, func(i int) (string, bool) { return strconv.Itoa(i), true })}
	for _, j := range ends(len(s.columns), most) {
		if j == gap {
			columns = append(columns, build([]string{"…", "", ""}, func(int) (string, bool) { return "…", false }))
			continue
		}
		c, missing := s.columns[j], ""
		if s.missing[j] > 0 {
			missing = strconv.Itoa(s.missing[j]) + " missing"
		}
		spell := speller(c, s.shownRows)
		columns = append(columns, build([]string{c.Name, c.TypeName(), missing}, func(i int) (string, bool) {
			if c.IsMissing(i) && c.Type != column.Float {
				return "NA", true
			}
			return spell(i), c.IsMissing(i)
		}))
	}
	return columns
}

// speller returns a function that spells a column's cells. Floats all get as many
// decimals as any of the rows needs, up to six, so that their points line up.
func speller(c *column.Column, rows []int) func(i int) string {
	if c.Type != column.Float {
		return c.Text
	}
	style, decimals := byte('f'), 0
	for _, i := range rows {
		if i == gap || c.IsMissing(i) || math.IsInf(c.Floats[i], 0) {
			continue
		}
		if size := math.Abs(c.Floats[i]); size != 0 && size < 1e-4 || size >= 1e16 {
			style, decimals = 'e', 4
			break
		}
		rounded := strings.TrimRight(strconv.FormatFloat(c.Floats[i], 'f', 6, 64), "0")
		for _, text := range []string{c.Text(i), rounded} {
			if _, fraction, _ := strings.Cut(text, "."); len(fraction) <= 6 {
				decimals = max(decimals, len(fraction))
				break
			}
		}
	}
	return func(i int) string {
		v := c.Floats[i]
		if c.Narrow { // 0.1, and not the float64 that is nearest to float32's 0.1
			v, _ = strconv.ParseFloat(c.Text(i), 64)
		}
		return strconv.FormatFloat(v, style, decimals, 64)
	}
}

// printable shortens text, and spells out what would move the cursor or reorder the line.
func printable(text string) string {
	var b strings.Builder
	count := 0
	for _, r := range text {
		switch count++; {
		case count > shownCellLength:
			return b.String() + "…"
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (s shownTable) headline() string {
	missing := 0
	for _, n := range s.missing {
		missing += n
	}
	line := counted(s.rows, "row") + " × " + counted(len(s.columns), "column")
	if missing > 0 {
		line += ", " + counted(missing, "value") + " missing"
	}
	return line
}

func counted(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// String returns the table's size, and its first and last rows under each column's name, type and count of missing values.
func (t *Table) String() string {
	if t == nil {
		return "<nil>"
	}
	return t.shown().text()
}

func (s shownTable) text() string {
	var columns []shownColumn
	for most, width := shownHTMLColumns, shownTextWidth+1; most >= 2 && width > shownTextWidth; most-- {
		columns, width = s.layOut(most), 0
		for _, c := range columns {
			width += c.width + 2
		}
	}
	lines := []string{"Table  " + s.headline()}
	for k := range columns[0].cells {
		var cells []string
		for _, c := range columns {
			padding := strings.Repeat(" ", c.width-uniseg.StringWidth(c.cells[k]))
			if c.isText {
				cells = append(cells, c.cells[k]+padding)
			} else {
				cells = append(cells, padding+c.cells[k])
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	return strings.Join(lines, "\n")
}

func (s shownTable) html() string {
	columns := s.layOut(shownHTMLColumns)
	row := func(k int, tag, style string) string {
		var b strings.Builder
		for _, c := range columns {
			look := "text-align:right;"
			if c.isText {
				look = "text-align:left;"
			}
			if c.faint[k] {
				look += "opacity:0.6;"
			}
			fmt.Fprintf(&b, `<%s style="%s%spadding:2px 8px;white-space:pre">%s</%[1]s>`, tag, look, style, html.EscapeString(c.cells[k]))
		}
		return "<tr>" + b.String() + "</tr>"
	}
	var head, body strings.Builder
	for k := range columns[0].cells {
		switch {
		case k == 0:
			head.WriteString(row(k, "th", ""))
		case k < s.headings:
			head.WriteString(row(k, "th", "font-weight:normal;opacity:0.6;"))
		default:
			body.WriteString(row(k, "td", ""))
		}
	}
	// The classes keep MathJax from reading dollar signs in cells as formulas.
	return `<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto"><b>Table</b> ` + s.headline() +
		`<table style="margin-left:0;table-layout:auto;border-collapse:collapse;font-variant-numeric:tabular-nums"><thead>` +
		head.String() + "</thead><tbody>" + body.String() + "</tbody></table></div>"
}
