package firstnan

import (
	"cmp"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// blameVariables panics if an op, whose result is not finite, has read a variable that was
// ruined already. The op is then innocent, and so is all that follows it.
func blameVariables(op backend.Op, inputs []*tensor.Tensor) {
	for _, x := range inputs {
		v := raw.Inner(x).Owner()
		if v == nil {
			continue
		}
		// An infinity may be stored on purpose, as a best loss or a mask is, but seldom in a parameter.
		if held := worst(x); held == notANumber || held == infinite && v.Listed.Load() && !addsMask(op, x) {
			panic(ruined(op, v.Name(), x, cureRuined))
		}
	}
}

// addsMask reports whether an op applies x as a mask, whose infinities are all negative.
func addsMask(op backend.Op, x *tensor.Tensor) bool {
	return slices.Contains([]string{"Add", "Where"}, op.Name()) && x.DType().Is(backend.Floats) && worst(x.Maximum(0)) == finite
}

// ruined returns the report on a variable that held a NaN or an infinity before the op ran.
func ruined(op backend.Op, name string, value *tensor.Tensor, cure string) error {
	r := report{op: op.Name(), position: scope.Caller()}
	r.headline = "is not at fault: the variable " + cmp.Or(name, "of "+raw.Inner(value).Spec().String()) + " already held " + worst(value).String() + " when it was used"
	r.add("variable", describe(value))
	return r.failure(cure)
}
