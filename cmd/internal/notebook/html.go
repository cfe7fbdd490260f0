package notebook

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"io/fs"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/highlight"
)

//go:embed page.css
var styleSheet string

const pageFormat = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="gonabla">
<title>%s</title>
<style>
%s</style>
</head>
<body>
<main>
%s</main>
</body>
</html>
`

// A page is a notebook on its way to HTML.
type page struct {
	strings.Builder
	title  string // the first heading
	images fs.FS
}

// HTML returns the notebook as a page that needs no other file. Pictures that
// its Markdown names are taken from images. The title is the first heading, or
// else name.
func (n *Notebook) HTML(name string, images fs.FS) ([]byte, error) {
	p := &page{images: images}
	for _, cell := range n.Cells {
		if err := p.cell(cell); err != nil {
			return nil, err
		}
	}
	p.title = cmp.Or(p.title, name)
	return fmt.Appendf(nil, pageFormat, html.EscapeString(p.title), styleSheet, p.String()), nil
}

func (p *page) cell(cell *Cell) error {
	source := string(cell.Source)
	if strings.TrimSpace(source) == "" {
		return nil
	}
	p.WriteString(`<section class="` + cell.Kind + `">` + "\n")
	defer p.WriteString("</section>\n")
	switch cell.Kind {
	case Markdown:
		return p.markdown(source, cell.Attachments)
	case Raw:
		p.preformatted("raw", html.EscapeString(source))
		return nil
	}
	outputs, count := cell.shownOutputs()
	if count > 0 {
		fmt.Fprintf(p, `<span class="count">[%d]</span>`, count)
	}
	p.preformatted("source", highlight.HTML(source))
	for _, output := range outputs {
		if err := p.output(output); err != nil {
			return err
		}
	}
	return nil
}

func (p *page) preformatted(class, markup string) {
	// A browser drops one newline after the tag, so give it one to drop.
	fmt.Fprintf(p, "<pre class=\"%s\">\n%s</pre>\n", class, markup)
}

func (p *page) output(o *Output) error {
	p.WriteString(`<div class="output">`)
	defer p.WriteString("</div>\n")
	switch bundle := o.bundle; {
	case o.kind == streamOutput:
		p.preformatted(o.name, terminalHTML(string(o.text)))
	case o.kind == errorOutput:
		p.preformatted("error", terminalHTML(strings.Join(o.traceback, "\n")))
	case bundle[display.HTML] != "":
		p.WriteString(bundle[display.HTML])
	case bundle[display.SVG] != "":
		p.image(display.SVG, base64.StdEncoding.EncodeToString([]byte(bundle[display.SVG])), bundle[display.Text])
	case bundle[display.PNG] != "":
		p.image(display.PNG, bundle[display.PNG], bundle[display.Text])
	case bundle[display.Markdown] != "":
		return p.markdown(bundle[display.Markdown], nil)
	default:
		p.preformatted("text", terminalHTML(bundle[display.Text]))
	}
	return nil
}

func (p *page) image(mime, encoded, text string) {
	description, _, _ := strings.Cut(text, "\n")
	fmt.Fprintf(p, `<img src="%s" alt="%s">`, html.EscapeString(dataURL(mime, encoded)), html.EscapeString(description))
}

func dataURL(mime, encoded string) string { return "data:" + mime + ";base64," + encoded }
