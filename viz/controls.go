package viz

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// A Control is a slider, a dropdown, a check box, a text box or a button, which a notebook and the dashboard
// draw. Give it to [Interact], or read it while a cell runs:
//
//	rate, stop := viz.LogSlider("rate", 1e-4, 1), viz.Button("stop")
//	for !stop.Pressed() {
//		opt.SetRate(rate.Float())
//		opt.Minimize(loss)
//	}
//
// It shows itself when it is first read, or else when its cell ends. Copies of a Control
// are the same control, and any goroutine may use it.
type Control struct{ state *controlState }

type controlState struct {
	*control.Control
	// appeared is set once it has been shown, and showing while a reader shows it.
	appeared, showing atomic.Bool
	// reported is the number of a button's presses that Pressed has told of.
	reported atomic.Int64
}

func newControl(op string, spec control.Spec, value any) Control {
	if control.Drawing() {
		raw.Failf(op, "Interact's function would make a new control at each call; make it outside, and pass it to Interact")
	}
	spec.Name = clip(shade.Printable(spec.Name))
	made, err := control.New(spec, value)
	if err != nil {
		raw.Failf(op, "%v", err)
	}
	c := Control{&controlState{Control: made}}
	display.AtCellEnd(func() {
		if !c.state.appeared.Load() {
			Show(c)
		}
	})
	return c
}

// Slider returns a control of a float64, which starts halfway between the ends.
func Slider(name string, from, to float64) Control {
	if !(from < to) || math.IsInf(to-from, 0) {
		raw.Failf("Slider", "the range is %v to %v; it must be finite, and rise", from, to)
	}
	// The step is a power of ten that gives from 100 to 1,000 positions, if it divides the range.
	step := math.Pow10(int(math.Floor(math.Log10((to - from) / 100))))
	spec := control.Spec{Kind: control.Slider, Name: name, Min: from, Max: to}
	middle := from + (to-from)/2
	if steps := math.Round((to - from) / step); spec.Near(from+steps*step, to) {
		spec.Step, middle = step, from+math.Floor(steps/2)*step
	}
	return newControl("Slider", spec, tidy(middle, spec))
}

// LogSlider returns a control of a float64 on a logarithmic scale, which suits a learning
// rate. It starts at the geometric mean of the ends.
func LogSlider(name string, from, to float64) Control {
	if !(0 < from && from < to) || math.IsInf(to, 0) {
		raw.Failf("LogSlider", "the range is %v to %v; it must be positive and finite, and rise", from, to)
	}
	spec := control.Spec{Kind: control.LogSlider, Name: name, Min: from, Max: to}
	return newControl("LogSlider", spec, tidy(math.Sqrt(from)*math.Sqrt(to), spec))
}

// tidy drops the error of rounding from a slider's value: 2.5500000000000003 becomes 2.55.
func tidy(value float64, spec control.Spec) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 12, 64), 64)
	if spec.Near(short, value) {
		return short
	}
	return value
}

// IntSlider returns a control of an int, both ends included, which starts halfway between them.
func IntSlider(name string, from, to int) Control {
	const largest = 1 << 53 // a browser's numbers are float64
	if from >= to || float64(from) <= -largest || float64(to) >= largest {
		raw.Failf("IntSlider", "the range is %d to %d; it must rise, and lie within ±2^53", from, to)
	}
	spec := control.Spec{Kind: control.IntSlider, Name: name, Min: float64(from), Max: float64(to), Step: 1}
	return newControl("IntSlider", spec, from+(to-from)/2)
}

// Dropdown returns a control of a string that is one of the choices, and starts as the first.
func Dropdown(name string, choices ...string) Control {
	if len(choices) == 0 {
		raw.Failf("Dropdown", "there are no choices")
	}
	if len(distinct(choices)) < len(choices) {
		raw.Failf("Dropdown", "a choice is given twice")
	}
	return newControl("Dropdown", control.Spec{Kind: control.Dropdown, Name: name, Choices: slices.Clone(choices)}, choices[0])
}

