package repl

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/gonabla/gonabla/kernel/interp"
)

const (
	maxMenuRows = 8
	columnGap   = 2
)

// A menu offers the completions of one word.
type menu struct {
	before, after string // the cell around the word
	matches       []interp.Match
	chosen        int // -1 until Tab is pressed again
}

// complete is Tab. It fills in what all matches share and lists them, and when
// pressed again it steps through them.
func (e *editor) complete(step int) {
	if m := e.menu; m != nil {
		if m.chosen < 0 && step < 0 {
			m.chosen = 0
		}
		m.chosen = (m.chosen + step + len(m.matches)) % len(m.matches)
		e.setText(m.before+m.matches[m.chosen].Text, m.after)
		return
	}
	before, after := e.text()
	if _, atStart := indentation(before); atStart {
		if step > 0 {
			e.setText(before+indentUnit, after)
		}
		return
	}
	source := before + after
	completion := e.engine.Complete(source, len(before))
	if len(completion.Matches) == 0 {
		return
	}
	m := &menu{source[:completion.Start], source[completion.End:], completion.Matches, -1}
	if shared := sharedPrefix(m.matches); len(m.before+shared) >= len(before) {
		e.setText(m.before+shared, m.after)
	}
	if len(m.matches) > 1 {
		e.menu = m
	}
}

func sharedPrefix(matches []interp.Match) string {
	shared := matches[0].Text
	for _, match := range matches {
		for !strings.HasPrefix(match.Text, shared) {
			_, size := utf8.DecodeLastRuneInString(shared)
			shared = shared[:len(shared)-size]
		}
	}
	return shared
}

// draw returns the page of matches that has the chosen one, in columns, above a
// line that describes it.
func (m *menu) draw(width, height int, paint func(style, text string) string) string {
	columnWidth := 0
	for _, match := range m.matches {
		columnWidth = max(columnWidth, uniseg.StringWidth(match.Text)+columnGap)
	}
	columns := max(1, (width-1)/columnWidth)
	pageSize := columns * max(1, min(maxMenuRows, height-1))
	first := max(m.chosen, 0) / pageSize * pageSize

	var out strings.Builder
	page := m.matches[first:min(first+pageSize, len(m.matches))]
	for i, match := range page {
		text := match.Text
		if first+i == m.chosen {
			text = paint(selected, text)
		}
		if out.WriteString(text); (i+1)%columns == 0 || i+1 == len(page) {
			out.WriteString("\r\n")
		} else {
			out.WriteString(strings.Repeat(" ", columnWidth-uniseg.StringWidth(match.Text)))
		}
	}
	summary := fmt.Sprintf("%d matches; Tab steps through them", len(m.matches))
	if m.chosen >= 0 {
		match := m.matches[m.chosen]
		detail := cmp.Or(match.Detail, match.Kind)
		summary = fmt.Sprintf("%d/%d %s", m.chosen+1, len(m.matches), strings.Join(strings.Fields(detail), " "))
	}
	return out.String() + paint(faint, fmt.Sprintf("%.*s", width-1, summary))
}
