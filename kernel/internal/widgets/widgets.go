// Package widgets draws the panels of package control in Jupyter, by version 2.1 of ipywidgets' protocol.
//
// A panel becomes a box with a widget for each control. Its picture is not in the box but in an
// ordinary display below, which a saved notebook keeps.
package widgets

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rivo/uniseg"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
)

// Target is the name of widgets' comms.
const Target = "jupyter.widget"

// syncInterval is the least time between two updates of a widget that the program changes.
const syncInterval = 50 * time.Millisecond

type object = map[string]any

// A Sender publishes a comm_open, a comm_msg or a comm_close. The metadata may be nil.
type Sender func(kind string, content, metadata object)

// An Origin is the client and the notebook's cell that made a panel. Either may be empty.
type Origin struct{ Session, Cell string }

// A Manager has the widgets of a kernel. Any goroutine may call it.
type Manager struct {
	mu     sync.Mutex
	boxes  map[*control.Panel]*box
	byComm map[string]*box
}

// A box is the widgets of one panel.
type box struct {
	panel  *control.Panel
	origin Origin
	models []*model // each after those that it refers to
	root   *model
	// mirror, once there is one, has the version of the panel's picture.
	mirror  *model
	version int
}

// NewManager returns a manager with no widgets.
func NewManager() *Manager {
	return &Manager{boxes: map[*control.Panel]*box{}, byComm: map[string]*box{}}
}

// Open makes the widgets of a panel, and returns the output that shows them.
func (w *Manager) Open(panel *control.Panel, origin Origin, send Sender) display.Bundle {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := &box{panel: panel, origin: origin}
	w.boxes[panel] = b
	labelWidth := 8 // in digits' widths
	for _, c := range panel.Controls {
		if c.Kind != control.Button && c.Kind != control.Checkbox { // whose labels are elsewhere
			labelWidth = max(labelWidth, min(uniseg.StringWidth(c.Name)+2, 40))
		}
	}
	label := strconv.Itoa(labelWidth) + "ch"
	style := w.add(b, newStyle(label), send)
	row := w.add(b, newModel(baseModule, "Layout", object{"width": "calc(" + label + " + 340px)", "max_width": "98%"}), send)
	var children []string
	for _, c := range panel.Controls {
		m := newControlModel(c)
		if c.Kind == control.Button {
			fitted := object{"width": "fit-content", "min_width": "100px", "margin": "2px 2px 2px calc(" + label + " + 10px)"}
			m.state["layout"] = w.add(b, newModel(baseModule, "Layout", fitted), send).reference()
		} else {
			m.merge(object{"style": style.reference(), "layout": row.reference()})
		}
		children = append(children, w.add(b, m, send).reference())
	}
	b.root = w.add(b, newModel(controlsModule, "VBox", object{"children": children}), send)
	return display.Bundle{
		display.Text:       panel.String() + "\nControls need a running kernel and Jupyter's widgets: pip install jupyterlab_widgets",
		display.WidgetView: `{"version_major":2,"version_minor":0,"model_id":"` + b.root.id + `"}`,
	}
}

func (w *Manager) add(b *box, m *model, send Sender) *model {
	b.models, w.byComm[m.id] = append(b.models, m), b
	data := object{"state": m.state, "buffer_paths": []any{}}
	send("comm_open", object{"comm_id": m.id, "target_name": Target, "data": data}, object{"version": "2.1.0"})
	return m
}

func (m *model) send(send Sender, method string, change object) {
	send("comm_msg", object{"comm_id": m.id, "data": object{"method": method, "state": change, "buffer_paths": []any{}}}, nil)
}

// Comms returns the ids of the open comms.
func (w *Manager) Comms() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.byComm))
}

// CloseCells closes the panels of cells whose outputs have gone, because they run again or were deleted.
func (w *Manager) CloseCells(cells ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for panel, b := range w.boxes {
		if b.origin.Cell != "" && slices.Contains(cells, b.origin.Cell) {
			panel.Close()
		}
	}
}

