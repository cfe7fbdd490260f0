package profile

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gonabla/gonabla/internal/base/texts"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
)

const (
	mostRows    = 12
	sourceWidth = 60
)

// A table's first column names a row, and its last is text too. The rest are numbers.
type table struct {
	head   []string
	rows   [][]string
	shares []float64 // of the elapsed time, for each row
}

// Report returns a stopped profile as a summary and two tables.
func (p *Profile) Report() display.Bundle {
	summary, tables := p.summary(), []table{p.byOp(), p.byLine()}
	text, page := summary+"\n", "<p>"+html.EscapeString(summary)+"</p>"
	for _, t := range tables {
		if len(t.rows) > 0 {
			text, page = text+"\n"+t.text(), page+t.html()
		}
	}
	return display.Bundle{display.Text: strings.TrimSuffix(text, "\n"), display.HTML: page}
}

func (p *Profile) summary() string {
	calls := 0
	for _, t := range p.ops {
		calls += t.calls
	}
	text := fmt.Sprintf("%s in all: %s in %d ops, and %s outside them.", duration(p.elapsed), duration(p.elapsed-p.idle), calls, duration(p.idle))
	for _, device := range slices.Sorted(maps.Keys(p.peaks)) {
		if p.peaks[device] > 0 {
			text += fmt.Sprintf(" %s held at most %s.", device, size(p.peaks[device]))
		}
	}
	if p.dropped > 0 {
		text += fmt.Sprintf(" The trace has only the first %d ops.", len(p.events))
	}
	return text
}

func (p *Profile) byOp() table {
	return tabulate(p, p.ops, []string{"Op", "Time", "Share", "Forward", "Backward", "Calls", "Allocated", "Device"},
		func(op opKey) (string, string) { return op.name, op.device },
		func(t *total) []string { return nil })
}

func (p *Profile) byLine() table {
	return tabulate(p, p.lines, []string{"Line", "Time", "Share", "Forward", "Backward", "Outside ops", "Ops", "Allocated", "Source"},
		func(line scope.Position) (string, string) {
			return cmp.Or(line.String(), "unknown"), texts.Shorten(strings.Join(strings.Fields(line.Text()), " "), sourceWidth)
		},
		func(t *total) []string { return []string{duration(t.other)} })
}

// tabulate lists the totals from the slowest, and sums those past mostRows in one row.
func tabulate[K comparable](p *Profile, totals map[K]*total, head []string, label func(K) (first, last string), extra func(*total) []string) table {
	result := table{head: head}
	add := func(t *total, first, last string) {
		share := float64(t.time()) / float64(p.elapsed)
		result.shares = append(result.shares, share)
		result.rows = append(result.rows, slices.Concat(
			[]string{first, duration(t.time()), fmt.Sprintf("%.1f%%", 100*share), duration(t.forward), duration(t.backward)},
			extra(t), []string{strconv.Itoa(t.calls), size(t.bytes), last}))
	}
	keys := slices.SortedFunc(maps.Keys(totals), func(a, b K) int { return cmp.Compare(totals[b].time(), totals[a].time()) })
	var rest total
	for i, key := range keys {
		t := totals[key]
		if i < mostRows || len(keys) == mostRows+1 {
			first, last := label(key)
			add(t, first, last)
			continue
		}
		rest = total{rest.calls + t.calls, rest.bytes + t.bytes, rest.forward + t.forward, rest.backward + t.backward, rest.other + t.other}
	}
	if len(keys) > mostRows+1 {
		add(&rest, fmt.Sprintf("%d others", len(keys)-mostRows), "")
	}
	return result
}

func (t table) text() string {
	rows, width := append([][]string{t.head}, t.rows...), 0
	for _, row := range rows {
		width = max(width, len([]rune(row[0])))
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 0, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		fmt.Fprintf(columns, "%-*s\t  %s\n", width, row[0], strings.TrimRight(strings.Join(row[1:], "\t  "), " "))
	}
	_ = columns.Flush() // a Builder does not fail
	return text.String()
}

func (t table) html() string {
	var page strings.Builder
	writeRow := func(tag string, row []string, share float64) {
		page.WriteString("<tr>")
		for i, cell := range row {
			style := "text-align:right"
			switch {
			case i == 0 || i == len(row)-1:
				style = "text-align:left"
			case t.head[i] == "Share":
				// A translucent bar reads in light and dark themes.
				style += fmt.Sprintf(";min-width:6em;background:linear-gradient(to right,rgba(66,133,244,.4) %.1f%%,transparent 0)", 100*min(share, 1))
			}
			if cell = html.EscapeString(cell); t.head[i] == "Source" && tag == "td" {
				cell = `<span style="display:block;min-width:24ch;font-family:monospace;white-space:normal;overflow-wrap:anywhere">` + cell + "</span>"
			}
			fmt.Fprintf(&page, `<%s style="padding:.15em .6em;white-space:nowrap;%s">%s</%[1]s>`, tag, style, cell)
		}
		page.WriteString("</tr>")
	}
	page.WriteString(`<table class="tex2jax_ignore mathjax_ignore" style="margin:0 0 1em;border-collapse:collapse;table-layout:auto"><thead>`)
	writeRow("th", t.head, 0)
	page.WriteString("</thead><tbody>")
	for i, row := range t.rows {
		writeRow("td", row, t.shares[i])
	}
	return page.String() + "</tbody></table>"
}

func duration(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return FormatSeconds(d.Seconds())
}

// FormatSeconds gives a time to three significant digits.
func FormatSeconds(seconds float64) string {
	unit := "s"
	for _, smaller := range []string{"ms", "µs", "ns"} {
		if seconds < 0.9995 {
			seconds, unit = seconds*1000, smaller
		}
	}
	return threeDigits(seconds) + " " + unit
}

func size(bytes int) string {
	if bytes == 0 {
		return "-"
	}
	amount, unit := float64(bytes), "B"
	for _, larger := range []string{"KB", "MB", "GB", "TB"} {
		if amount >= 999.5 {
			amount, unit = amount/1000, larger
		}
	}
	return threeDigits(amount) + " " + unit
}

func threeDigits(x float64) string {
	if x >= 999.5 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
