package viz

import (
	"encoding/xml"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A page is a front end that keeps what it is shown.
type page struct {
	mu      sync.Mutex
	ids     []string
	outputs []display.Bundle
	updates int
}

func newPage(t testing.TB) *page {
	p := new(page)
	previous := display.SetSink(p)
	t.Cleanup(func() {
		display.EndCell()
		display.SetSink(previous)
	})
	return p
}

func (p *page) Show(id string, bundle display.Bundle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ids, p.outputs = append(p.ids, id), append(p.outputs, bundle)
}

func (p *page) Update(id string, bundle display.Bundle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.ids {
		if p.ids[i] == id {
			p.outputs[i] = bundle
			p.updates++
		}
	}
}

func (p *page) texts() (texts []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, output := range p.outputs {
		texts = append(texts, output[display.Text])
	}
	return texts
}

func needAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func needRefusal(t *testing.T, want string, f func()) {
	t.Helper()
	if err := tensor.Try(f); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

// needSoundSVG checks that an SVG is well formed, has only finite coordinates, and runs nothing.
func needSoundSVG(t *testing.T, svg string) {
	t.Helper()
	for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := decoder.Token()
		if err == io.EOF {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		element, _ := token.(xml.StartElement)
		if name := element.Name.Local; name == "script" || name == "style" {
			t.Fatalf("the SVG has a %s element", name)
		}
		for _, a := range element.Attr {
			if a.Name.Local != "href" && (strings.Contains(a.Value, "NaN") || strings.Contains(a.Value, "Inf")) {
				t.Fatalf("%s has %s=%.80q", element.Name.Local, a.Name.Local, a.Value)
			}
		}
	}
}

func sizeOf(bundle display.Bundle) (n int) {
	for _, form := range bundle {
		n += len(form)
	}
	return n
}
