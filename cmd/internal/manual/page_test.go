package manual

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

var root = filepath.Join("..", "..", "..")

// A page is what the tests need of one Markdown file.
type page struct {
	path     string // from the root, with slashes
	source   []byte
	headings []string
	samples  []passage
	spans    []passage // code within prose
	links    []link
}

// A passage is a piece of a page.
type passage struct {
	text, heading string
	place         string // such as docs/data.md:12
}

type link struct {
	passage
	target string
	isCode bool
}

// pages returns the README and the manual.
func pages(t *testing.T) (all []*page) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(root, "docs"))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".md" {
			all = append(all, readPage(t, "docs/"+entry.Name()))
		}
	}
	return append(all, readPage(t, "README.md"))
}

func readPage(t *testing.T, path string) *page {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	p := &page{path: path, source: source}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	walk(document, p.note)
	return p
}

func walk(node ast.Node, visit func(ast.Node)) {
	visit(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

func (p *page) note(node ast.Node) {
	switch node := node.(type) {
	case *ast.Heading:
		p.headings = append(p.headings, p.textOf(node))
	case *ast.FencedCodeBlock:
		if string(node.Language(p.source)) == "go" {
			p.samples = append(p.samples, p.passage(node, string(node.Lines().Value(p.source))))
		}
	case *ast.CodeSpan:
		switch code := p.passage(node, p.textOf(node)); p.columnOf(node) {
		case "Go":
			p.samples = append(p.samples, code)
		case "PyTorch", "TensorFlow":
		default:
			p.spans = append(p.spans, code)
		}
	case *ast.Link:
		isCode := node.ChildCount() == 1 && node.FirstChild().Kind() == ast.KindCodeSpan
		p.links = append(p.links, link{p.passage(node, p.textOf(node)), string(node.Destination), isCode})
	case *ast.Image:
		p.links = append(p.links, link{p.passage(node, p.textOf(node)), string(node.Destination), false})
	}
}

func (p *page) passage(node ast.Node, text string) passage {
	for node.Type() != ast.TypeBlock {
		node = node.Parent()
	}
	found := passage{text: text, place: p.path}
	if lines := node.Lines(); lines.Len() > 0 {
		found.place += fmt.Sprint(":", 1+bytes.Count(p.source[:lines.At(0).Start], []byte("\n")))
	}
	if len(p.headings) > 0 {
		found.heading = p.headings[len(p.headings)-1]
	}
	return found
}

func (p *page) textOf(node ast.Node) string {
	var all strings.Builder
	walk(node, func(node ast.Node) {
		if text, ok := node.(*ast.Text); ok {
			all.Write(text.Value(p.source))
		}
	})
	return all.String()
}

// columnOf returns the header of the table column that holds a node, or "".
func (p *page) columnOf(node ast.Node) string {
	cell, ok := node.Parent().(*table.TableCell)
	if !ok {
		return ""
	}
	header := cell.Parent().Parent().FirstChild().FirstChild()
	for left := cell.PreviousSibling(); left != nil; left = left.PreviousSibling() {
		header = header.NextSibling()
	}
	return p.textOf(header)
}

// hasAnchor reports whether GitHub would give a heading that anchor.
func (p *page) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.headings, func(heading string) bool {
		return anchor == strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, heading)
	})
}