// Checkbox returns a control of a bool.
func Checkbox(name string, checked bool) Control {
	return newControl("Checkbox", control.Spec{Kind: control.Checkbox, Name: name}, checked)
}

// TextBox returns a control of a line of text, of at most 64 KiB.
func TextBox(name, text string) Control {
	return newControl("TextBox", control.Spec{Kind: control.Text, Name: name}, text)
}

// Button returns a control whose value is the number of times that it has been pressed.
func Button(name string) Control {
	return newControl("Button", control.Spec{Kind: control.Button, Name: name}, nil)
}

func (c Control) need(op string) *controlState {
	if c.state == nil {
		raw.Failf(op, "the control is zero; make one with a function such as viz.Slider")
	}
	return c.state
}

// Set changes the value wherever the control is drawn, and returns the control, so that it can give a first value:
//
//	viz.Slider("k", 0, 10).Set(1)
//
// It panics if the control cannot have that value. Setting a button to true presses it.
func (c Control) Set(value any) Control {
	if single, ok := value.(float32); ok { // by its digits, so that float32(0.1) is within a range that ends at 0.1
		value, _ = strconv.ParseFloat(strconv.FormatFloat(float64(single), 'g', -1, 32), 64)
	} else if v := reflect.ValueOf(value); v.CanInt() {
		value = int(v.Int())
	}
	if err := c.need("Set").Set(value); err != nil {
		raw.Failf("Set", "%v", err)
	}
	return c
}

// read returns the value of a control of one of the kinds, and shows the control if nothing does.
func (c Control) read(op string, kinds ...control.Kind) any {
	s := c.need(op)
	if !slices.Contains(kinds, s.Kind) {
		raw.Failf(op, "%q holds a value of the type %T; read it with %s", s.Name, s.Value(), readers[s.Kind])
	}
	if scope.Current().BuildsGraph() {
		raw.Failf(op, "a traced function would keep the present value of %q for good; read it outside, and pass it in as a tensor", s.Name)
	}
	if !s.Shown() && !control.Drawing() && s.showing.CompareAndSwap(false, true) {
		defer s.showing.Store(false)
		if !s.Shown() {
			Show(c)
		}
	}
	return s.Value()
}

var readers = map[control.Kind]string{
	control.Slider: "Float", control.LogSlider: "Float", control.IntSlider: "Int",
	control.Dropdown: "Text", control.Text: "Text", control.Checkbox: "Bool", control.Button: "Pressed or Int",
}

// Float returns the value of any slider.
func (c Control) Float() float64 {
	value := c.read("Float", control.Slider, control.LogSlider, control.IntSlider)
	if whole, ok := value.(int); ok {
		return float64(whole)
	}
	return value.(float64)
}

// Int returns the value of an [IntSlider], or how often a [Button] has been pressed.
func (c Control) Int() int { return c.read("Int", control.IntSlider, control.Button).(int) }

// Bool reports whether a [Checkbox] is checked.
func (c Control) Bool() bool { return c.read("Bool", control.Checkbox).(bool) }

// Text returns the choice of a [Dropdown], or the text of a [TextBox].
func (c Control) Text() string { return c.read("Text", control.Dropdown, control.Text).(string) }

// Pressed reports whether a [Button] has been pressed since the last call.
func (c Control) Pressed() bool {
	presses := int64(c.read("Pressed", control.Button).(int))
	for reported := c.state.reported.Load(); reported < presses; reported = c.state.reported.Load() {
		if c.state.reported.CompareAndSwap(reported, presses) {
			return true
		}
	}
	return false
}

// String gives the name and the value.
func (c Control) String() string {
	if c.state == nil {
		return "<nil>"
	}
	return c.state.String()
}

// bundle opens a panel that has only this control.
func (c Control) bundle() display.Bundle {
	if c.state == nil || control.Drawing() {
		return display.Bundle{display.Text: c.String()}
	}
	c.state.appeared.Store(true)
	return control.Open(c.state.Control).View()
}
