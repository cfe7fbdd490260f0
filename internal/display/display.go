// Package display carries rich output (plots, tables, progress bars) from the code that makes it to the
// front end that shows it, so that neither imports the other.
//
//	display.SetSink(kernel)                 // the front end, as it starts
//	display.Show("", display.Render(value)) // any package, at any time
//
// The model is Jupyter's: a [Bundle] is a MIME bundle, and an output with an id can be updated in place.
package display

import (
	"fmt"
	"sync"
)

// The MIME types that front ends understand.
const (
	Text     = "text/plain"
	Markdown = "text/markdown"
	HTML     = "text/html"
	SVG      = "image/svg+xml"
	PNG      = "image/png"
	PDF      = "application/pdf"
	// WidgetView is JSON that names a widget of ipywidgets.
	WidgetView = "application/vnd.jupyter.widget-view+json"
)

// A Bundle is one value in several forms, by MIME type. It always has Text.
// PNG and PDF are base64, as in a notebook.
type Bundle map[string]string

// A Sink is a front end's output area. Any goroutine may call it.
type Sink interface {
	// Show adds an output. One with an id can be replaced later.
	Show(id string, bundle Bundle)
	// Update replaces the output that has the id. The sink may skip an update
	// that a later one overtakes, but never the last.
	Update(id string, bundle Bundle)
}

// A Renderer gives the forms of a value, or nil if it does not know its type.
type Renderer func(value any) Bundle

var state struct {
	sync.Mutex
	sink      Sink
	renderers []Renderer
	pending   []func()
	// redirected has the ids of the outputs that went to a Redirect which is still open.
	redirected map[string]*Redirect
}

// SetSink directs all displays to sink, and returns the sink that it replaces.
// With nil, as in a compiled program, displays are printed as text.
func SetSink(sink Sink) Sink {
	state.Lock()
	defer state.Unlock()
	previous := state.sink
	state.sink = sink
	return previous
}

// Attached reports whether a front end is showing the displays.
func Attached() bool { return sinkToShow("") != nil }

// Show adds an output to the front end. The id may be empty.
func Show(id string, bundle Bundle) {
	if sink := sinkToShow(id); sink != nil {
		sink.Show(id, bundle)
		return
	}
	fmt.Println(bundle[Text])
}

// Update replaces the output that Show gave the id.
func Update(id string, bundle Bundle) {
	if sink := sinkToUpdate(id); sink != nil {
		sink.Update(id, bundle)
	}
}

// Register adds a renderer. It is meant for a package's init function.
func Register(renderer Renderer) {
	state.Lock()
	defer state.Unlock()
	state.renderers = append(state.renderers, renderer)
}

// Render returns the forms of value from the first renderer that knows it, or
// else its text, much as fmt prints it. A renderer returns an empty, non-nil bundle
// for a value that is on show already.
func Render(value any) Bundle {
	state.Lock()
	renderers := state.renderers
	state.Unlock()
	for _, render := range renderers {
		if bundle := render(value); bundle != nil {
			return bundle
		}
	}
	return Bundle{Text: plainText(value)}
}

// AtCellEnd has f called once when the running cell ends, however it ends, and
// after its final expression is rendered. Without a front end it does nothing.
func AtCellEnd(f func()) {
	if !Attached() {
		return
	}
	list := pendingCalls()
	state.Lock()
	defer state.Unlock()
	*list = append(*list, f)
}

// EndCell calls the functions given to AtCellEnd, in order. Under a Redirect, they are those given under it.
func EndCell() {
	list := pendingCalls()
	state.Lock()
	pending := *list
	*list = nil
	state.Unlock()
	for _, f := range pending {
		f()
	}
}
