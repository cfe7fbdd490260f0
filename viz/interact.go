package viz

import (
	"reflect"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display/control"
)

// Interact shows the controls and, below them, what f returns for their values. It calls f again whenever one changes:
//
//	viz.Interact(func(k float64) any {
//		return viz.Derivative(func(x *tensor.Tensor) *tensor.Tensor { return x.Mul(k).Tanh() }, -3, 3)
//	}, viz.Slider("k", 0.1, 5))
//
// f takes one argument for each control: a float64 for a [Slider] or a [LogSlider], an int for an [IntSlider] or
// a [Button], a string for a [Dropdown] or a [TextBox], and a bool for a [Checkbox]. What it shows is in the picture
// too, and in a cell so is what it prints with fmt.
//
// Interact returns after the first call, which is the only one where nothing draws the controls. Later calls run one at
// a time on another goroutine, also while a cell runs. A slow one is interrupted when its values are out of date.
func Interact(f any, controls ...Control) {
	function := reflect.ValueOf(f)
	switch {
	case function.Kind() != reflect.Func || function.IsNil():
		raw.Failf("Interact", "the first argument must be a function, and is %T", f)
	case len(controls) == 0:
		raw.Failf("Interact", "there are no controls; add one such as viz.Slider(\"k\", 0, 1)")
	case function.Type().IsVariadic() || function.Type().NumIn() != len(controls):
		raw.Failf("Interact", "the function is a %T, and must take one argument for each of the %d controls", f, len(controls))
	case control.Drawing():
		raw.Failf("Interact", "it cannot be called by the function of another Interact")
	}
	inner := make([]*control.Control, len(controls))
	for i, c := range controls {
		inner[i] = c.need("Interact").Control
		if value, parameter := inner[i].Value(), function.Type().In(i); !accepts(parameter, reflect.TypeOf(value)) {
			raw.Failf("Interact", "argument %d has the type %v, but %q gives %T values", i+1, parameter, inner[i].Name, value)
		}
	}
	for _, c := range controls {
		c.state.appeared.Store(true)
	}
	control.Interact(inner, func(values []any) {
		arguments := make([]reflect.Value, len(values))
		for i, value := range values {
			arguments[i] = reflect.ValueOf(value).Convert(function.Type().In(i))
		}
		for _, result := range function.Call(arguments) {
			if value := result.Interface(); value != nil {
				control.ShowResult(value)
			}
		}
	})
}

// accepts reports whether a parameter can take a control's values.
func accepts(parameter, value reflect.Type) bool {
	kind := parameter.Kind()
	return value.AssignableTo(parameter) || kind == value.Kind() ||
		kind == reflect.Float32 && value.Kind() == reflect.Float64 ||
		(kind == reflect.Int64 || kind == reflect.Float64) && value.Kind() == reflect.Int
}
