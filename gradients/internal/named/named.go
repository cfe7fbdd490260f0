// Package named reads and restores variables by name, for models, optimisers and checkpoints.
package named

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Variables holds live variables by name.
type Variables map[string]*tensor.Tensor

// BetweenSteps runs f while no other goroutine is in a training step that writes any of the variables.
func (v Variables) BetweenSteps(f func()) {
	scope.Flush() // a compiled function's deferred ops are a step too
	trainstep.Between(raw.Inners(slices.Collect(maps.Values(v))), f)
}

// Snapshot returns the present values, which later updates do not change.
func (v Variables) Snapshot() map[string]*tensor.Tensor {
	values := make(map[string]*tensor.Tensor, len(v))
	v.BetweenSteps(func() {
		for name, variable := range v {
			values[name] = gradients.Stop(variable)
		}
	})
	return values
}

// Restore assigns every variable its value, or changes nothing and says, in the name of op, what does not fit.
func (v Variables) Restore(op string, values map[string]*tensor.Tensor) error {
	if faults := v.Mismatches(values); len(faults) > 0 {
		return MismatchError(op, faults)
	}
	return v.Assign(values, func() {})
}

// MismatchError returns the error that lists the first few mismatches.
func MismatchError(op string, faults []string) error {
	const shown = 10
	if more := len(faults) - shown; more > 0 {
		faults = append(faults[:shown:shown], fmt.Sprintf("and %d more", more))
	}
	return status.Errorf(status.InvalidArgument, op, "%s", strings.Join(faults, "; "))
}

// Assign gives the variables values that fit them, and calls then, with no interrupt in between.
func (v Variables) Assign(values map[string]*tensor.Tensor, then func()) (err error) {
	defer status.Catch(&err)
	raw.Scratch(func() *tensor.Tensor {
		// All is read and converted first, since that can fail, and a value may be one of the variables.
		ready := make(map[*tensor.Tensor]*tensor.Tensor, len(v))
		for name, variable := range v {
			ready[variable] = gradients.Stop(values[name]).As(variable.DType()).To(variable.Device())
		}
		v.BetweenSteps(func() {
			scope.Atomically(func() {
				for variable, value := range ready {
					variable.Assign(value)
				}
				then()
			})
		})
		return nil
	})
	return nil
}

// Mismatches names the values that are missing, have no variable, or do not fit theirs.
func (v Variables) Mismatches(values map[string]*tensor.Tensor) (faults []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		variable, value := v[name], values[name]
		switch {
		case value == nil:
			faults = append(faults, fmt.Sprintf("%q is missing", name))
		case !value.Shape().Equal(variable.Shape()) || value.DType().Kind() > variable.DType().Kind():
			faults = append(faults, fmt.Sprintf("%q is %v, but its variable is %v", name, raw.Inner(value).Spec(), raw.Inner(variable).Spec()))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if v[name] == nil {
			faults = append(faults, fmt.Sprintf("%q names no variable", name))
		}
	}
	return faults
}
