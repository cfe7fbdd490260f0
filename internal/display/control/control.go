// Package control holds the sliders, check boxes and other controls that a program has declared, for the front
// ends that draw them: Jupyter's widgets and the dashboard.
//
// A [Control] has a value, which any goroutine may read or set. A [Panel] is some controls on show together,
// and may have a function that draws a picture from their values. A front end lists the [Panels], learns of
// changes by [Follow], and passes on its user's by [Set], which accepts only what the control's [Spec] allows.
package control

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// A Kind is a sort of control. It fixes the type of the value.
type Kind string

// The kinds.
const (
	Slider    Kind = "slider"    // float64
	LogSlider Kind = "logSlider" // float64, on a logarithmic scale
	IntSlider Kind = "intSlider" // int
	Dropdown  Kind = "dropdown"  // string, one of the choices
	Checkbox  Kind = "checkbox"  // bool
	Text      Kind = "text"      // string
	Button    Kind = "button"    // int, the number of presses. Setting true presses it
)

// MaxText is the most bytes that a text box holds.
const MaxText = 1 << 16

// A Spec is what a control looks like, and the values that it may take.
type Spec struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Min and Max are a slider's ends. Step is how far its handle moves at a time, or 0 if it moves smoothly.
	Min     float64  `json:"min"`
	Max     float64  `json:"max"`
	Step    float64  `json:"step"`
	Choices []string `json:"choices,omitzero"`
}

// A Control is a value that the user can change while a program runs.
type Control struct {
	ID string
	Spec

	value atomic.Pointer[any] // written with the registry locked
	shown atomic.Int32        // the number of open panels that have it
}

var lastID atomic.Int64

func newID() string { return strconv.FormatInt(lastID.Add(1), 10) }

// New returns a control that is in no panel yet. A button ignores the value.
func New(spec Spec, value any) (*Control, error) {
	c := &Control{ID: newID(), Spec: spec}
	var err error
	if spec.Kind == Button {
		value = 0
	} else if value, err = c.admit(value); err != nil {
		return nil, err
	}
	c.value.Store(&value)
	return c, nil
}

// Value returns the present value, of the type that goes with the kind.
func (c *Control) Value() any { return *c.value.Load() }

// Shown reports whether the control is in an open panel.
func (c *Control) Shown() bool { return c.shown.Load() > 0 }

// Set changes the value, or says why the control cannot have it. A slider takes a float64 or an int.
func (c *Control) Set(value any) error {
	registry.Lock()
	defer registry.Unlock()
	value, err := c.admit(value)
	if err != nil || value == c.Value() {
		return err
	}
	c.value.Store(&value)
	for _, p := range registry.panels {
		if slices.Contains(p.Controls, c) {
			p.invalidate()
		}
	}
	registry.changed.Broadcast()
	return nil
}

// admit returns the value that setting one gives.
func (c *Control) admit(value any) (any, error) {
	text, isText := value.(string)
	var wanted string
	switch c.Kind {
	case Slider, LogSlider, IntSlider:
		return c.admitNumber(value)
	case Dropdown:
		if isText && slices.Contains(c.Choices, text) {
			return text, nil
		}
		wanted = fmt.Sprintf("one of %q", c.Choices)
	case Text:
		if isText && len(text) <= MaxText {
			return text, nil
		}
		wanted = fmt.Sprintf("a string of at most %d bytes", MaxText)
	case Checkbox:
		if on, ok := value.(bool); ok {
			return on, nil
		}
		wanted = "true or false"
	case Button:
		if value == true {
			return c.Value().(int) + 1, nil
		}
		wanted = "true, which presses it"
	}
	return nil, c.refusal(wanted, value)
}

func (c *Control) admitNumber(value any) (any, error) {
	number := math.NaN()
	switch value := value.(type) {
	case float64:
		number = value
	case int:
		number = float64(value)
	}
	if c.Kind == IntSlider {
		if number >= c.Min && number <= c.Max && number == math.Trunc(number) {
			return int(number), nil
		}
		return nil, c.refusal(fmt.Sprintf("a whole number from %.0f to %.0f", c.Min, c.Max), value)
	}
	if inside := min(max(number, c.Min), c.Max); c.Near(number, inside) {
		return inside, nil
	}
	return nil, c.refusal(fmt.Sprintf("a number from %v to %v", c.Min, c.Max), value)
}

func (c *Control) refusal(wanted string, value any) error {
	return fmt.Errorf("%q takes %s, not %.60s", c.Name, wanted, fmt.Sprintf("%#v", value))
}

// Near reports whether two of a slider's values differ only by the rounding that comes of turning a
// value into a position of the handle, and back.
func (s Spec) Near(a, b float64) bool {
	const rounding = 1e-12
	if s.Kind == LogSlider {
		return math.Abs(a-b) <= rounding*b
	}
	return math.Abs(a-b) <= rounding*(s.Max-s.Min)
}

// String gives the name and the value, for where the control cannot be drawn.
func (c *Control) String() string {
	switch c.Kind {
	case Slider, LogSlider:
		return fmt.Sprintf("%s = %.6g  (%v to %v)", c.Name, c.Value(), c.Min, c.Max)
	case IntSlider:
		return fmt.Sprintf("%s = %d  (%.0f to %.0f)", c.Name, c.Value(), c.Min, c.Max)
	case Dropdown:
		return fmt.Sprintf("%s = %s  (%s)", c.Name, c.Value(), strings.Join(c.Choices, ", "))
	case Button:
		return "[" + c.Name + "]"
	}
	return fmt.Sprintf("%s = %#v", c.Name, c.Value())
}
