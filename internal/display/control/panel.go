package control

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/base/wake"
	"github.com/gonabla/gonabla/internal/display"
)

// maxPanels is how many panels are open at once. Each may hold a model, through its function.
const maxPanels = 200

// A Panel is some controls that are shown together.
type Panel struct {
	ID       string
	Controls []*Control

	// These are guarded by the registry.
	drawing *drawing // nil if the panel has no function, or is closed
	picture display.Bundle
	version int
	closed  bool
}

var registry = struct {
	sync.Mutex
	panels  []*Panel // oldest first
	changed wake.Signal
	view    func(*Panel) display.Bundle
	runner  Runner
}{runner: compiled{}}

// Open returns a new panel. Beyond maxPanels, it closes the oldest.
func Open(controls ...*Control) *Panel {
	p := &Panel{ID: newID(), Controls: controls}
	registry.Lock()
	defer registry.Unlock()
	for _, c := range controls {
		c.shown.Add(1)
	}
	if registry.panels = append(registry.panels, p); len(registry.panels) > maxPanels {
		registry.panels[0].close()
	}
	registry.changed.Broadcast()
	return p
}

// Close takes the panel from the front ends, and lets go of its function. Its controls keep their values.
func (p *Panel) Close() {
	registry.Lock()
	defer registry.Unlock()
	p.close()
}

func (p *Panel) close() {
	i := slices.Index(registry.panels, p)
	if i < 0 {
		return
	}
	registry.panels = slices.Delete(registry.panels, i, i+1)
	for _, c := range p.Controls {
		c.shown.Add(-1)
	}
	if p.drawing != nil {
		p.drawing.task.Cancel()
	}
	p.drawing, p.picture, p.closed = nil, nil, true
	registry.changed.Broadcast()
}

// Panels returns the open panels, oldest first.
func Panels() []*Panel {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clone(registry.panels)
}

// Picture returns what the panel's function drew last, and a number that grows with each
// picture. They are nil and 0 for a panel without a function.
func (p *Panel) Picture() (_ display.Bundle, version int) {
	registry.Lock()
	defer registry.Unlock()
	return p.picture, p.version
}

// SetView has a front end make the output that stands for a panel. With nil, that is text.
func SetView(view func(*Panel) display.Bundle) {
	registry.Lock()
	defer registry.Unlock()
	registry.view = view
}

// View returns the output that draws the controls, without the picture.
func (p *Panel) View() display.Bundle {
	registry.Lock()
	view := registry.view
	registry.Unlock()
	if view != nil {
		return view(p)
	}
	return display.Bundle{display.Text: p.String()}
}

// String gives a line for each control.
func (p *Panel) String() string {
	return strings.Join(lists.Map(p.Controls, (*Control).String), "\n")
}

// Set is [Control.Set] for a browser, which names a control of an open panel by its ID. The value is as
// encoding/json decodes it into an any.
func Set(id string, value any) error {
	for _, p := range Panels() {
		for _, c := range p.Controls {
			if c.ID == id {
				return c.Set(value)
			}
		}
	}
	return errors.New("there is no such control")
}

// Changed returns a channel that is closed when a panel next opens, closes or gets a new picture, or a value changes.
func Changed() <-chan struct{} {
	registry.Lock()
	defer registry.Unlock()
	return registry.changed.Next()
}
