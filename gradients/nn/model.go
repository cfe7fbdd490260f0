package nn

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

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

// search is walk.Pointers for a model in which no Sequential may hold itself.
func search(op string, model any, visit func(path string, pointer any)) (opaque string) {
	return walk.Pointers(op, model, func(path string, pointer any) {
		if s, ok := pointer.(*SequentialLayer); ok {
			s.needNoCycle(op, nil)
		}
		visit(path, pointer)
	})
}

func needModel(op string, model any) { search(op, model, func(string, any) {}) }

func variablesOf(op string, model any) named.Variables {
	needModel(op, model)
	variables, _ := named.OfModel(op, model)
	return variables
}

// To moves a model's variables to a device, in place. Their optimiser follows at its next step.
func To(model any, d tensor.Device) {
	device := devices.Open("To", string(d))
	search("To", model, func(_ string, pointer any) {
		if v, ok := pointer.(*tensor.Tensor); ok {
			raw.Inner(v).Move("To", device)
		}
	})
}

// A Mode tells a layer whether it is training, as it is at first, or evaluating.
// Embed one in a layer of your own, and [SetTraining] will find it.
type Mode struct {
	// chosen is set once SetTraining has reached the layer, and listed once Params has.
	chosen, listed, evaluating atomic.Bool
	// older is what partialEvaluation was when a built-in layer was made. That model cannot hide the layer.
	older *string
}

// partialEvaluation has the path of a field that SetTraining could not look into, from when
// it puts a model with such a field in evaluation until it next has one train.
var partialEvaluation atomic.Pointer[string]

// Training reports whether the layer is training. One that SetTraining has never reached,
// because the function of a [Func] has captured it, follows that Func.
func (m *Mode) Training() bool {
	if m.chosen.Load() {
		return !m.evaluating.Load()
	}
	if isOpen[*evaluationScope]() {
		return false
	}
	if path := partialEvaluation.Load(); path != nil && path != m.older && !m.listed.Load() {
		panic(status.Errorf(status.FailedPrecondition, "SetTraining",
			"a layer that it has never reached would go on training, and may be hidden in the field %s of a model that is in evaluation; "+
				"keep the layer in a plain field too, or call nn.SetTraining on it", *path))
	}
	return true
}

// SetTraining switches all of a model's layers between training and evaluation.
// In evaluation, Dropout does nothing and BatchNorm uses its running statistics.
func SetTraining(model any, on bool) {
	opaque := search("SetTraining", model, func(_ string, pointer any) {
		if m, ok := pointer.(*Mode); ok {
			m.evaluating.Store(!on)
			m.chosen.Store(true)
		}
	})
	if opaque != "" && on {
		partialEvaluation.Store(nil)
	} else if opaque != "" {
		partialEvaluation.Store(&opaque)
	}
}
