package dataio

import (
	"fmt"
	"html"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A long or wide table shows only its first and last rows and columns.
const (
	shownRows        = 10
	shownHTMLColumns = 24
	shownTextWidth   = 100
	shownCellLength  = 32
	gap              = -1
)

func init() {
	display.Register(func(value any) display.Bundle {
		if t, ok := value.(*Table); ok && t != nil {
			return display.Bundle{display.Text: t.String(), display.HTML: t.html()}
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

// A shownColumn is a name, a dtype and some cells.
type shownColumn struct {
	cells  []string
	isText bool
	width  int
}

// shown returns the row numbers and at most most columns.
func (t *Table) shown(most int) []shownColumn {
	build := func(name, dtype string, cell func(i int) string) shownColumn {
		c := shownColumn{cells: []string{name, dtype}, isText: dtype == tensor.String.String()}
		for _, i := range ends(t.Len(), shownRows) {
			if i == gap {
				c.cells = append(c.cells, "…")
			} else {
				c.cells = append(c.cells, cell(i))
			}
		}
		for k, text := range c.cells {
			c.cells[k] = printable(text)
			c.width = max(c.width, uniseg.StringWidth(c.cells[k]))
		}
		return c
	}
	columns := []shownColumn{build("", "", strconv.Itoa)}
	for _, j := range ends(len(t.columns), most) {
		if j == gap {
			columns = append(columns, build("…", "", func(int) string { return "…" }))
		} else {
			c := &t.columns[j]
			columns = append(columns, build(c.Title(), c.dtype.String(), c.text))
		}
	}
	return columns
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

func (t *Table) headline() string {
	missing := 0
	for j := range t.columns {
		for i := range t.lines {
			if t.columns[j].isMissing(i) {
				missing++
			}
		}
	}
	line := counted(t.Len(), "row") + " × " + counted(len(t.columns), "column")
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

// String returns the table's size, and its first and last rows under the names and dtypes of its columns.
func (t *Table) String() string {
	if t == nil {
		return "<nil>"
	}
	var columns []shownColumn
	for most, width := shownHTMLColumns, shownTextWidth+1; most >= 2 && width > shownTextWidth; most-- {
		columns, width = t.shown(most), 0
		for _, c := range columns {
			width += c.width + 2
		}
	}
	lines := []string{"Table  " + t.headline()}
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

func (t *Table) html() string {
	columns := t.shown(shownHTMLColumns)
	row := func(k int, tag, style string) string {
		var b strings.Builder
		for j, c := range columns {
			look := "text-align:right;"
			if c.isText {
				look = "text-align:left;"
			} else if j == 0 {
				look += "opacity:0.6;"
			}
			fmt.Fprintf(&b, `<%s style="%s%spadding:2px 8px;white-space:pre">%s</%[1]s>`, tag, look, style, html.EscapeString(c.cells[k]))
		}
		return "<tr>" + b.String() + "</tr>"
	}
	var body strings.Builder
	for k := 2; k < len(columns[0].cells); k++ {
		body.WriteString(row(k, "td", ""))
	}
	// The classes keep MathJax from reading dollar signs in cells as formulas.
	return `<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto"><b>Table</b> ` + t.headline() +
		`<table style="margin-left:0;border-collapse:collapse;font-variant-numeric:tabular-nums"><thead>` +
		row(0, "th", "") + row(1, "th", "font-weight:normal;opacity:0.6;") + "</thead><tbody>" + body.String() + "</tbody></table></div>"
}
