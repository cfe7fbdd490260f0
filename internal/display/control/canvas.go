package control

import (
	"encoding/base64"
	"html"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
)

// A picture is sent again at each change, so it keeps only this much of what one call shows and prints.
const (
	maxOutputs = 100
	maxPrinted = 1 << 18
)

// A canvas is the display.Area of one call of a panel's function.
type canvas struct {
	mu      sync.Mutex
	outputs []output
	printed int
	full    bool
	failure string
}

// An output has either a bundle or printed text.
type output struct {
	id     string
	bundle display.Bundle
	text   []byte
}

// record calls f, and takes its output. As in a cell, that includes the figures which it made and left.
func (c *canvas) record(f func()) {
	redirect := display.NewRedirect(c)
	scope.Push(redirect)
	defer redirect.Close()
	f()
	display.EndCell()
}

// Show implements display.Sink.
func (c *canvas) Show(id string, bundle display.Bundle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.full = c.full || len(c.outputs) >= maxOutputs; !c.full {
		c.outputs = append(c.outputs, output{id: id, bundle: bundle})
	}
}

// Update implements display.Sink.
func (c *canvas) Update(id string, bundle display.Bundle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.outputs {
		if c.outputs[i].id == id {
			c.outputs[i].bundle = bundle
		}
	}
}

// Write implements io.Writer.
func (c *canvas) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.full {
		return len(text), nil
	}
	if n := len(c.outputs); n == 0 || c.outputs[n-1].bundle != nil {
		c.outputs = append(c.outputs, output{})
	}
	kept, last := text[:min(len(text), maxPrinted-c.printed)], &c.outputs[len(c.outputs)-1]
	last.text = append(last.text, kept...)
	c.printed, c.full = c.printed+len(kept), len(kept) < len(text)
	return len(text), nil
}

func (c *canvas) fail(report string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = report
}

// picture returns all the outputs as one, since only one can be replaced in place.
func (c *canvas) picture() display.Bundle {
	c.mu.Lock()
	defer c.mu.Unlock()
	var parts []display.Bundle
	for _, o := range c.outputs {
		if o.bundle == nil {
			o.bundle = display.Bundle{display.Text: strings.ToValidUTF8(strings.TrimSuffix(string(o.text), "\n"), "\ufffd")}
		}
		parts = append(parts, o.bundle)
	}
	if c.full {
		parts = append(parts, display.Bundle{display.Text: "… (the rest of the output is left out)"})
	}
	if c.failure != "" {
		parts = append(parts, display.Bundle{
			display.Text: c.failure,
			display.HTML: `<pre style="color:#e5484d;white-space:pre-wrap">` + html.EscapeString(c.failure) + "</pre>",
		})
	}
	switch len(parts) {
	case 0:
		return display.Bundle{display.Text: ""}
	case 1:
		return parts[0]
	}
	var texts []string
	var markup strings.Builder
	for _, part := range parts {
		texts = append(texts, part[display.Text])
		markup.WriteString("<div>" + asHTML(part) + "</div>")
	}
	return display.Bundle{display.Text: strings.Join(texts, "\n"), display.HTML: markup.String()}
}

func asHTML(bundle display.Bundle) string {
	image := func(kind, data string) string {
		return `<img src="data:` + kind + ";base64," + data + `" alt="` + html.EscapeString(bundle[display.Text]) + `">`
	}
	switch {
	case bundle[display.HTML] != "":
		return bundle[display.HTML]
	case bundle[display.SVG] != "":
		return image(display.SVG, base64.StdEncoding.EncodeToString([]byte(bundle[display.SVG])))
	case bundle[display.PNG] != "":
		return image(display.PNG, bundle[display.PNG])
	}
	return `<pre style="margin:0">` + html.EscapeString(bundle[display.Text]) + "</pre>"
}
