package nn

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Params returns a model's trainable variables, once each, in the order of its
// fields, elements and sorted keys. Unexported fields count too. A variable that
// has no name is named by its path, such as "Blocks.0.Weight".
func Params(model any) []*tensor.Tensor {
	var params []*tensor.Tensor
	walker{variable: func(path string, v *tensor.Tensor) {
		if !v.Trainable() {
			return
		}
		if raw.Inner(v).Variable().Listed.Store(true); v.Name() == "" {
			v.SetName(path)
		}
		params = append(params, v)
	}, function: func(f *FuncLayer) { f.listed.Store(true) }}.walkModel("Params", model)
	return params
}

// State returns the values of all a model's variables by their paths, frozen ones
// and running statistics included. Later training does not change the result. A
// variable that is shared appears once, under its first path.
func State(model any) map[string]*tensor.Tensor { return variablesOf("State", model).Snapshot() }

// SetState gives a model's variables the values that [State] returned, converted to
// their own dtypes and devices. If a path is missing or unknown, or a shape is wrong,
// the error names it and nothing changes.
func SetState(model any, state map[string]*tensor.Tensor) (err error) {
	defer status.Catch(&err)
	return variablesOf("SetState", model).Restore("SetState", state)
}

func variablesOf(op string, model any) named.Variables {
	variables := named.Variables{}
	walker{variable: func(path string, v *tensor.Tensor) {
		if variables[path] != nil {
			failf(op, "two variables have the path %q; give their map distinct keys without dots", path)
		}
		variables[path] = v
	}}.walkModel(op, model)
	return variables
}

// To moves a model's variables to a device, in place. Their optimiser follows at its next step.
func To(model any, d tensor.Device) {
	device := eager.Open("To", string(d))
	walker{variable: func(_ string, v *tensor.Tensor) { raw.Inner(v).Move("To", device) }}.walkModel("To", model)
}

// A Mode tells a layer whether it is training, as it is at first, or evaluating.
// Embed one in a layer of your own, and [SetTraining] will find it.
type Mode struct {
	// chosen is set once SetTraining has reached the layer.
	chosen, evaluating atomic.Bool
}

// Training reports whether the layer is training. One that SetTraining has never reached,
// because the function of a [Func] has captured it, follows that Func.
func (m *Mode) Training() bool {
	if m.chosen.Load() {
		return !m.evaluating.Load()
	}
	return !isOpen[*evaluationScope]()
}

// SetTraining switches all of a model's layers between training and evaluation.
// In evaluation, Dropout does nothing and BatchNorm uses its running statistics.
func SetTraining(model any, on bool) {
	walker{mode: func(m *Mode) {
		m.evaluating.Store(!on)
		m.chosen.Store(true)
	}}.walkModel("SetTraining", model)
}
