package widgets

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/display/control"
)

// A module is one of the front end's packages of widgets, as of ipywidgets 8.
type module struct{ name, version string }

var (
	baseModule     = module{"@jupyter-widgets/base", "2.0.0"}
	controlsModule = module{"@jupyter-widgets/controls", "2.0.0"}
	outputModule   = module{"@jupyter-widgets/output", "1.0.0"}
)

// A model is the state of one widget, which a comm of the same id keeps in step with the front end.
type model struct {
	id    string
	state object
	// control is set if the widget draws one. value is then what the front end has of it.
	control *control.Control
	value   any
}

// newModel returns a widget that the front end draws with its classes nameModel and nameView.
func newModel(m module, name string, state object) *model {
	state["_model_name"], state["_model_module"], state["_model_module_version"] = name+"Model", m.name, m.version
	state["_view_name"], state["_view_module"], state["_view_module_version"] = name+"View", m.name, m.version
	return &model{id: rand.Text(), state: state}
}

// newStyle returns a model that sets the width of labels.
func newStyle(labelWidth string) *model {
	style := newModel(controlsModule, "DescriptionStyle", object{"description_width": labelWidth})
	style.state["_view_name"], style.state["_view_module"] = "StyleView", baseModule.name
	return style
}

// reference is how one widget's state names another.
func (m *model) reference() string { return "IPY_MODEL_" + m.id }

var classes = map[control.Kind]string{
	control.Slider: "FloatSlider", control.LogSlider: "FloatLogSlider", control.IntSlider: "IntSlider",
	control.Dropdown: "Dropdown", control.Checkbox: "Checkbox", control.Text: "Text", control.Button: "Button",
}

func newControlModel(c *control.Control) *model {
	m := newModel(controlsModule, classes[c.Kind], object{"description": c.Name})
	m.control = c
	switch c.Kind {
	case control.Slider:
		m.merge(object{"min": c.Min, "max": c.Max, "readout_format": readoutFormat(c.Spec)})
	case control.LogSlider:
		m.merge(object{"base": 10, "min": math.Log10(c.Min), "max": math.Log10(c.Max), "step": nil, "readout_format": ".3~g"})
	case control.IntSlider:
		m.merge(object{"min": c.Min, "max": c.Max, "step": 1, "readout_format": "d"})
	case control.Dropdown:
		m.state["_options_labels"] = c.Choices
	case control.Text:
		m.state["placeholder"] = ""
	}
	m.state["continuous_update"] = true
	m.setValue(c.Value())
	return m
}

// readoutFormat returns a d3 format with enough digits to tell a slider's positions apart.
func readoutFormat(s control.Spec) string {
	digits := 4 + math.Log10(max(math.Abs(s.Min), math.Abs(s.Max))/(s.Max-s.Min))
	return fmt.Sprintf(".%d~g", int(min(math.Round(digits), 17)))
}

func (m *model) merge(change object) { maps.Copy(m.state, change) }

// setValue records the control's value, and returns the part of the state that says it.
func (m *model) setValue(value any) (change object) {
	m.value = value
	switch c := m.control; c.Kind {
	case control.Button:
		return nil
	case control.Dropdown:
		change = object{"index": slices.Index(c.Choices, value.(string))}
	case control.Slider:
		// The front end would move a value that lies between two steps to one of them.
		change = object{"value": value, "step": nil}
		if number := value.(float64); c.Step > 0 && c.Near(c.Min+math.Round((number-c.Min)/c.Step)*c.Step, number) {
			change["step"] = c.Step
		}
	default:
		change = object{"value": value}
	}
	m.merge(change)
	return change
}

// proposed returns the value that an update from the front end asks for.
func (m *model) proposed(change object) (value any, ok bool) {
	switch c := m.control; c.Kind {
	case control.Button:
		return nil, false
	case control.Dropdown:
		value, ok = change["index"]
		if i, isNumber := value.(float64); isNumber && i >= 0 && i < float64(len(c.Choices)) {
			value = c.Choices[int(i)]
		}
		return value, ok
	case control.Slider, control.LogSlider:
		// A slider reports its handle's position whenever it is drawn, with an error of rounding.
		if number, isNumber := change["value"].(float64); isNumber && c.Near(number, m.value.(float64)) {
			return nil, false
		}
	}
	value, ok = change["value"]
	return value, ok
}