// Receive handles the data of a comm_msg from a client's session.
func (w *Manager) Receive(comm string, data []byte, session string, send Sender) error {
	var request struct {
		Method  string
		State   object
		Content struct{ Event string }
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.byComm[comm]
	if b == nil {
		return nil // it was closed while the message was on its way
	}
	if err := json.Unmarshal(data, &request); err != nil {
		return err
	}
	m := b.models[slices.IndexFunc(b.models, func(m *model) bool { return m.id == comm })]
	var value any
	changes := false
	switch {
	case request.Method == "request_state":
		if m == b.root && session != b.origin.Session {
			w.addMirror(b, send)
		}
		m.send(send, "update", m.state)
	case m.control == nil:
	case request.Method == "update":
		value, changes = m.proposed(request.State)
	case request.Method == "custom":
		value, changes = true, m.control.Kind == control.Button && request.Content.Event == "click"
	}
	if !changes {
		return nil
	}
	if session != b.origin.Session && w.addMirror(b, send) {
		b.root.send(send, "update", b.root.state)
	}
	// An echo is for the other pages. An update also corrects the page that asked for too much.
	method, err := "echo_update", m.control.Set(value)
	if err != nil {
		method = "update"
	}
	step := m.state["step"]
	if change := m.setValue(m.control.Value()); change != nil {
		if err == nil && m.control.Kind == control.Slider {
			m.state["step"] = step // another step would rebuild the slider under the pointer
			delete(change, "step")
		}
		m.send(send, method, change)
	}
	return err
}

// hidePicture hides the output after a box that has a mirror.
const hidePicture = `<style>.jp-OutputArea-child:has(.gonabla-mirror) + .jp-OutputArea-child { display: none }</style>`

// addMirror puts the panel's picture in its box. Only the page that ran a cell can update
// that cell's displays, so after a reload the picture below the box would stand still. If it
// returns true, the caller must send the box's whole state, since a page that loads takes the first update for that.
func (w *Manager) addMirror(b *box, send Sender) bool {
	picture, version := b.panel.Picture()
	if b.mirror != nil || picture == nil {
		return false
	}
	b.version = version
	b.mirror = w.add(b, newModel(outputModule, "Output", object{"outputs": outputs(picture), "_dom_classes": []string{"gonabla-mirror"}}), send)
	hider := w.add(b, newModel(controlsModule, "HTML", object{"value": hidePicture}), send)
	b.root.state["children"] = append(b.root.state["children"].([]string), hider.reference(), b.mirror.reference())
	return true
}

func outputs(picture display.Bundle) []object {
	return []object{{"output_type": "display_data", "data": picture, "metadata": object{}}}
}

// Follow sends the changes that the program or the dashboard makes, until ctx is done. It then closes the panels.
func (w *Manager) Follow(ctx context.Context, send Sender) {
	for ctx.Err() == nil {
		changed := control.Changed()
		w.sync(send)
		time.Sleep(syncInterval)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for panel := range w.boxes {
		panel.Close()
	}
}

func (w *Manager) sync(send Sender) {
	w.mu.Lock()
	defer w.mu.Unlock()
	open := control.Panels()
	for panel, b := range w.boxes {
		if !slices.Contains(open, panel) {
			for _, m := range slices.Backward(b.models) {
				send("comm_close", object{"comm_id": m.id, "data": object{}}, nil)
				delete(w.byComm, m.id)
			}
			delete(w.boxes, panel)
			continue
		}
		for _, m := range b.models {
			if m.control == nil || m.value == m.control.Value() {
				continue
			}
			if change := m.setValue(m.control.Value()); change != nil {
				m.send(send, "update", change)
			}
		}
		if picture, version := panel.Picture(); b.mirror != nil && picture != nil && version != b.version {
			change := object{"outputs": outputs(picture)}
			b.version = version
			b.mirror.merge(change)
			b.mirror.send(send, "update", change)
		}
	}
}
