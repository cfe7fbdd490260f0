package notebook

import (
	"bytes"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
)

// A formula has no space inside its dollars and no digit after them, which tells it from "$5 or $10".
var inlineFormula = lazyregexp.New(`^(\$[^$\s](?:[^$]*[^$\s\\])?\$)(?:\D|$)`)

var formulaKind = ast.NewNodeKind("Formula")

// A formula is LaTeX between single dollars on one line, or between double ones in one paragraph.
type formula struct {
	ast.BaseInline
	source string // with its dollars
}

// Kind implements ast.Node.
func (*formula) Kind() ast.NodeKind { return formulaKind }

// Dump implements ast.Node.
func (f *formula) Dump(source []byte, level int) { ast.DumpHelper(f, source, level, nil, nil) }

type formulaParser struct{}

// Trigger implements parser.InlineParser.
func (formulaParser) Trigger() []byte { return []byte{'$'} }

// Parse implements parser.InlineParser.
func (formulaParser) Parse(_ ast.Node, reader text.Reader, _ parser.Context) ast.Node {
	line, _ := reader.PeekLine()
	if match := inlineFormula().FindSubmatch(line); match != nil {
		reader.Advance(len(match[1]))
		return &formula{source: string(match[1])}
	}
	fence := []byte("$$")
	if !bytes.HasPrefix(line, fence) {
		return nil
	}
	reader.Advance(len(fence)) // goldmark goes back if the result is nil
	source := bytes.Clone(fence)
	for line, _ = reader.PeekLine(); line != nil; line, _ = reader.PeekLine() {
		if end := bytes.Index(line, fence); end >= 0 {
			reader.Advance(end + len(fence))
			return &formula{source: string(append(source, line[:end+len(fence)]...))}
		}
		source = append(source, line...)
		reader.AdvanceLine()
	}
	return nil
}

// html sets a formula as MathML, which needs no script. One with a command that it lacks stays as it was written.
func (f *formula) html() string {
	isBlock := strings.HasPrefix(f.source, "$$")
	markup, ok := mathML(strings.Trim(f.source, "$"), isBlock)
	switch {
	case !ok:
		return "<code>" + html.EscapeString(f.source) + "</code>"
	case isBlock:
		return `<math display="block">` + markup + "</math>"
	}
	return "<math>" + markup + "</math>"
}
