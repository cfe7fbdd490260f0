package notebook

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"io/fs"
	"maps"
	"mime"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/gonabla/gonabla/internal/display/highlight"
)

// markdown renders GitHub's dialect of Markdown.
func (p *page) markdown(content string, attachments map[string]map[string]any) error {
	nodes := &nodeRenderer{page: p, attachments: attachments}
	converter := goldmark.New(
		goldmark.WithExtensions(extension.GFM),
		goldmark.WithParserOptions(parser.WithAutoHeadingID(), parser.WithInlineParsers(util.Prioritized(formulaParser{}, 0))),
		goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(nodes, 0))),
	)
	source := []byte(content)
	document := converter.Parser().Parse(text.NewReader(source))
	for node := document.FirstChild(); node != nil && p.title == ""; node = node.NextSibling() {
		if node.Kind() == ast.KindHeading {
			p.title = plainText(node, source)
		}
	}
	err := converter.Renderer().Render(p, source, document)
	p.WriteString(nodes.closeFrom(0))
	return err
}

func plainText(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	var out strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		out.WriteString(plainText(child, source))
	}
	return out.String()
}

// A nodeRenderer highlights Go, sets formulas, embeds pictures, and sanitises
// the raw HTML that goldmark would either drop or let run.
type nodeRenderer struct {
	page        *page
	attachments map[string]map[string]any
	open        []string // the raw tags that are not closed yet
}

// RegisterFuncs implements renderer.NodeRenderer.
func (r *nodeRenderer) RegisterFuncs(registry renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindFencedCodeBlock, ast.KindHTMLBlock, ast.KindRawHTML, ast.KindImage, formulaKind} {
		registry.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			if !entering {
				return ast.WalkContinue, nil
			}
			_, err := w.WriteString(r.render(node, source))
			return ast.WalkSkipChildren, err
		})
	}
}

func (r *nodeRenderer) render(node ast.Node, source []byte) string {
	switch node := node.(type) {
	case *ast.FencedCodeBlock:
		markup := html.EscapeString
		if string(node.Language(source)) == "go" {
			markup = highlight.HTML
		}
		return "<pre><code>" + markup(string(node.Lines().Value(source))) + "</code></pre>\n"
	case *ast.HTMLBlock:
		raw := string(node.Lines().Value(source))
		if node.HasClosure() {
			raw += string(node.ClosureLine.Value(source))
		}
		return r.sanitize(raw)
	case *formula:
		return node.html()
	case *ast.RawHTML:
		return r.sanitize(string(node.Segments.Value(source)))
	case *ast.Image:
		address := r.embed(string(node.Destination))
		return `<img src="` + html.EscapeString(address) + `" alt="` + html.EscapeString(plainText(node, source)) + `">`
	}
	return ""
}

// embed returns a data URL for an attachment or a picture beside the notebook,
// and any other address as it is.
func (r *nodeRenderer) embed(address string) string {
	name, err := url.PathUnescape(address)
	if err != nil {
		return address
	}
	if attached, ok := strings.CutPrefix(name, "attachment:"); ok {
		forms := r.attachments[attached]
		for _, kind := range slices.Sorted(maps.Keys(forms)) {
			var encoded Text
			if raw, err := json.Marshal(forms[kind]); err == nil && json.Unmarshal(raw, &encoded) == nil {
				return dataURL(kind, string(encoded))
			}
		}
	}
	if kind := mime.TypeByExtension(path.Ext(name)); strings.HasPrefix(kind, "image/") {
		if data, err := fs.ReadFile(r.page.images, path.Clean(name)); err == nil {
			return dataURL(kind, base64.StdEncoding.EncodeToString(data))
		}
	}
	return address
}
